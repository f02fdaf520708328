//! An engine on a simulated clock, for the tests of every part that it runs.

pub use std::f64::consts::TAU;
use std::sync::Arc;

pub use serde_json::json;

use super::{Action, AlarmAction, AlarmCommand, InstanceCommand, Order};
pub use super::{Engine, Event, EventKind, NoticeKind, Output};
use crate::config::Settings;
pub use crate::fault::Reason;
pub use crate::model::{Alarm, Answer, InstanceState, InstanceStatus, Numeric, Prediction};
pub use crate::time::{DAY, HOUR, MINUTE, Micros, SECOND, timestamp};
pub use angd_math::random::Random;

/// 2026-03-02T00:00:00Z, a Monday.
pub const START: Micros = 1_772_409_600 * SECOND;

pub fn settings(toml: &str) -> Arc<Settings> {
    Arc::new(Settings::from_toml(&format!("timezone = \"UTC\"\n{toml}")).unwrap())
}

/// An engine, with the gateway's clock and all that went in and came out.
pub struct Rig {
    pub engine: Engine,
    pub now: Micros,
    pub events: Vec<Event>,
    pub output: Output,
}

impl Rig {
    /// With one model, `m`.
    pub fn new(model: &str) -> Self {
        Self::with_config(&format!("[model.m]\n{model}"))
    }

    pub fn with_config(toml: &str) -> Self {
        Self {
            engine: Engine::new(settings(toml), 1),
            now: START,
            events: Vec::new(),
            output: Output::default(),
        }
    }

    pub fn apply(&mut self, kind: EventKind) -> Vec<Prediction> {
        let before = self.output.predictions.len();
        let event = Event {
            number: self.events.len() as u64 + 1,
            at: self.now,
            kind,
        };
        self.engine
            .apply(std::slice::from_ref(&event), &mut self.output);
        self.events.push(event);
        self.predictions_from(before)
    }

    pub fn message(
        &mut self,
        topic: &str,
        payload: impl ToString,
        retained: bool,
    ) -> Vec<Prediction> {
        let (topic, payload) = (topic.to_owned(), payload.to_string().into());
        self.apply(EventKind::Message {
            topic,
            payload,
            retained,
        })
    }

    pub fn send_bytes(&mut self, topic: &str, payload: Vec<u8>) -> Vec<Prediction> {
        self.apply(EventKind::Message {
            topic: topic.into(),
            payload: payload.into(),
            retained: false,
        })
    }

    pub fn send(&mut self, topic: &str, payload: impl ToString) -> Vec<Prediction> {
        self.message(topic, payload, false)
    }

    /// Lets time pass, with a tick whenever the engine wants one.
    pub fn wait(&mut self, duration: Micros) -> Vec<Prediction> {
        let (end, mut predictions) = (self.now + duration, Vec::new());
        while let Some(due) = self.engine.next_tick().filter(|due| *due < end) {
            self.now = self.now.max(due);
            predictions.extend(self.apply(EventKind::Tick));
            assert_ne!(self.engine.next_tick(), Some(due), "a tick did nothing");
        }
        self.now = end;
        predictions
    }

    /// Lets time pass while angd is not running.
    pub fn outage(&mut self, duration: Micros) {
        self.now += duration;
        self.apply(EventKind::Connected);
    }

    /// Sets the gateway's clock.
    pub fn jump(&mut self, by: Micros) {
        self.now += by;
        self.apply(EventKind::ClockSet { by });
    }

    /// Sends each value on the topic `t`, and returns all that was published.
    pub fn series(
        &mut self,
        values: impl IntoIterator<Item = f64>,
        every: Micros,
    ) -> Vec<Prediction> {
        values
            .into_iter()
            .flat_map(|value| self.report("t", value, every))
            .collect()
    }

    /// Takes a new config for the model `m`, and gives it no slice yet.
    pub fn edit(&mut self, model: &str) {
        self.engine
            .configure(settings(&format!("[model.m]\n{model}")));
    }

    /// Gives slices for as long as they are wanted, and returns how many that took.
    pub fn retrain(&mut self) -> usize {
        std::iter::from_fn(|| self.engine.next_slice().map(|slice| self.apply(slice))).count()
    }

    /// Gives a command to one instance of the model `m`.
    pub fn tell(&mut self, word: InstanceCommand, key: &str) {
        let (model, keys) = ("m".to_owned(), vec![key.to_owned()]);
        let action = Action::Tell { word, keys };
        self.apply(EventKind::Command(Order { model, action }.into()));
    }

    /// Answers the alarms of the only instance of the model `m`, in the name of Ann.
    pub fn answer(&mut self, action: AlarmAction, note: &str) {
        let (by, note) = ("Ann".to_owned(), note.to_owned());
        let (command, keys) = (AlarmCommand { action, by, note }, vec![String::new()]);
        let (model, action) = ("m".to_owned(), Action::Answer { command, keys });
        self.apply(EventKind::Command(Order { model, action }.into()));
    }

    /// Stores all that has changed, and puts it back, as a restart does.
    pub fn reload(&mut self) {
        for id in self.engine.changed() {
            let checkpoint = self.engine.checkpoint(&id).unwrap();
            self.engine.restore(&checkpoint).unwrap();
        }
    }

    /// The rows of the only instance's export.
    pub fn exported(&self) -> Vec<Vec<String>> {
        self.engine.export("m", "").unwrap().split_off(1)
    }

    /// The sentences that were logged.
    pub fn news(&self) -> Vec<&str> {
        let kinds = self.output.notices.iter().map(|notice| &notice.kind);
        kinds
            .filter_map(|kind| match kind {
                NoticeKind::News(news) => Some(news.as_str()),
                _ => None,
            })
            .collect()
    }

    /// Sends a message, then waits.
    pub fn report(&mut self, topic: &str, payload: impl ToString, wait: Micros) -> Vec<Prediction> {
        let mut predictions = self.send(topic, payload);
        predictions.extend(self.wait(wait));
        predictions
    }

    pub fn predictions(&self) -> Vec<Prediction> {
        self.predictions_from(0)
    }

    fn predictions_from(&self, first: usize) -> Vec<Prediction> {
        let published = self.output.predictions[first..].iter();
        published.map(|one| one.prediction.clone()).collect()
    }

    pub fn alarms(&self) -> Vec<Alarm> {
        let raised = self.output.alarms.iter();
        raised.map(|raised| raised.alarm.clone()).collect()
    }

    /// Each alarm message's id, and whether it is on.
    pub fn alarm_states(&self) -> Vec<(u64, bool)> {
        let alarms = self.alarms().into_iter();
        alarms.map(|alarm| (alarm.id, alarm.is_on())).collect()
    }

    pub fn instances(&self) -> Vec<InstanceStatus> {
        self.engine
            .instances("m", &Default::default(), 0..usize::MAX, self.now)
            .1
    }

    pub fn keys(&self) -> Vec<String> {
        self.instances()
            .into_iter()
            .map(|status| status.key)
            .collect()
    }

    pub fn status(&self) -> InstanceStatus {
        self.instances().remove(0)
    }

    /// How often the first model dropped something for a reason, and its latest example.
    pub fn dropped(&self, reason: Reason) -> (u64, String) {
        let mut dropped = self.engine.models(self.now).remove(0).dropped.into_iter();
        dropped
            .find(|dropped| dropped.reason == reason)
            .map(|dropped| (dropped.count, dropped.example))
            .unwrap_or_default()
    }
}

pub fn numeric(prediction: &Prediction) -> &Numeric {
    match &prediction.answer {
        Answer::Number(numeric) => numeric,
        other => panic!("{other:?}"),
    }
}

pub fn value(prediction: &Prediction) -> f64 {
    numeric(prediction).value
}

pub fn rms(errors: impl IntoIterator<Item = f64>) -> f64 {
    let squares: Vec<f64> = errors.into_iter().map(|error| error * error).collect();
    assert!(!squares.is_empty());
    (squares.iter().sum::<f64>() / squares.len() as f64).sqrt()
}

/// Correlated noise of variance 1, with a time constant of `memory` samples.
pub fn wander(random: &mut Random, count: usize, memory: f64) -> Vec<f64> {
    let keep = (-1.0 / memory).exp();
    let next = |level: &mut f64, _| {
        *level = keep * *level + (1.0 - keep * keep).sqrt() * random.normal();
        Some(*level)
    };
    (0..count).scan(0.0, next).collect()
}

/// A room's temperature over the day.
pub fn daily(time: Micros) -> f64 {
    20.0 + 3.0 * (TAU * time.rem_euclid(DAY) as f64 / DAY as f64).sin()
}

/// An office's load: high in the working hours of Monday to Friday.
pub fn office(time: Micros) -> f64 {
    let since_monday = (time - START).rem_euclid(7 * DAY);
    let is_open = since_monday < 5 * DAY && (9 * HOUR..19 * HOUR).contains(&(since_monday % DAY));
    5.0 + 20.0 * f64::from(is_open) + 0.5 * Random::new(time as u64).normal()
}

/// The error of forecasts of `office`.
pub fn office_error(predictions: &[Prediction]) -> f64 {
    rms(predictions
        .iter()
        .map(|prediction| value(prediction) - office(prediction.time)))
}

/// The error of forecasts of `daily`.
pub fn daily_error(predictions: &[Prediction]) -> f64 {
    rms(predictions
        .iter()
        .map(|prediction| value(prediction) - daily(prediction.time)))
}
