//! An estimate as a kind of model: what it needs, how it retrains, what it shows and what it stores.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use super::class::Classifier;
use super::dynamics::Dynamics;
use super::issued::Issued;
use super::number::Number;
use super::pool::Pooled;
use super::predictor::FromInputs;
use super::state::{Estimate, interval, step};
use super::tuning::*;
use crate::model::experts;
use crate::model::fleet_link::FleetModel;
use crate::model::kind::{self, Contributor, Kind, KindContext, LearningProgress, Restored};
use crate::model::plan::Plan;
use crate::model::question::{Refusal, Supposed, Supposition};
use crate::model::sensors::{Reading, Sensors};
use crate::model::status::{Detail, Following};
use crate::signal::{Granularity, Keep, Timeline, source_name};
use crate::stored::{self, FormerInputs, Layout, Mirror, Section, Sections, Unfit, sections};
use crate::time::Micros;

sections!(experts::ShockRecovery<Number>: "estimate" 1, experts::ShockRecovery<Classifier>: "classifier" 1);

fn layout(plan: &Plan) -> Layout {
    Layout {
        features: plan.model.inputs.iter().map(source_name).collect(),
        experts: experts::names(),
    }
}

/// The memory that a week of the inputs and of the estimates comes to, at the pace that they have.
fn week_bytes(plan: &Plan, sensors: &Sensors) -> usize {
    // Rounded down, so that it does not change with every reading.
    let pace = |interval: Micros| interval.checked_ilog2().map(|bits| 1 << bits);
    let inputs = sensors
        .inputs()
        .iter()
        .filter_map(|input| pace(input.cadence.usual()));
    let estimates = pace(interval(sensors)).map(|pace: Micros| Issued::bytes(pace.max(step(plan))));
    inputs.map(Timeline::week_bytes).chain(estimates).sum()
}

impl<P: FromInputs> Estimate<P>
where
    experts::ShockRecovery<P>: Section,
{
    fn put_pooled(plan: &Plan, pooled: &Pooled<P>, sections: &mut Sections) {
        sections.put(&layout(plan));
        sections.put(&pooled.shock_recovery);
        sections.put(&pooled.notes.store());
    }

    fn load(
        shock_recovery: &mut experts::ShockRecovery<P>,
        plan: &Plan,
        sections: &Sections,
    ) -> Result<Restored, Unfit> {
        kind::load(shock_recovery, sections, layout(plan), |shock_recovery| {
            shock_recovery.all().all(|predictor| predictor.fits(plan))
        })
    }
}

impl<P: FromInputs> Kind for Estimate<P>
where
    experts::ShockRecovery<P>: Section,
{
    fn grain(&self, _: &Plan) -> Granularity {
        Granularity::Samples
    }

    fn full_bytes(&self, plan: &Plan) -> usize {
        P::full_bytes(plan.model.inputs.len(), plan)
    }

    fn extra_bytes(&self, plan: &Plan, sensors: &Sensors) -> usize {
        let learners = self.shock_recovery.extra_bytes(sensors, |words| {
            P::full_bytes(plan.model.inputs.len() + words, plan)
        });
        let past =
            matches!(self.past(plan, sensors), Keep::Week).then(|| week_bytes(plan, sensors));
        // A frozen instance has its own copy of the fleet's predictor after a restart.
        let fleet = (sensors.is_frozen && Self::blended_fleet_model(sensors).is_some())
            .then(|| self.full_bytes(plan));
        learners + fleet.unwrap_or(0) + past.unwrap_or(0) + self.dynamics.bytes()
    }

    fn economise(&mut self, plan: &Plan, sensors: &mut Sensors) {
        self.shock_recovery.end_trials();
        sensors.cramped |= matches!(self.past(plan, sensors), Keep::Week);
    }

    fn keep(&self, plan: &Plan, sensors: &Sensors) -> Keep {
        self.past(plan, sensors)
    }

    fn needed(&self, plan: &Plan) -> Range<usize> {
        1..1 + plan.model.inputs.len()
    }

    fn take(&mut self, cx: &mut KindContext, reading: &Reading, _: bool) {
        self.take_reading(cx, reading);
    }

    fn due(&self, _: &Plan, _: &Sensors) -> Option<Micros> {
        self.labels.unpublished.map(|(_, due)| due)
    }

    fn tick(&mut self, cx: &mut KindContext, gateway: Micros) {
        self.publish_due(cx, gateway);
    }

    fn rewind(&mut self, _: Micros) {
        let labels = &mut self.labels;
        labels.waiting.clear();
        labels.issued.forget();
        (labels.published, labels.unpublished, labels.rhythm.last) = (None, None, None);
        (labels.newest, labels.observation.label) = (None, None);
        self.dynamics.rewind();
    }

    fn before_edit(&mut self, sensors: &mut Sensors, former: &mut Option<FormerInputs>) {
        self.dynamics.before_edit(sensors, former);
    }

    fn after_edit(
        &mut self,
        plan: &Plan,
        sensors: &mut Sensors,
        former: &mut Option<FormerInputs>,
    ) {
        self.dynamics.after_edit(plan, sensors, former);
    }

    fn start_over(&mut self, plan: &Plan, _: &mut Sensors) {
        self.shock_recovery = Self::untrained(plan);
        // The edit may have changed the axis that labels are counted on.
        self.labels.rhythm = Default::default();
    }

    fn relearn(&mut self, plan: &Plan, sensors: &Sensors, row: u64) {
        self.teach_row(plan, sensors, row);
    }

    fn slice_rows(&self, plan: &Plan) -> usize {
        (SLICE_WORK / (OVERHEAD_INPUTS + plan.model.inputs.len()).pow(2)).max(MIN_SLICE_ROWS)
    }

    fn progress(&self) -> LearningProgress {
        LearningProgress {
            retracted: self.labels.retracted,
            ..self.shock_recovery.progress()
        }
    }

    fn dynamics(&self, plan: &Plan) -> Vec<Following> {
        self.dynamics.describe(plan)
    }

    fn pool(&self, plan: &Plan, contributors: &[Contributor], sections: &mut Sections) {
        let contributors = contributors.iter().filter_map(|&(kind, sensors)| {
            let estimate = (kind as &dyn Any).downcast_ref::<Self>()?;
            Some((&estimate.dynamics.found, sensors))
        });
        let budget = POOL_SLICES * self.slice_rows(plan);
        if let Some(pooled) = Pooled::<P>::new(plan, contributors.collect(), budget) {
            Self::put_pooled(plan, &pooled, sections);
        }
    }

    fn store_fleet_model(&self, plan: &Plan, sensors: &Sensors, sections: &mut Sections) {
        if let Some(pooled) = Self::blended_fleet_model(sensors) {
            Self::put_pooled(plan, &pooled, sections);
        }
    }

    fn keep_only_contribution(&mut self, plan: &Plan) {
        let found = std::mem::take(&mut self.dynamics.found);
        *self = Self::new(plan);
        self.dynamics.found = found;
    }

    fn read_fleet_model(&self, plan: &Plan, sections: &Sections) -> Option<FleetModel> {
        let (mut shock_recovery, notes) = (Self::untrained(plan), sections.restore().ok()?);
        (Self::load(&mut shock_recovery, plan, sections).ok()? == Restored::Whole).then(|| {
            Arc::new(Pooled {
                shock_recovery,
                notes,
            }) as FleetModel
        })
    }

    fn suppose(
        &self,
        plan: &Plan,
        sensors: &Sensors,
        case: &Supposition,
    ) -> Result<Supposed, Refusal> {
        self.what_if(plan, sensors, case)
    }

    fn mean_under(
        &self,
        plan: &Plan,
        sensors: &Sensors,
        cases: &[Supposition],
        rows: &[u64],
    ) -> Option<Vec<f64>> {
        self.mean_estimates(plan, sensors, cases, rows)
    }

    fn describe(&self, plan: &Plan, sensors: &Sensors, detail: &mut Detail) {
        let moves = self.shock_recovery.leader().learner().sensitivities();
        detail.importance = sensors.importance(plan, &moves);
    }

    fn store(&self, plan: &Plan, sections: &mut Sections) {
        sections.put(&self.labels.store());
        sections.put(&self.dynamics.store());
        sections.put(&self.fleet_blend);
        sections.put(&layout(plan));
        sections.put(&self.shock_recovery);
    }

    fn restore(&mut self, plan: &Plan, sections: &Sections) -> Result<Restored, Unfit> {
        self.labels = sections.restore()?;
        if let Some(stored) = sections.find()? {
            self.dynamics = Dynamics::load(stored, layout(plan).features)
                .ok_or_else(Unfit::section::<stored::Dynamics>)?;
        }
        self.fleet_blend = sections.find()?.unwrap_or_default();
        Self::load(&mut self.shock_recovery, plan, sections)
    }
}
