//! What a kind of model has to do. The instance around it keeps the clock, the sources, the
//! history and the counts.

use std::any::Any;
use std::ops::Range;

use super::alarm::Alarm;
use super::alarm_message::AlarmMessage;
use super::experts::{Predictor, ShockRecovery};
use super::fleet_link::FleetModel;
use super::plan::Plan;
use super::prediction::Prediction;
use super::question::{Refusal, Supposed, Supposition};
use super::sensors::{Reading, Sensors};
use super::status::{ChartWindow, Detail, Following, OtherForecastStatus, SourceChart};
use super::train::Learner;
use crate::fault::{Fault, Reason};
use crate::signal::{Granularity, Keep};
use crate::stored::{FormerInputs, Layout, Section, Sections, Unfit};
use crate::time::Micros;

/// What an instance gives back for an event.
#[derive(Default)]
pub struct Effects {
    pub predictions: Vec<Prediction>,
    /// What a watch has found. The instance makes `announced` of it.
    pub alarms: Vec<Alarm>,
    /// The messages that would close alarms which a later one has replaced. They are only logged.
    pub replaced_alarms: Vec<Alarm>,
    pub announced: Vec<AlarmMessage>,
    /// Why a command was not carried out.
    pub refusal: Option<String>,
    pub faults: Vec<Fault>,
    pub news: Vec<String>,
}

impl Effects {
    pub fn fault(&mut self, reason: Reason, detail: impl AsRef<str>) {
        self.faults.push(Fault::new(reason, detail));
    }
}

/// All that a kind works with, beside its own state.
pub struct KindContext<'a> {
    pub plan: &'a Plan,
    pub sensors: &'a mut Sensors,
    pub effects: &'a mut Effects,
    /// Since when angd has been listening, on the instance's clock.
    pub listening: Micros,
}

#[derive(Clone, Copy, Default)]
pub struct LearningProgress {
    /// Zero until it has learned a mini-batch.
    pub passes: u64,
    pub fallbacks: u64,
    /// Whether it is recovering from a shock.
    pub shaken: bool,
    /// How many labels it had learned that were then taken back.
    pub retracted: u64,
}

#[derive(PartialEq)]
pub enum Restored {
    Whole,
    /// What was learned is another release's, and has to be rebuilt from the history.
    WithoutLearner,
}

/// An instance, as one of those from which a fleet model is made.
pub type Contributor<'a> = (&'a dyn Kind, &'a Sensors);

pub trait Kind: Any + Send {
    /// What one row of its history stands for.
    fn grain(&self, plan: &Plan) -> Granularity;

    /// The memory that its own state grows to.
    fn full_bytes(&self, plan: &Plan) -> usize;

    /// The memory that it takes beyond `full_bytes`, as things stand: for a challenger, a week of inputs or
    /// words.
    fn extra_bytes(&self, _: &Plan, _: &Sensors) -> usize {
        0
    }

    /// Frees what it can of `extra_bytes`.
    fn economise(&mut self, _: &Plan, _: &mut Sensors) {}

    /// How much of each input's recent past it needs.
    fn keep(&self, _: &Plan, _: &Sensors) -> Keep {
        Keep::Latest
    }

    /// The sources without which there is no prediction. The target is 0.
    fn needed(&self, _: &Plan) -> Range<usize> {
        0..0
    }

    /// Takes a reading; one that is `behind` is older than another that was taken. While the
    /// history is being replayed, a sample goes there and is not learned.
    fn take(&mut self, cx: &mut KindContext, reading: &Reading, behind: bool);

    /// The gateway's time at which a tick would do something.
    fn due(&self, _: &Plan, _: &Sensors) -> Option<Micros> {
        None
    }

    fn tick(&mut self, _: &mut KindContext, _gateway: Micros) {}

    /// An `ahead` input has new values.
    fn revise(&mut self, _: &mut KindContext, _now: Micros) {}

    /// A source's sender has said that it is gone.
    fn lose(&mut self, _source: usize, _now: Micros) {}

    /// Takes all that is wrong now as normal.
    fn accept(&mut self, _: &mut KindContext, _now: Micros) {}

    /// Takes an alarm that is over as false, so that its like is not raised again. Returns whether it could.
    fn accept_past(&mut self, _id: u64) -> bool {
        false
    }

    /// The clock has been set back to this time.
    fn rewind(&mut self, _: Micros) {}

    /// Before an edit: leaves each input in the history as it came, and what it knows of them in `former`.
    fn before_edit(&mut self, _: &mut Sensors, _former: &mut Option<FormerInputs>) {}

    /// After an edit, which may have made it: takes back from `former` what is about its inputs.
    fn after_edit(&mut self, _: &Plan, _: &mut Sensors, _former: &mut Option<FormerInputs>) {}

    /// Makes ready to learn the history, under settings that may be new.
    fn start_over(&mut self, plan: &Plan, sensors: &mut Sensors);

    /// Learns one row of the history.
    fn relearn(&mut self, plan: &Plan, sensors: &Sensors, row: u64);

    /// How many rows take about two milliseconds to learn.
    fn slice_rows(&self, _: &Plan) -> usize {
        64
    }

    fn progress(&self) -> LearningProgress;

    /// Its latest alarm, whether that is on or off, and how many it has had.
    fn alarm(&self) -> (Option<&Alarm>, u64) {
        (None, 0)
    }

    /// How its target follows its inputs, where that is not at once.
    fn dynamics(&self, _: &Plan) -> Vec<Following> {
        Vec::new()
    }

    fn other_forecast(&self) -> Option<OtherForecastStatus> {
        None
    }

    /// Makes a fleet model from these instances, and adds its sections. A kind without one adds nothing.
    fn pool(&self, _: &Plan, _: &[Contributor], _: &mut Sections) {}

    /// Frees all that `pool` does not read of a contributor. It is good for nothing else then.
    fn keep_only_contribution(&mut self, _: &Plan) {}

    /// Decodes the fleet model that `pool` made, if it fits these settings.
    fn read_fleet_model(&self, _: &Plan, _: &Sections) -> Option<FleetModel> {
        None
    }

    /// Adds the sections of the fleet model that it has, as `pool` made them, if it still has a use for that.
    fn store_fleet_model(&self, _: &Plan, _: &Sensors, _: &mut Sections) {}

    /// Its prediction under other inputs.
    fn suppose(&self, _: &Plan, _: &Sensors, _: &Supposition) -> Result<Supposed, Refusal> {
        Err(Refusal::Wrong("it predicts no value".into()))
    }

    /// The target's mean over the history under each of the cases, for which it may use these rows. `None` if it can
    /// only say what they would change now.
    fn mean_under(&self, _: &Plan, _: &Sensors, _: &[Supposition], _: &[u64]) -> Option<Vec<f64>> {
        None
    }

    /// Adds what only this kind can show.
    fn describe(&self, plan: &Plan, sensors: &Sensors, detail: &mut Detail);

    /// A chart for each source that it watches.
    fn watch_charts(&self, _: &Plan, _: &Sensors, _: ChartWindow) -> Vec<SourceChart> {
        Vec::new()
    }

    fn store(&self, plan: &Plan, sections: &mut Sections);

    /// Loads stored state into a newly made value.
    fn restore(&mut self, plan: &Plan, sections: &Sections) -> Result<Restored, Unfit>;
}

impl LearningProgress {
    pub fn of(learner: &Learner) -> Self {
        Self {
            passes: learner.passes(),
            fallbacks: learner.fallbacks(),
            ..Self::default()
        }
    }
}

/// What was learned, if that has this release's `layout`.
pub fn load<T: Section>(
    into: &mut T,
    sections: &Sections,
    layout: Layout,
    fits: impl Fn(&T) -> bool,
) -> Result<Restored, Unfit> {
    let same = sections.find()? == Some(layout);
    let Some(stored) = same.then(|| sections.find()).transpose()?.flatten() else {
        return Ok(Restored::WithoutLearner);
    };
    *into = Some(stored).filter(fits).ok_or_else(Unfit::section::<T>)?;
    Ok(Restored::Whole)
}

/// What the kinds that recover from shocks do alike.
impl<P: Predictor> ShockRecovery<P> {
    pub fn progress(&self) -> LearningProgress {
        LearningProgress {
            shaken: self.is_shaken(),
            ..LearningProgress::of(self.leader().learner())
        }
    }

    /// `bytes` gives the size of one predictor, from its number of indicators of words.
    pub fn extra_bytes(&self, sensors: &Sensors, bytes: impl Fn(usize) -> usize) -> usize {
        match (self.all().count(), usize::from(sensors.indicators)) {
            (1, 0) => 0,
            (predictors, indicators) => predictors * bytes(indicators) - bytes(0),
        }
    }
}
