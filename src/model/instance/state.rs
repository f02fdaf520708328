//! All of an instance's state, and the books that it keeps on its work.

use super::kinds;
use crate::model::drops::Drops;
use crate::model::kind::{Context, Effects, Kind};
use crate::model::plan::Plan;
use crate::model::prediction::Prediction;
use crate::model::scoreboard::Scoreboard;
use crate::model::sensors::Sensors;
use crate::signal::{Field, History};
use crate::time::Micros;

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
    pub(super) drops: Drops,
    pub(super) predictions: u64,
    /// The gateway's time at the latest message.
    pub(super) heard: Micros,
    /// A reading whose timestamp leapt ahead, kept until the next shows whether it was right.
    pub(super) suspect: Option<(Micros, Vec<Field>)>,
    /// For each route, checksums of its latest payload and of its latest retained one.
    pub(super) payloads: Vec<[u32; 2]>,
    pub(super) latest: Option<Prediction>,
    pub(super) busy: Busy,
}

impl Instance {
    pub fn new(plan: &Plan) -> Self {
        let kind = kinds::new(plan);
        Self {
            sensors: Sensors::new(plan.model.inputs.len(), kind.grain(plan)),
            kind,
            drops: Drops::default(),
            predictions: 0,
            heard: 0,
            suspect: None,
            payloads: Vec::new(),
            latest: None,
            busy: Busy::No,
        }
    }

    /// The memory that an instance of this model grows to.
    pub fn full_bytes(plan: &Plan) -> usize {
        /// The parts of fixed size, and the engine's own records.
        const FIXED: usize = 8 << 10;
        let kind = kinds::new(plan);
        let history = History::full_bytes(kind.grain(plan), 1 + plan.model.inputs.len());
        FIXED + Scoreboard::FULL_BYTES + kind.full_bytes(plan) + history
    }

    /// The gateway's time at which a tick would do something.
    pub fn due(&self, plan: &Plan) -> Option<Micros> {
        self.kind.due(plan, &self.sensors)
    }

    /// `effects` must be empty, as for every event.
    pub fn tick(&mut self, plan: &Plan, gateway: Micros, effects: &mut Effects) {
        self.accounted(effects, |this, effects| {
            this.with_kind(plan, effects, |kind, cx| kind.tick(cx, gateway));
        });
    }

    pub(super) fn with_kind(
        &mut self,
        plan: &Plan,
        effects: &mut Effects,
        work: impl FnOnce(&mut dyn Kind, &mut Context),
    ) {
        self.busy = Busy::Learning;
        work(
            &mut *self.kind,
            &mut Context {
                plan,
                sensors: &mut self.sensors,
                effects,
            },
        );
        self.busy = Busy::No;
    }

    /// Does some work, and keeps the books on what it gave.
    pub(super) fn accounted(
        &mut self,
        effects: &mut Effects,
        work: impl FnOnce(&mut Self, &mut Effects),
    ) {
        let before = self.kind.progress();
        work(self, effects);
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
        effects.predictions.retain(Prediction::is_finite);
        effects
            .faults
            .iter()
            .for_each(|fault| self.drops.count(fault));
        self.predictions += effects.predictions.len() as u64;
        if let Some(latest) = effects.predictions.last() {
            self.latest = Some(latest.clone());
        }
    }
}
