//! An instance's view of its sources: their series, their history, and the clock that they share.

use smallvec::SmallVec;

use super::fleet_link::FleetLink;
use super::plan::{Plan, Route};
use super::prediction::Point;
use super::prediction_log::PredictionLogs;
use super::scoreboard::Scoreboard;
use super::train::FeatureRow;
use super::unusual::UnusualReadings;
use crate::fault::{Fault, Reason};
use crate::signal::{
    Bounds, Cell, Clock, Field, Gate, Granularity, History, Keep, Portfolio, Series, Taken, When,
    source_name,
};
use crate::time::{Micros, timestamp};

/// A value for each source, the target's first.
pub type Cells = SmallVec<[Cell; 8]>;

/// The most columns that are kept for undoing an edit: all of a model's inputs, with and without a dead time.
const MAX_RETIRED: usize = 512;

/// A record's fields, at a time on the instance's clock.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub topic: &'a str,
    pub route: &'a Route,
    pub fields: &'a [Field],
    pub time: Micros,
    /// Whether the time is the device's own.
    pub timed: bool,
    /// The gateway's time.
    pub arrival: Micros,
    /// Since when angd has been listening, on the instance's clock.
    pub listening: Micros,
    /// Whether it may have waited at the broker, and nothing tells for how long.
    pub queued: bool,
}

impl Reading<'_> {
    pub fn has_inputs(&self) -> bool {
        self.present().any(|(source, _)| source > 0)
    }

    /// Whether it is an estimate's label alone, with a time of its own, as a laboratory sends it.
    pub fn is_dated_label(&self, plan: &Plan) -> bool {
        self.timed
            && plan.model.task.is_estimate()
            && !plan.model.target.counter
            && self.route.has_target()
            && !self.has_inputs()
    }

    /// The fields that the message has, each with the index of its source.
    pub fn present(&self) -> impl Iterator<Item = (usize, &Field)> {
        let fields = self.route.sources.iter().copied().zip(self.fields);
        fields.filter(|(_, field)| **field != Field::Absent)
    }

    /// What to say of it if it came before.
    pub fn repeated(&self) -> Fault {
        let (topic, time) = (self.topic, timestamp(self.time));
        let detail = format!("the reading on {topic} for {time} came before");
        Fault::new(Reason::Repeated, detail)
    }

    /// When a source's value was true.
    pub fn time_of(&self, source: usize, plan: &Plan) -> Micros {
        self.time - plan.source(source).delay
    }
}

pub struct Sensors {
    pub clock: Clock,
    /// The target's, then each input's.
    pub series: Vec<Series>,
    /// The names and words of inputs that have left the config. In the history, their columns
    /// follow those of `series`, so that undoing the edit loses nothing.
    pub retired: Vec<(String, Vec<(String, u8)>)>,
    pub history: History,
    /// The levels that the target keeps between.
    pub bounds: Bounds,
    pub gate: Gate,
    /// Set by the `freeze` command: the instance predicts, scores and alarms, and learns nothing.
    pub is_frozen: bool,
    pub fleet: FleetLink,
    /// With `sum`: the members whose total is the target.
    pub portfolio: Option<Box<Portfolio>>,
    /// How many words the text inputs have had, together. Each has a feature, its indicator.
    pub indicators: u8,
    pub readings: u64,
    pub learned: u64,
    pub scoreboard: Scoreboard,
    pub prediction_logs: PredictionLogs,
    pub unusual: UnusualReadings,
    /// How many more samples or steps may be worked through for the current event.
    pub allowance: usize,
    /// Whether the current event needed more than `allowance`.
    pub overrun: bool,
    /// Whether the limit on memory has denied it a week of inputs.
    pub cramped: bool,
}

impl Sensors {
    pub fn new(plan: &Plan, grain: Granularity) -> Self {
        Self {
            clock: Clock::default(),
            series: vec![Series::default(); 1 + plan.model.inputs.len()],
            retired: Vec::new(),
            history: History::new(grain),
            bounds: Bounds::default(),
            gate: Gate::default(),
            is_frozen: false,
            fleet: FleetLink::default(),
            portfolio: None,
            indicators: 0,
            readings: 0,
            learned: 0,
            scoreboard: Scoreboard::new(plan),
            prediction_logs: PredictionLogs::default(),
            unusual: UnusualReadings::default(),
            allowance: 0,
            overrun: false,
            cramped: false,
        }
    }

    /// Takes one sample or step from `allowance`, and returns whether there was one. If not, the sample is
    /// left to be learned from the history, in slices.
    pub fn spend(&mut self) -> bool {
        if self.allowance == 0 {
            self.history.defer();
            self.overrun = true;
            return false;
        }
        self.allowance -= 1;
        true
    }

    /// Takes back the first values of any source that has since shown them to be unreal, and corrects
    /// the rates of meters. Returns whether the model has to learn its history again.
    pub fn reconsider(&mut self, plan: &Plan) -> bool {
        let mut learned = false;
        for (column, series) in self.series.iter_mut().enumerate() {
            let source = plan.source(column);
            let is_corrected =
                source.counter && series.settle_rises(source, &mut self.history, column);
            if self.is_frozen {
                continue;
            }
            learned |= is_corrected;
            if let Some(unreal) = series.discard_far_firsts()
                && self.history.discard(column, unreal)
            {
                learned = true;
                if column == 0 {
                    self.bounds = Bounds::default();
                }
            }
        }
        learned
    }

    /// By what factor a source has grown as members joined and left it.
    pub fn growth(&self, source: usize) -> f64 {
        let portfolio = self.portfolio.as_ref().filter(|_| source == 0);
        portfolio.map_or(1.0, |portfolio| portfolio.growth.factor)
    }

    pub fn inputs(&self) -> &[Series] {
        &self.series[1..]
    }

    /// Puts a reading's fields in their series, and says what became of its target.
    pub fn take(
        &mut self,
        plan: &Plan,
        reading: &Reading,
        keep: Keep,
        faults: &mut Vec<Fault>,
    ) -> Option<Taken> {
        self.readings += 1;
        let target = self.fill(plan, reading, keep, faults)?;
        let time = reading.time_of(0, plan);
        if let Some(value) = target.observed
            && target.is_withheld()
            && self.gate.is_open_at(time)
        {
            self.unusual.add((time, value), true);
        }
        Some(target)
    }

    /// As `take`, for a retained message, which does not count as a reading.
    pub fn fill(
        &mut self,
        plan: &Plan,
        reading: &Reading,
        keep: Keep,
        faults: &mut Vec<Fault>,
    ) -> Option<Taken> {
        let mut target = None;
        for (index, field) in reading.present() {
            let source = plan.source(index);
            let (keep, indicators) = match (index, keep) {
                (0, Keep::Week) => (Keep::Latest, None),
                (0, _) => (keep, None),
                _ => (keep, Some(&mut self.indicators)),
            };
            let time = reading.time_of(index, plan);
            let when = When {
                time,
                timed: reading.timed,
                listening: reading.listening,
                queued: reading.queued,
                paused: !self.gate.is_open_at(time),
                watched: plan.model.task.is_watch(),
            };
            let mut taken = self.series[index].take(source, when, field, keep, indicators);
            if let Some((reason, mut why)) = taken.refusal.take() {
                if let (0, Field::Text(text), [_, ..]) = (index, field, plan.classes()) {
                    let classes = plan.classes().join(", ");
                    why = format!("is \"{text}\", which is none of the classes {classes}");
                }
                let detail = match source.field.as_str() {
                    "" => format!("the value on {} {why}", reading.topic),
                    field => format!("\"{field}\" on {} {why}", reading.topic),
                };
                faults.push(Fault::new(reason, detail));
            }
            if index == 0 {
                target = Some(taken);
            }
        }
        target
    }

    /// Whether a reading with this timestamp and these values was already taken.
    pub fn repeats(&self, plan: &Plan, reading: &Reading) -> bool {
        let repeats = |(index, field): (usize, &Field)| {
            self.series[index].repeats(plan.source(index), reading.time_of(index, plan), field)
        };
        // An estimate has a longer memory for its labels, and tells a repeat from a correction.
        reading.timed && !reading.is_dated_label(plan) && reading.present().all(repeats)
    }

    /// The inputs that a prediction needs: all but those that an edit added and that have not come yet.
    pub fn joined_inputs(&self) -> impl Iterator<Item = &Series> {
        self.inputs().iter().filter(|input| !input.is_awaited())
    }

    /// The inputs as they were at `time`, after a place for the label.
    pub fn cells_at(&self, time: Micros) -> Cells {
        let inputs = self.inputs().iter().map(|input| input.cell_at(time));
        std::iter::once(Cell::MISSING).chain(inputs).collect()
    }

    pub fn cells_of(&self, row: u64) -> Cells {
        (0..self.series.len())
            .map(|column| self.history.cell(row, column))
            .collect()
    }

    /// Each input's value, NaN if it has none, and then the indicators of the text inputs.
    pub fn features(&self, cells: &[Cell]) -> FeatureRow {
        let inputs = self.inputs().len();
        let mut x = FeatureRow::from_elem(0.0, inputs + usize::from(self.indicators));
        for (input, cell) in cells[1..].iter().enumerate() {
            x[input] = cell.value;
            let feature = cell.indicator.map(|index| inputs + usize::from(index));
            if let Some(set) = feature.and_then(|feature| x.get_mut(feature)) {
                *set = 1.0;
            }
        }
        x
    }

    /// The places in `features` of an input, and of its indicators.
    pub fn features_of(&self, input: usize) -> impl Iterator<Item = usize> {
        let words = self.inputs()[input].indicators();
        words.map(|word| self.inputs().len() + word).chain([input])
    }

    /// Keeps a prediction to the values that the target can take.
    pub fn limit(&self, plan: &Plan, point: Point) -> Point {
        point.limited(&self.bounds, &plan.model.target)
    }

    /// Goes from the sources of `old` to those of `new`. Each keeps its series and its history.
    pub fn rearrange(&mut self, old: &Plan, new: &Plan, grain: Granularity) {
        let names = old.model.sources().map(source_name);
        let active = names.zip(self.series.drain(..));
        let retired = self.retired.drain(..);
        let retired = retired.map(|(name, words)| (name, Series::added(words)));
        let mut before: Vec<_> = active.chain(retired).enumerate().collect();
        let mut columns = Vec::new();
        for (index, name) in new.model.sources().map(source_name).enumerate() {
            // The target is the same by the model's meaning, whatever its name. A watch has none.
            let found = before.iter().position(|(_, (known, _))| {
                index == 0 && !new.model.task.is_watch() || *known == name
            });
            let (column, series) = match found.map(|found| before.remove(found)) {
                Some((column, (_, series))) => (Some(column), series),
                None => (None, Series::added(Vec::new())),
            };
            let interval = series.cadence.is_regular().then(|| series.cadence.usual());
            columns.push((column, interval));
            self.series.push(series);
        }
        before.retain(|(column, _)| self.history.has_values(*column));
        for (column, (name, series)) in before.into_iter().take(MAX_RETIRED) {
            columns.push((Some(column), None));
            self.retired.push((name, series.words));
        }
        self.history.rearrange(grain, &columns);
    }

    /// Each input's name, with the sum of its `moves`. That list has one for each input, and then one for
    /// each indicator.
    pub fn importance(&self, plan: &Plan, moves: &[f64]) -> Vec<(String, f64)> {
        let share = |index: usize| {
            let own = self.features_of(index).filter_map(|at| moves.get(at));
            (plan.input_name(index), own.sum())
        };
        (0..self.inputs().len()).map(share).collect()
    }

    pub fn rewind(&mut self, plan: &Plan, time: Micros) {
        self.gate.rewind(time);
        self.prediction_logs.rewind();
        self.history.freezes.rewind(time);
        for (index, series) in self.series.iter_mut().enumerate() {
            series.rewind(plan.source(index), time - plan.source(index).delay);
        }
    }
}
