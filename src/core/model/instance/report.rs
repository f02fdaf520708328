//! What an instance says about itself.

use super::state::Instance;
use super::tuning::{
    ABANDONED_AFTER, FAULTY_EVENTS, LONG_SILENCE, LONG_SILENCE_INTERVALS, STEP_GRACE,
};
use crate::model::alarm_message::AlarmMessage;
use crate::model::drops::Drops;
use crate::model::lookback::{latest_points, look_back};
use crate::model::outlook::CurveOutlook;
use crate::model::plan::Plan;
use crate::model::prediction::{Answer, Prediction, direction};
use crate::model::status::{
    Chart, ChartPoint, ChartSpan, ChartWindow, Detail, Guess, InstanceState, InstanceStatus, Score,
    SourceChart, WatchStatus,
};
use crate::signal::Granularity;
use crate::time::{DAY, Micros, SECOND, timestamp};

/// Says of a score whether it is that of a whole curve.
fn scoped(plan: &Plan) -> impl Fn(Score) -> Score {
    let whole_curve = plan.model.task.has_curve();
    move |score| Score {
        whole_curve,
        ..score
    }
}

impl Instance {
    /// Whether a source has yet to give a value.
    fn waits_for(&self, plan: &Plan, source: usize) -> bool {
        match self.kind.grain(plan) {
            Granularity::Lines => self.sensors.readings == 0,
            _ => self.sensors.series[source].fresh_until.is_none(),
        }
    }

    /// The names to report for a source that has no value: the terms that it lacks, or else its own.
    fn lacking_names(&self, plan: &Plan, source: usize) -> Vec<String> {
        let lacking = self.sensors.series[source].inlet.lacking();
        let terms = lacking.filter_map(|term| plan.source(source).add.get(term));
        let mut names: Vec<_> = terms.map(|term| term.describe()).collect();
        if names.is_empty() {
            names.push(plan.describe(source));
        }
        names
    }

    pub fn state(&self, plan: &Plan, gateway: Micros) -> InstanceState {
        let (now, series) = (self.sensors.clock.projected(gateway), &self.sensors.series);
        let joined = |source: &usize| !series[*source].is_awaited();
        let needed = || self.kind.needed(plan).filter(joined);
        let lacks = |source| self.waits_for(plan, source);
        let waits = match plan.model.task.is_watch() {
            true => (0..series.len()).all(lacks),
            false => needed().chain([0]).any(lacks),
        };
        let is_trained = self.kind.progress().passes > 0
            || plan.model.task.is_estimate() && self.sensors.fleet.fleet_model.is_some();
        if waits {
            InstanceState::Waiting
        } else if needed().any(|source| series[source].is_out(now))
            || self.dead_sensors(plan, gateway).next().is_some()
        {
            InstanceState::Stale
        } else if is_trained && !self.is_retraining() {
            InstanceState::Predicting
        } else {
            InstanceState::WarmingUp
        }
    }

    /// For a watch: its sources that have fallen silent. One that says `away` may report as seldom as it likes.
    pub fn dead_sensors(&self, plan: &Plan, gateway: Micros) -> impl Iterator<Item = String> {
        let (now, series) = (self.sensors.clock.projected(gateway), &self.sensors.series);
        (0..series.len())
            .take_while(|_| plan.model.task.is_watch())
            .filter(move |source| plan.source(*source).away.is_none())
            .filter(move |source| !self.waits_for(plan, *source) && series[*source].is_out(now))
            .flat_map(|source| self.lacking_names(plan, source))
    }

    /// Whether it has had next to no readings, and has heard nothing for long.
    pub fn is_abandoned(&self, gateway: Micros, plan: &Plan) -> bool {
        self.sensors.learned.min(self.sensors.readings) < plan.model.learning.batch as u64
            && gateway - self.heard > ABANDONED_AFTER
    }

    /// Whether its device has been silent for so long that another may have its room.
    pub fn is_long_silent(&self, gateway: Micros) -> bool {
        let usual = self.sensors.series[0].cadence.usual();
        gateway - self.heard > LONG_SILENCE.max(usual.saturating_mul(LONG_SILENCE_INTERVALS))
    }

    /// The latest prediction, unless its moment has passed or its sensor is stale.
    pub fn latest(&self, plan: &Plan, gateway: Micros) -> Option<&Prediction> {
        let by_clock = self.kind.grain(plan).step();
        let expired = |latest: &Prediction| {
            by_clock.is_some_and(|step| latest.time + step < self.sensors.clock.projected(gateway))
        };
        self.latest
            .as_ref()
            .filter(|latest| !expired(latest) && self.state(plan, gateway) != InstanceState::Stale)
    }

    /// For how much longer a prediction is not out of date: until the next one is overdue, or a source
    /// that it rests on goes stale.
    pub fn lasts(&self, plan: &Plan, prediction: &Prediction, gateway: Micros) -> Option<Micros> {
        let (model, now) = (&plan.model, self.sensors.clock.projected(gateway));
        let until = match model.task.clock_step() {
            Some(step) => prediction.issued + 2 * step + model.target.delay + STEP_GRACE,
            None => {
                let needed = self.kind.needed(plan);
                let fresh = needed.filter_map(|source| self.sensors.series[source].fresh_until);
                let by_default = || prediction.issued + model.target.stale.unwrap_or(DAY);
                fresh.min().unwrap_or_else(by_default)
            }
        };
        Some(until - now).filter(|left| *left > 0)
    }

    pub fn score(&self, plan: &Plan) -> Option<Score> {
        let scoreboard = &self.sensors.scoreboard;
        match plan.model.task.is_text() {
            true => scoreboard.score(true).map(|score| Score {
                guess: Guess::CommonestWord,
                ..score
            }),
            false => scoreboard
                .score(!plan.classes().is_empty())
                .map(scoped(plan)),
        }
    }

    /// The counts of readings, labelled samples, predictions and fallbacks. None of them ever falls.
    pub fn counts(&self) -> [u64; 4] {
        let (sensors, progress) = (&self.sensors, self.kind.progress());
        let labels = sensors.learned + progress.retracted;
        [
            sensors.readings,
            labels,
            self.predictions,
            progress.fallbacks,
        ]
    }

    /// The latest alarm that it has published, whether that is on or off, and how many it has had.
    pub fn alarm(&self) -> (Option<&AlarmMessage>, u64) {
        (self.alarms.announced(), self.kind.alarm().1)
    }

    pub fn shelved_until(&self) -> Option<jiff::Timestamp> {
        self.alarms.shelved_until.map(timestamp)
    }

    pub fn watch(&self, plan: &Plan, gateway: Micros) -> Option<WatchStatus> {
        let (now, series) = (self.sensors.clock.projected(gateway), &self.sensors.series);
        let lacks = |source: &usize| self.waits_for(plan, *source) || series[*source].is_out(now);
        plan.model.task.is_watch().then(|| WatchStatus {
            armed: self.kind.progress().passes > 0,
            lacking: (0..series.len())
                .filter(lacks)
                .flat_map(|source| self.lacking_names(plan, source))
                .collect(),
            alarm: self.alarms.latest().cloned(),
            shelved_until: self.shelved_until(),
        })
    }

    /// The gateway's time at its latest message.
    pub fn heard(&self) -> Micros {
        self.heard
    }

    /// The same for the latest with a value that it needs. A device may go on sending only its battery.
    pub fn last_reading(&self, plan: &Plan) -> Micros {
        let needed = self.kind.needed(plan);
        let routes = plan.routes.iter().filter(|route| !route.shared);
        let sources = routes.flat_map(|route| &route.sources);
        let sources = sources.filter(|source| needed.is_empty() || needed.contains(source));
        let arrival = |source: &usize| {
            let time = self.sensors.series[*source].cadence.latest()?;
            Some((self.sensors.clock).on_gateway(time + plan.source(*source).delay))
        };
        let latest = sources.filter_map(arrival).max();
        latest.map_or(self.heard, |latest| latest.min(self.heard))
    }

    pub fn feed_position(&self, plan: &Plan) -> crate::model::FeedPosition {
        let history = &self.sensors.history;
        let columns = plan.model.period.map_or(0, |_| self.sensors.series.len());
        let first = |column| {
            let mut rows = history.rows();
            let row = rows.find(|row| history.cell(*row, column).known().is_some())?;
            Some(history.time(row))
        };
        crate::model::FeedPosition {
            latest: self.sensors.clock.latest(),
            first_values: (0..columns).map(first).collect(),
            is_frozen: self.sensors.is_frozen,
        }
    }

    pub fn fleet_distance(&self) -> Option<f64> {
        self.sensors.fleet.distance()
    }

    pub fn drops(&self) -> &Drops {
        &self.drops
    }

    pub fn status(&self, plan: &Plan, key: &str, gateway: Micros) -> InstanceStatus {
        let now = self.sensors.clock.projected(gateway);
        let series = &self.sensors.series;
        let sources = |wanted: &dyn Fn(usize) -> bool| {
            (0..series.len())
                .filter(|index| wanted(*index))
                .flat_map(|index| self.lacking_names(plan, index))
                .collect()
        };
        let [readings, _, _, fallbacks] = self.counts();
        let latest = self.latest(plan, gateway);
        InstanceStatus {
            key: key.to_owned(),
            state: self.state(plan, gateway),
            waiting_for: sources(&|source| self.waits_for(plan, source)),
            // An estimate's labels may be as rare as they like.
            stale: sources(&|index| {
                index >= self.kind.needed(plan).start && series[index].is_out(now)
            }),
            fault_codes: self.fault_codes(plan),
            not_learning: self.not_learning(plan, now),
            readings,
            learned: self.sensors.learned,
            last_reading: (readings > 0).then(|| timestamp(self.last_reading(plan))),
            is_frozen: self.sensors.is_frozen,
            dropped: self.drops.list(&plan.model),
            score: self.score(plan),
            simple_score: self.sensors.scoreboard.simple_score().map(scoped(plan)),
            other_forecast: self.kind.other_forecast(),
            pass: self.kind.progress().passes,
            fallbacks,
            value: latest.map(|latest| match &latest.answer {
                Answer::Number(number) => number.value.into(),
                Answer::Class(class) => class.value.as_str().into(),
                Answer::Themes(themes) => themes.words.join(" ").into(),
            }),
            outlook: latest.and_then(|latest| match &latest.answer {
                Answer::Number(number) => CurveOutlook::of(&plan.model, number),
                _ => None,
            }),
            anomaly: latest.and_then(|latest| latest.anomaly),
            watch: self.watch(plan, gateway),
            fleet_distance: self.fleet_distance(),
            portfolio: self.portfolio_status(),
            dynamics: self.kind.dynamics(plan),
            extrapolating: latest.and_then(|latest| latest.extrapolating),
        }
    }

    fn fault_codes(&self, plan: &Plan) -> Vec<String> {
        let mut codes = Vec::new();
        for (series, source) in self.sensors.series.iter().zip(plan.model.sources()) {
            let describe = |code| format!("{code:?} from {}", source.describe());
            if !source.counter {
                codes.extend(series.fault_codes().map(describe));
            }
        }
        codes
    }

    /// The other reasons are in its state: that it waits for a source, or that one is stale.
    fn not_learning(&self, plan: &Plan, now: Micros) -> Option<String> {
        if self.sensors.is_frozen {
            return Some("it is frozen, until `angd resume`".into());
        }
        if let Some(gate) = plan.model.gate().filter(|_| !self.sensors.gate.is_open()) {
            return Some(format!("{} says that it is not running", gate.describe()));
        }
        let (faults, latest) = &self.fault_streak;
        if *faults >= FAULTY_EVENTS {
            return Some(latest.clone());
        }
        let target = &self.sensors.series[0];
        let last = timestamp(target.cadence.latest()?);
        let is_label = !self.kind.needed(plan).contains(&0) && !plan.model.task.is_watch();
        (is_label && target.is_stale(now)).then(|| {
            let names = self.lacking_names(plan, 0).join(" and ");
            format!("{names} has given no label since {last}")
        })
    }

    pub fn look_back(&self, plan: &Plan, span: ChartSpan) -> Option<Chart> {
        (!plan.model.task.is_text()).then(|| look_back(plan, &self.sensors, span))
    }

    pub fn watch_charts(&self, plan: &Plan, window: ChartWindow) -> Vec<SourceChart> {
        self.kind.watch_charts(plan, &self.sensors, window)
    }

    /// The detail as its kind leaves it.
    pub(super) fn described(&self, plan: &Plan, key: &str, gateway: Micros) -> Detail {
        let step = self.kind.grain(plan).step();
        let cadence = &self.sensors.series[0].cadence;
        let step = step.filter(|step| !cadence.is_about_once_every(*step));
        let mut detail = Detail {
            status: self.status(plan, key, gateway),
            now: timestamp(self.sensors.clock.projected(gateway)),
            chart: Chart {
                past: latest_points(plan, &self.sensors),
                mean_seconds: step.map(|step| step as f64 / SECOND as f64),
            },
            unusual: self.sensors.unusual.list(),
            ahead: Vec::new(),
            other_ahead: Vec::new(),
            scores: self
                .score(plan)
                .map_or(Vec::new(), |score| self.sensors.scoreboard.scores(score)),
            importance: Vec::new(),
            themes: None,
            watched: None,
            latest: self.latest(plan, gateway).cloned(),
        };
        self.kind.describe(plan, &self.sensors, &mut detail);
        detail
    }

    pub fn detail(&self, plan: &Plan, key: &str, gateway: Micros) -> Detail {
        let mut detail = self.described(plan, key, gateway);
        if detail.latest.is_none() {
            detail.ahead.clear();
        }
        if let Some(watched) = &mut detail.watched {
            watched.alarms = self.alarms.log.past_alarms();
        }
        if plan.model.target.angle.is_some() {
            let points = detail.chart.past.iter_mut().chain(&mut detail.ahead);
            points.for_each(ChartPoint::put_on_circle);
            for reading in &mut detail.unusual {
                reading.value = direction(reading.value);
            }
        }
        let score = detail.status.score;
        let is_good = score.is_some_and(|score| score.beats_baseline());
        let shares = &mut detail.importance;
        let total: f64 = shares.iter().map(|(_, share)| share).sum();
        shares.retain(|_| total.is_normal() && detail.status.pass > 0 && is_good);
        shares.iter_mut().for_each(|(_, share)| *share /= total);
        shares.sort_by(|a, b| b.1.total_cmp(&a.1));
        detail
    }
}
