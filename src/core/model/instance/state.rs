//! All of an instance's state, and the counts that it keeps on its work.

use std::collections::VecDeque;

use super::alarms::Announcer;
use super::kinds;
use super::tuning::{EVENT_SLICES, MIN_EVENT_ROWS, MIN_INSTANCE_ROWS};
use crate::fault::{Fault, Reason};
use crate::model::drops::Drops;
use crate::model::estimate::former_bytes;
use crate::model::fleet_link::FleetModel;
use crate::model::kind::{Effects, Kind, KindContext};
use crate::model::plan::Plan;
use crate::model::prediction::Prediction;
use crate::model::prediction_log::PredictionLogs;
use crate::model::scoreboard::Scoreboard;
use crate::model::sensors::Sensors;
use crate::model::unusual::UnusualReadings;
use crate::signal::{DeviceClock, Field, History, Keep, MAX_LEAD, Term};
use crate::stored::journal::{AlarmAction, AlarmCommand, InstanceCommand};
use crate::stored::{Backlog, FormerInputs, WaitingReading};
use crate::time::{Micros, timestamp};

/// What an instance is in the middle of. After a panic, it says what may be half done.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Busy {
    No,
    Learning,
    Retraining,
}

pub struct Instance {
    pub(super) sensors: Sensors,
    pub(super) kind: Box<dyn Kind>,
    pub(super) alarms: Announcer,
    pub(super) former_inputs: Option<FormerInputs>,
    /// The fleet's, which a frozen instance takes up only when it is resumed.
    pub(super) newest_fleet_model: Option<FleetModel>,
    /// Format 2 did not store a frozen instance's fleet model, so such an instance keeps the first that it is given.
    pub(super) awaits_fleet_model: bool,
    pub(super) drops: Drops,
    pub(super) predictions: u64,
    /// The gateway's time at the latest message.
    pub(super) heard: Micros,
    /// A reading whose timestamp leapt ahead, kept until the next shows whether it was right.
    pub(super) suspect: Option<(Micros, Vec<Field>)>,
    /// For each route, checksums of its latest payload and of its latest retained one.
    pub(super) payloads: Vec<[u32; 2]>,
    pub(super) latest: Option<Prediction>,
    /// For each route, the clock of the device behind it.
    pub(super) clocks: Vec<DeviceClock>,
    pub(super) backlog: Option<Backlog>,
    pub(super) waiting: VecDeque<WaitingReading>,
    /// How many events in a row had a fault while nothing was learned, and the latest of those.
    pub(super) fault_streak: (u32, String),
    pub(super) busy: Busy,
    /// Since when angd has been listening, on the gateway's clock, as of the event at hand.
    pub(super) listening: Micros,
}

impl Instance {
    pub fn new(plan: &Plan) -> Self {
        let kind = kinds::new(plan);
        Self {
            sensors: Sensors::new(plan, kind.grain(plan)),
            kind,
            alarms: Announcer::default(),
            former_inputs: None,
            newest_fleet_model: None,
            awaits_fleet_model: false,
            drops: Drops::default(),
            predictions: 0,
            heard: 0,
            suspect: None,
            payloads: Vec::new(),
            latest: None,
            clocks: Vec::new(),
            backlog: None,
            waiting: VecDeque::new(),
            fault_streak: Default::default(),
            busy: Busy::No,
            listening: Micros::MIN,
        }
    }

    /// The memory that an instance of this model grows to.
    pub fn full_bytes(plan: &Plan) -> usize {
        /// The parts of fixed size, and the engine's own records.
        const FIXED: usize = 8 << 10;
        let kind = kinds::new(plan);
        let history = History::full_bytes(kind.grain(plan), 1 + plan.model.inputs.len());
        let terms: usize = plan.model.sources().map(|source| source.add.len()).sum();
        let waiting =
            size_of::<WaitingReading>() + (1 + plan.model.inputs.len()) * size_of::<Field>();
        FIXED
            + terms * Term::FULL_BYTES
            + terms.min(1) * MAX_LEAD * waiting
            + Scoreboard::full_bytes(&plan.model)
            + PredictionLogs::full_bytes(&plan.model)
            + UnusualReadings::FULL_BYTES
            + usize::from(plan.model.task.is_watch()) * Announcer::FULL_BYTES
            + kind.full_bytes(plan)
            + history
    }

    /// The memory that it takes beyond `full_bytes`, as things stand.
    pub fn extra_bytes(&self, plan: &Plan) -> usize {
        let (grain, columns) = (self.kind.grain(plan), self.sensors.series.len());
        let former = self.former_inputs.as_ref();
        self.kind.extra_bytes(plan, &self.sensors)
            + self.sensors.history.extra_bytes(grain, columns)
            + former.map_or(0, former_bytes)
            + self.sensors.portfolio.as_ref().map_or(0, |all| all.bytes())
    }

    /// Frees what it can of `extra_bytes`, because the limit on memory is reached, and says so.
    pub fn economise(&mut self, plan: &Plan, why: &str) -> Option<Fault> {
        let before = self.extra_bytes(plan);
        self.kind.economise(plan, &mut self.sensors);
        if matches!(self.kind.keep(plan, &self.sensors), Keep::Latest) {
            for series in &mut self.sensors.series {
                series.timeline.shrink();
            }
        }
        let detail = format!(
            "{why}, so it keeps no second network after a change, and no week of inputs for late labels"
        );
        let fault = (self.extra_bytes(plan) < before).then(|| Fault::new(Reason::Limit, detail))?;
        self.drops.count(&fault);
        Some(fault)
    }

    /// Lets it grow again after `economise`, since there may be room now.
    pub fn stop_economising(&mut self) {
        self.sensors.cramped = false;
    }

    /// The gateway's time at which a tick would do something.
    pub fn due(&self, plan: &Plan) -> Option<Micros> {
        let due = self.work_due(plan).into_iter();
        due.chain(self.alarms.shelved_until).min()
    }

    /// As `due`, apart from the end of a shelving, which `announce` sees to.
    fn work_due(&self, plan: &Plan) -> Option<Micros> {
        let own = (self.backlog.as_ref().map(|backlog| backlog.until))
            .or_else(|| self.kind.due(plan, &self.sensors));
        let due = self.due_with_waiting(plan, own).into_iter();
        due.chain(self.total_due(plan)).min()
    }

    /// To be called before each event, since it is not stored.
    pub fn listen_since(&mut self, gateway: Micros) {
        self.listening = gateway;
    }

    /// `effects` must be empty, as for every event.
    pub fn tick(&mut self, plan: &Plan, gateway: Micros, effects: &mut Effects) {
        let is_early = |this: &Self| this.work_due(plan).is_none_or(|due| due > gateway);
        if self.is_shelving_over(gateway) && is_early(self) {
            return;
        }
        self.allow(plan, 1.0);
        self.accounted(plan, effects, |this, effects| {
            this.close_totals(plan, gateway, effects);
            if !this.waiting.is_empty() {
                this.release(plan, gateway, effects);
                if is_early(this) {
                    return;
                }
            }
            this.end_backlog(plan, this.listening, effects);
            this.with_kind(plan, effects, |kind, cx| kind.tick(cx, gateway));
        });
    }

    pub fn obey(
        &mut self,
        plan: &Plan,
        command: InstanceCommand,
        gateway: Micros,
        effects: &mut Effects,
    ) {
        match command {
            InstanceCommand::Freeze => self.set_frozen(true),
            InstanceCommand::Resume => self.set_frozen(false),
            InstanceCommand::Accept => {
                let command = AlarmCommand {
                    action: AlarmAction::Accept { alarm: None },
                    by: String::new(),
                    note: String::new(),
                };
                // It also went to the model beside a watch, which has no alarm.
                let _ = self.answer_alarm(plan, &command, gateway, effects);
            }
        }
    }

    fn set_frozen(&mut self, is_frozen: bool) {
        let sensors = &mut self.sensors;
        let (latest, freezes) = (sensors.clock.latest(), &mut sensors.history.freezes);
        match (sensors.is_frozen, is_frozen) {
            (false, true) => freezes.begin(latest),
            (true, false) => freezes.end(latest),
            _ => {}
        }
        sensors.is_frozen = is_frozen;
        self.follow_fleet();
    }

    /// Bounds the work for an event, of which this instance has a `share`.
    pub(super) fn allow(&mut self, plan: &Plan, share: f64) {
        let whole = (EVENT_SLICES * self.kind.slice_rows(plan)).max(MIN_EVENT_ROWS);
        self.sensors.allowance = ((share * whole as f64) as usize).max(MIN_INSTANCE_ROWS);
    }

    pub(super) fn with_kind(
        &mut self,
        plan: &Plan,
        effects: &mut Effects,
        work: impl FnOnce(&mut dyn Kind, &mut KindContext),
    ) {
        self.busy = Busy::Learning;
        let mut cx = KindContext {
            listening: self.listening_since(self.listening),
            plan,
            sensors: &mut self.sensors,
            effects,
        };
        work(&mut *self.kind, &mut cx);
        self.busy = Busy::No;
    }

    /// Does some work, and keeps the counts on what it gave.
    pub(super) fn accounted(
        &mut self,
        plan: &Plan,
        effects: &mut Effects,
        work: impl FnOnce(&mut Self, &mut Effects),
    ) {
        let before = self.kind.progress();
        let readings = self.sensors.readings;
        let learned = self.sensors.learned;
        work(self, effects);
        self.share_series(plan);
        let after = self.kind.progress();
        let news = match (before.shaken, after.shaken) {
            (false, true) => Some(
                "the signal has changed: a new network predicts, and the old one is kept in case it changes back",
            ),
            (true, false) => Some("the signal has settled: one network is left"),
            _ => (after.fallbacks > before.fallbacks).then_some(
                "training diverged, so it fell back to its last good weights; try a smaller `rate`",
            ),
        };
        effects.news.extend(news.map(Into::into));
        let predictions = &mut effects.predictions;
        for prediction in predictions.extract_if(.., |prediction| !prediction.is_finite()) {
            let time = timestamp(prediction.time);
            let detail = format!("the prediction for {time} was not a finite number");
            effects.faults.push(Fault::new(Reason::NotFinite, detail));
        }
        for prediction in &*predictions {
            self.sensors
                .prediction_logs
                .publish(&plan.model, prediction);
        }
        if plan.model.target.angle.is_some() {
            predictions.iter_mut().for_each(Prediction::put_on_circle);
        }
        // A forecast learns once a step, so a reading that gave it a value is as good as learned.
        let target = self.sensors.series[0].timeline.last();
        let valued =
            self.sensors.readings > readings && target.is_some_and(|entry| !entry.value.is_nan());
        let learns_late = self.kind.grain(plan).step().is_some() || plan.model.task.is_watch();
        if self.sensors.learned > learned || valued && learns_late {
            self.fault_streak.0 = 0;
        } else if let Some(fault) = effects.faults.last() {
            self.fault_streak = (self.fault_streak.0.saturating_add(1), fault.detail.clone());
        }
        for fault in &effects.faults {
            self.drops.count(fault);
        }
        self.predictions += effects.predictions.len() as u64;
        if let Some(latest) = effects.predictions.last() {
            self.latest = Some(latest.clone());
        }
    }
}
