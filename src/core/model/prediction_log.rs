//! Keeps what was predicted for each hour of the last eight weeks. What came is in the history.

use super::prediction::{Answer, Point, Prediction};
use crate::config::Model;
use crate::stored::{
    DayBefore, LogBlock, LogShape, PastPredictions, PredictionLog, Section, Sections, Unfit,
};
use crate::time::{DAY, HOUR, Micros, YEAR, end_of_step};

/// A log reaches at least this far back, and over this many slots.
const REACH: Micros = 8 * 7 * DAY;
pub(super) const LATEST_POINTS: usize = 240;
/// A block has at most a week of hours, and takes its memory a day at a time.
const BLOCK_SLOTS: usize = 7 * 24;
const GROWTH_SLOTS: usize = 24;
/// Each edit of the horizon, and each time that the clock is set back, starts a block.
const MAX_BLOCKS: usize = 64;
/// A block's origin is a multiple of this. So it is zero for most signals, and 123,456,720 ± 3 keeps its detail.
const ORIGIN_GRAIN: f64 = 65536.0;

/// The mean of the predictions for the times in one slot; for a classifier, the latest.
#[derive(Clone, Copy)]
pub struct LoggedPrediction {
    pub end: Micros,
    pub shape: LogShape,
    pub point: Point,
    pub other: Option<f64>,
}

#[derive(Default)]
pub struct PredictionLogs {
    pub at_horizon: PastPredictions,
    pub day_before: DayBefore,
}

/// The shortest decimal that the `f32` stands for, so that 21.3 is not shown as 21.299999.
pub(super) fn known(value: f32) -> Option<f64> {
    value.is_finite().then(|| value.to_string().parse().ok())?
}

/// Of `entries` in the order of their times, the one for `time`.
pub fn logged_at(entries: &[LoggedPrediction], time: Micros) -> Option<&LoggedPrediction> {
    let entry = entries.get(entries.partition_point(|entry| entry.end < time))?;
    (entry.end.saturating_sub(entry.shape.width) < time).then_some(entry)
}

/// The lead at which a curve is a day ahead, unless it ends before or there.
fn day_lead(model: &Model) -> Option<usize> {
    let step = model.task.clock_step().filter(|step| *step <= DAY)?;
    let lead = ((DAY + step - 1) / step) as usize;
    (model.task.has_curve() && lead < model.task.steps_ahead()?).then_some(lead)
}

impl LogShape {
    /// For a model's predictions that are `lead` steps ahead.
    fn of(model: &Model, lead: usize) -> Self {
        let step = model.task.clock_step().unwrap_or(0);
        Self {
            width: step.max(HOUR),
            lead: step * lead as Micros,
            has_other: model.other_forecast().is_some(),
        }
    }

    fn at_horizon(model: &Model) -> Self {
        Self::of(model, model.task.steps_ahead().unwrap_or(0))
    }

    fn columns(self) -> usize {
        3 + usize::from(self.has_other)
    }

    fn full_bytes(self) -> usize {
        let slots = (((REACH + self.lead) / self.width) as usize).max(LATEST_POINTS) + BLOCK_SLOTS;
        slots * self.columns() * size_of::<f32>()
            + slots.div_ceil(BLOCK_SLOTS) * size_of::<LogBlock>()
    }
}

impl LogBlock {
    fn slots(&self) -> usize {
        self.cells.len() / self.shape.columns()
    }

    /// The place of the slot that ends at `end`, if it may be written: only the last one and later ones may.
    fn open_slot(&self, shape: LogShape, end: Micros) -> Option<usize> {
        let slot = usize::try_from(end.checked_sub(self.first)? / shape.width).ok()?;
        (self.shape == shape && slot + 1 >= self.slots() && slot < BLOCK_SLOTS).then_some(slot)
    }

    fn entries(&self, since: Micros) -> impl Iterator<Item = LoggedPrediction> {
        let slots = self.cells.chunks_exact(self.shape.columns()).zip(0..);
        slots.filter_map(move |(cells, slot)| {
            let end = self.first.saturating_add(slot * self.shape.width);
            let cell = |column: usize| Some(self.origin + known(*cells.get(column)?)?);
            let value = (end >= since).then(|| cell(0))??;
            let bounds = cell(1).zip(cell(2)).map(Into::into);
            Some(LoggedPrediction {
                end,
                shape: self.shape,
                point: Point { value, bounds },
                other: cell(3),
            })
        })
    }
}

impl PredictionLog {
    /// Only the first prediction for a time counts, as in the score.
    fn record(&mut self, model: &Model, shape: LogShape, time: Micros, said: (Point, Option<f64>)) {
        // A forecast's times go back only with the clock, or with an edit of the horizon.
        if Some(time) == self.latest || Some(time) < self.latest && shape.lead == 0 {
            return;
        }
        self.latest = Some(time);
        let ((point, other), end) = (said, end_of_step(time, shape.width));
        let open = (self.blocks.last()).and_then(|last| last.open_slot(shape, end));
        if open.is_none() {
            self.blocks.reserve_exact(1);
            self.blocks.push(LogBlock {
                shape,
                first: end,
                origin: (point.value / ORIGIN_GRAIN).round() * ORIGIN_GRAIN,
                cells: Vec::new(),
            });
        }
        let (slot, columns, last) = (open.unwrap_or(0), shape.columns(), self.blocks.len() - 1);
        let block = &mut self.blocks[last];
        let is_new = slot >= block.slots();
        if is_new {
            let room = (slot + 1).next_multiple_of(GROWTH_SLOTS) * columns;
            block.cells.reserve_exact(room - block.cells.len());
            block.cells.resize((slot + 1) * columns, f32::NAN);
        }
        if is_new || model.task.classifies() {
            self.sums = Default::default();
        }
        let [lower, upper] = [0, 1].map(|side| point.bounds.map(|bounds| bounds[side]));
        let cells = block.cells[slot * columns..].iter_mut().zip(&mut self.sums);
        for ((cell, (sum, count)), value) in cells.zip([Some(point.value), lower, upper, other]) {
            if let Some(value) = value {
                (*sum, *count) = (*sum + (value - block.origin), count.saturating_add(1));
                *cell = (*sum / f64::from(*count)) as f32;
            }
        }
        while is_new && self.can_spare_oldest(shape.lead) {
            self.blocks.remove(0);
        }
    }

    fn can_spare_oldest(&self, lead: Micros) -> bool {
        let rest = || self.blocks.iter().skip(1);
        let span = |block: &LogBlock| block.slots() as Micros * block.shape.width;
        self.blocks.len() > MAX_BLOCKS
            || rest().map(LogBlock::slots).sum::<usize>() >= LATEST_POINTS
                && rest().map(span).fold(0, Micros::saturating_add) > REACH + lead
    }

    /// The slots that end at `since` or later, oldest first. Of two for one time, it takes the one written later.
    pub fn entries(&self, since: Micros) -> Vec<LoggedPrediction> {
        let blocks = self.blocks.iter().rev();
        let mut entries = Vec::from_iter(blocks.flat_map(|block| block.entries(since)));
        entries.sort_by_key(|entry| entry.end);
        entries.dedup_by_key(|entry| entry.end);
        entries
    }

    fn checked<S: Section>(self) -> Result<Self, Unfit> {
        let is_sound = |block: &LogBlock| {
            (HOUR..=100 * YEAR).contains(&block.shape.width)
                && block.cells.len() == block.slots().min(BLOCK_SLOTS) * block.shape.columns()
        };
        let is_sound = self.blocks.iter().all(is_sound);
        is_sound.then_some(self).ok_or_else(Unfit::section::<S>)
    }
}

impl PredictionLogs {
    pub fn full_bytes(model: &Model) -> usize {
        let predicts = !model.task.is_watch() && !model.task.is_text();
        let day_before = day_lead(model).map(|lead| LogShape::of(model, lead));
        let at_horizon = predicts.then(|| LogShape::at_horizon(model));
        let shapes = at_horizon.into_iter().chain(day_before);
        shapes.map(LogShape::full_bytes).sum()
    }

    /// Takes what was predicted for `time` at the horizon, with the other forecast for it.
    pub fn record(&mut self, model: &Model, time: Micros, said: (Point, Option<f64>)) {
        (self.at_horizon.0).record(model, LogShape::at_horizon(model), time, said);
    }

    /// Takes a prediction as it is published. One that is some readings ahead has no time yet, and is left to `record`.
    pub fn publish(&mut self, model: &Model, prediction: &Prediction) {
        let (task, time) = (&model.task, prediction.time);
        match &prediction.answer {
            Answer::Number(number) if task.is_estimate() || task.clock_step().is_some() => {
                self.record(model, time, (number.point(), number.other_at_horizon()));
                if let Some(lead) = day_lead(model)
                    && let Some(slot) = number.curve.get(lead - 1)
                {
                    let said = (slot.point(), number.other_at(lead));
                    (self.day_before.0).record(model, LogShape::of(model, lead), slot.time, said);
                }
            }
            Answer::Class(class) => {
                if let Some(index) = task.classes().iter().position(|name| *name == class.value) {
                    self.record(model, time, (Point::bare(index as f64), None));
                }
            }
            Answer::Number(_) | Answer::Themes(_) => {}
        }
    }

    /// Multiplies what was predicted for the times `before` this one, as the history's labels have been.
    pub fn scale(&mut self, before: Micros, factor: f64) {
        for block in [&mut self.at_horizon.0, &mut self.day_before.0]
            .into_iter()
            .flat_map(|log| &mut log.blocks)
        {
            let slots = block.cells.chunks_exact_mut(block.shape.columns()).zip(0..);
            let earlier =
                slots.take_while(|(_, slot)| block.first + slot * block.shape.width < before);
            for cell in earlier.flat_map(|(cells, _)| cells) {
                *cell = (factor * (block.origin + f64::from(*cell)) - block.origin) as f32;
            }
        }
    }

    /// After the clock has been set back.
    pub fn rewind(&mut self) {
        (self.at_horizon.0.latest, self.day_before.0.latest) = (None, None);
    }

    pub fn store(&self, sections: &mut Sections) {
        if !self.at_horizon.0.blocks.is_empty() {
            sections.put(&self.at_horizon);
        }
        if !self.day_before.0.blocks.is_empty() {
            sections.put(&self.day_before);
        }
    }

    pub fn restore(sections: &Sections) -> Result<Self, Unfit> {
        let PastPredictions(at_horizon) = sections.find()?.unwrap_or_default();
        let DayBefore(day_before) = sections.find()?.unwrap_or_default();
        Ok(Self {
            at_horizon: PastPredictions(at_horizon.checked::<PastPredictions>()?),
            day_before: DayBefore(day_before.checked::<DayBefore>()?),
        })
    }
}
