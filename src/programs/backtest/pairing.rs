//! Keeps each forecast until the row or step that it is for comes, and pairs the two.

use std::collections::{BTreeMap, VecDeque};

use angd_core::config::{Model, Task};
use angd_core::model::{
    self, Answer, Class, Crossing, Guesser, Guesses, Label, Prediction, ThemeWeights,
};
use angd_core::time::Micros;

use super::messages::RowPosition;

/// A prediction beside what came true.
pub struct SettledPrediction {
    /// The row and the moment predicted.
    pub row: u64,
    pub time: Micros,
    /// How far ahead it was made, in steps or readings.
    pub lead: usize,
    /// How many rows had been replayed when it was made.
    pub made_after: u64,
    /// The score of the actual value.
    pub anomaly: Option<f64>,
    pub outcome: PairedValue,
}

pub enum PairedValue {
    Number(PairedNumber),
    /// With the indexes of the classes that the simple guesses name.
    Class(Class, Guesses),
    Themes(ThemeWeights),
}

pub struct PairedNumber {
    pub actual: Option<f64>,
    pub predicted: f64,
    pub bounds: Option<[f64; 2]>,
    pub guesses: Guesses,
    /// With a threshold, at the full horizon.
    pub crossing: Option<Crossing>,
}

impl PairedNumber {
    /// The actual value, with an angle brought between 0 and 360 as its prediction is.
    pub fn shown_actual(&self, model: &Model) -> Option<f64> {
        match model.target.angle {
            Some(_) => self.actual.map(model::direction),
            None => self.actual,
        }
    }
}

pub fn class_index(task: &Task, name: &str) -> Option<usize> {
    task.classes().iter().position(|known| known == name)
}

type Settle<'s> = &'s mut dyn FnMut(&SettledPrediction) -> anyhow::Result<()>;

pub struct Pairing<'m> {
    task: &'m Task,
    timed: bool,
    guesser: Guesser,
    /// By the step's time or the reading's count that they are for, then by lead.
    open: BTreeMap<(i64, usize), SettledPrediction>,
    /// How late an estimate's labels come, and the estimates that wait for them, each with its moment.
    delay: Micros,
    held: VecDeque<(Micros, SettledPrediction)>,
    /// How many labels the latest estimate had learned.
    learned: u64,
}

impl<'m> Pairing<'m> {
    pub fn new(model: &'m Model, timed: bool) -> Self {
        let task = &model.task;
        Self {
            task,
            timed,
            guesser: Guesser::new(task.clock_step(), task.classes().len()),
            open: BTreeMap::new(),
            delay: model.target.delay,
            held: VecDeque::new(),
            learned: 0,
        }
    }

    /// Gives a label to the estimate that held at its time.
    fn amend(&mut self, label: Label, anomaly: Option<f64>) {
        self.guesser.learn(label.time, label.value);
        let count = self.held.partition_point(|(time, _)| *time <= label.time);
        if let Some((_, earlier)) = count.checked_sub(1).map(|place| &mut self.held[place]) {
            earlier.anomaly = anomaly;
            match &mut earlier.outcome {
                PairedValue::Number(number) => number.actual = Some(label.value),
                PairedValue::Class(class, _) => {
                    class.observed = self.task.classes().get(label.value as usize).cloned()
                }
                PairedValue::Themes(_) => {}
            }
        }
    }

    /// The label that comes with an estimate, if it is no new sample but replaces one for the same moment.
    fn correction(&self, prediction: &Prediction) -> Option<Label> {
        let &(time, _) = self.held.back()?;
        if time != prediction.time || prediction.learned != self.learned {
            return None;
        }
        let value = match &prediction.answer {
            Answer::Number(number) => number.actual?,
            Answer::Class(class) => class_index(self.task, class.observed.as_ref()?)? as f64,
            Answer::Themes(_) => return None,
        };
        prediction.label.is_none().then_some(Label {
            time,
            value,
            predicted: None,
        })
    }

    /// Holds an estimate until its label is due. `late` is one that has come for an earlier moment, with its anomaly.
    fn hold(
        &mut self,
        time: Micros,
        entry: SettledPrediction,
        late: Option<(Label, Option<f64>)>,
        settle: Settle,
    ) -> anyhow::Result<()> {
        if let Some((label, anomaly)) = late {
            self.amend(label, anomaly);
        }
        self.held.push_back((time, entry));
        let due = time - self.delay;
        while self.held.get(1).is_some_and(|(next, _)| *next <= due)
            && let Some((_, entry)) = self.held.pop_front()
        {
            settle(&entry)?;
        }
        Ok(())
    }

    pub fn enter(
        &mut self,
        prediction: Prediction,
        place: RowPosition,
        settle: Settle,
    ) -> anyhow::Result<()> {
        if let Some(label) = self.correction(&prediction) {
            self.amend(label, None);
            return Ok(());
        }
        self.learned = prediction.learned;
        let entry = |outcome| SettledPrediction {
            row: place.row,
            time: place.time,
            lead: 0,
            made_after: place.count,
            anomaly: prediction.anomaly.filter(|_| prediction.label.is_none()),
            outcome,
        };
        let late = prediction.label.map(|label| (label, prediction.anomaly));
        let number = match prediction.answer {
            Answer::Number(number) => number,
            Answer::Class(mut class) => {
                class.observed.take_if(|_| late.is_some());
                let index = |name| class_index(self.task, name).unwrap_or(0) as f64;
                let guesses = self.guesser.guesses(place.time, index(&class.naive), None);
                if let Some(name) = &class.observed {
                    self.guesser.learn(place.time, index(name));
                }
                let entry = entry(PairedValue::Class(class, guesses));
                return self.hold(prediction.time, entry, late, settle);
            }
            Answer::Themes(themes) => return settle(&entry(PairedValue::Themes(themes))),
        };
        let entry = |actual, predicted, bounds, guesses, crossing| {
            entry(PairedValue::Number(PairedNumber {
                actual,
                predicted,
                bounds,
                guesses,
                crossing,
            }))
        };
        let Some(ahead) = self.task.steps_ahead() else {
            let guesses = self.guesser.guesses(place.time, number.naive, None);
            let actual = number.actual.filter(|_| late.is_none());
            actual.inspect(|actual| self.guesser.learn(place.time, *actual));
            let entry = entry(actual, number.value, number.bounds, guesses, None);
            let late = late.filter(|_| number.actual.is_some());
            return self.hold(prediction.time, entry, late, settle);
        };
        let (now, step) = match self.task.clock_step() {
            Some(step) => (prediction.time - step * ahead as Micros, step),
            None => (prediction.reading as i64, 1),
        };
        let by_clock = self.task.clock_step().is_some();

        if let Some(actual) = number.actual {
            let time = if by_clock { now } else { place.time };
            self.guesser.learn(time, actual);
        }

        while let Some(first) = self.open.first_entry().filter(|first| first.key().0 <= now) {
            let ((due, _), mut due_entry) = first.remove_entry();
            if let PairedValue::Number(paired) = &mut due_entry.outcome
                && due == now
            {
                (paired.actual, due_entry.anomaly) = (number.actual, prediction.anomaly);
            }
            if !by_clock {
                (due_entry.row, due_entry.time) = (place.row, place.time);
            }
            if by_clock || due == now {
                settle(&due_entry)?;
            }
        }

        let curve =
            (number.curve.iter()).map(|p| (((p.time - now) / step) as usize, p.value, p.bounds));
        let single = Some((ahead, number.value, number.bounds)).filter(|_| number.curve.is_empty());
        for (lead, value, bounds) in curve.chain(single) {
            let due = now + step * lead as i64;
            let time = if by_clock { due } else { place.time };
            let other = match lead == ahead {
                true => number.other_at_horizon(),
                false => number.other_at(lead),
            };
            let forecast = || SettledPrediction {
                row: place.row + lead as u64,
                time,
                lead,
                anomaly: None,
                ..entry(
                    None,
                    value,
                    bounds,
                    self.guesser.guesses(time, number.naive, other),
                    number.crossing.filter(|_| lead == ahead),
                )
            };
            self.open.entry((due, lead)).or_insert_with(forecast);
        }
        Ok(())
    }

    /// Settles the forecasts for after the last row, except those whose time nobody knows.
    pub fn close(self, settle: Settle) -> anyhow::Result<()> {
        self.held.iter().try_for_each(|(_, entry)| settle(entry))?;
        if self.timed && self.task.clock_step().is_none() {
            return Ok(());
        }
        self.open.values().try_for_each(settle)
    }
}
