//! An instance as the sections of a checkpoint.

use super::state::Instance;
use crate::model::kind::Restored;
use crate::model::plan::Plan;
use crate::model::prediction_log::PredictionLogs;
use crate::signal::{History, source_name};
use crate::stored::{self, Bookkeeping, Mirror, Sections, Sources, Unfit, WaitingReadings};

impl Instance {
    /// The checkpoint's bytes, with each source under its name in `plan`.
    pub fn store(&self, plan: &Plan) -> Vec<u8> {
        let (sensors, mut sections) = (&self.sensors, Sections::default());
        sections.put(&stored::Settings {
            toml: plan.toml.clone(),
        });
        sections.put(&Bookkeeping {
            readings: sensors.readings,
            learned: sensors.learned,
            predictions: self.predictions,
            drops: self.drops.store(),
            heard: self.heard,
            suspect: self.suspect.store(),
            payloads: self.payloads.clone(),
            latest: self.latest.store(),
            clocks: self.clocks.store(),
            backlog: self.backlog.store(),
            fleet_link: sensors.fleet.store(),
            is_frozen: sensors.is_frozen,
        });
        let names = plan.model.sources().map(source_name);
        sections.put(&Sources {
            clock: sensors.clock.store(),
            series: names.zip(sensors.series.store()).collect(),
            retired: sensors.retired.clone(),
            indicators: sensors.indicators,
            bounds: sensors.bounds.store(),
            gate: sensors.gate.store(),
        });
        if !self.waiting.is_empty() {
            sections.put(&WaitingReadings {
                readings: self.waiting.store(),
            });
        }
        if let Some(portfolio) = &sensors.portfolio {
            sections.put(&portfolio.store());
        }
        sensors.history.put(&mut sections);
        if let Some(former) = &self.former_inputs {
            sections.put(former);
        }
        if let Some(fleet_model) = self.frozen_fleet_model(plan) {
            sections.put(&stored::FrozenFleet {
                sections: fleet_model,
            });
        }
        sections.put(&sensors.scoreboard.store());
        sensors.prediction_logs.store(&mut sections);
        sections.put(&sensors.unusual.store());
        if plan.model.task.is_watch() {
            sections.put(&self.alarms.store());
        }
        self.kind.store(plan, &mut sections);
        sections.to_bytes()
    }

    /// `plan` has the settings that the sections were stored with.
    pub fn restore(plan: &Plan, sections: &Sections) -> Result<Self, Unfit> {
        let mut this = Self::new(plan);
        this.restore_bookkeeping(sections.get()?)
            .ok_or_else(Unfit::section::<Bookkeeping>)?;
        this.restore_sources(plan, sections.get()?)
            .ok_or_else(Unfit::section::<Sources>)?;
        if let Some(waiting) = sections.find()? {
            this.restore_waiting(plan, waiting)
                .ok_or_else(Unfit::section::<WaitingReadings>)?;
        }
        this.sensors.portfolio =
            Mirror::restore(sections.find()?).ok_or_else(Unfit::section::<stored::Portfolio>)?;
        this.sensors.history = History::get(sections, this.kind.grain(plan))?;
        (this.sensors.scoreboard, this.former_inputs) = (sections.restore()?, sections.find()?);
        let mut logs = PredictionLogs::restore(sections)?;
        if logs.at_horizon.0.blocks.is_empty() {
            this.sensors.scoreboard.hand_over(&plan.model, &mut logs);
        }
        this.sensors.prediction_logs = logs;
        if let Some(stored::FrozenFleet { sections }) = sections.find()? {
            this.sensors.fleet.fleet_model = Self::read_fleet_model(plan, &sections);
        } else {
            this.awaits_fleet_model = this.sensors.is_frozen;
        }
        let unusual = sections.find()?.and_then(Mirror::restore);
        this.sensors.unusual = unusual.unwrap_or_default();
        if this.kind.restore(plan, sections)? == Restored::WithoutLearner {
            this.start_over(plan);
        }
        if plan.model.task.is_watch() {
            this.alarms = sections.restore()?;
        }
        this.share_series(plan);
        Ok(this)
    }

    fn restore_bookkeeping(&mut self, stored: Bookkeeping) -> Option<()> {
        self.sensors.readings = stored.readings;
        self.sensors.learned = stored.learned;
        self.sensors.is_frozen = stored.is_frozen;
        self.sensors.fleet = Mirror::restore(stored.fleet_link)?;
        self.predictions = stored.predictions;
        self.heard = stored.heard;
        self.payloads = stored.payloads;
        self.drops = Mirror::restore(stored.drops)?;
        self.suspect = Mirror::restore(stored.suspect)?;
        self.latest = Mirror::restore(stored.latest)?;
        self.clocks = Mirror::restore(stored.clocks)?;
        self.backlog = Mirror::restore(stored.backlog)?;
        Some(())
    }

    fn restore_waiting(&mut self, plan: &Plan, waiting: WaitingReadings) -> Option<()> {
        self.waiting = Mirror::restore(waiting.readings)?;
        let fits = self.waiting.iter().all(|reading| {
            let route = plan.routes.get(reading.arrived.route);
            route.is_some_and(|route| route.sources.len() == reading.fields.len())
        });
        fits.then_some(())
    }

    fn restore_sources(&mut self, plan: &Plan, sources: Sources) -> Option<()> {
        let (names, series): (Vec<_>, Vec<_>) = sources.series.into_iter().unzip();
        let sensors = &mut self.sensors;
        sensors.retired = sources.retired;
        sensors.indicators = sources.indicators;
        sensors.clock = Mirror::restore(sources.clock)?;
        sensors.series = Mirror::restore(series)?;
        sensors.bounds = Mirror::restore(sources.bounds)?;
        sensors.gate = Mirror::restore(sources.gate)?;
        let expected = plan.model.sources().map(source_name);
        expected.eq(names).then_some(())
    }
}
