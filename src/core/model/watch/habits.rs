//! All that is normal for one source, and what is found against it.

use super::daily_peak::DailyPeak;
use super::multi_scale::{FIRST_BLOCK, JudgingRules, MultiScaleDetector, Sign, Statistic};
use super::norm::{Margin, Norm};
use super::routine::Routine;
use crate::time::Micros;

/// The longest window has 49,152 readings.
const WINDOWS: usize = 7;
const DERIVED_WINDOWS: usize = 3;
/// The margins of a reading, of the mean of the shortest window, and of all else: for the value, for its
/// distance from the usual day, and for that from the other sources. Those two are in their own spread.
const VALUE: [Margin; 3] = [
    Margin::new(0.17, 0.1),
    Margin::new(0.45, 0.3),
    Margin::new(0.1, 0.45),
];
const DAILY: [Margin; 3] = [
    Margin::new(1.0, 0.15),
    Margin::new(1.5, 1.5),
    Margin::new(0.1, 2.0),
];
const RELATION: [Margin; 3] = [
    Margin::new(3.0, 2.0),
    Margin::new(0.6, 1.0),
    Margin::new(0.6, 1.0),
];
const LEAST_DAILY: f64 = 2.0;
const LEAST_RELATION: f64 = 1.0;
/// A daily peak may fall by this share of the readings' usual range.
const LEAST_PEAK: f64 = 0.2;
const RUN: Margin = Margin {
    drift: 0.0,
    ..Margin::new(1.0, 1.0)
};
/// A value may stay the same for this many readings, beyond its margin.
const LEAST_RUN: f64 = 16.0;

/// What a sign was found in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Aspect {
    Value,
    /// Its distance from the usual day.
    Daily,
    /// Its distance from what the other sources say.
    Relation,
    /// Its highest value of each day.
    Peak,
    /// For how many readings it has not changed: at its lowest value, or at another.
    Idle,
    Stuck,
}

#[derive(Clone, Copy)]
pub struct WatchedValue {
    pub time: Micros,
    pub local: Micros,
    pub value: f64,
    /// Otherwise it may be a glitch, which is judged but not learned.
    pub is_trusted: bool,
}

/// What counts as a sign.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Scope {
    All,
    /// Only more than is usual: on a holiday or a trip, less is normal.
    Rises,
    /// Nothing about the time of day or about pauses, which what it is given may explain.
    Levels,
    /// Only what single readings show. Over longer times, the source is judged by what it is given.
    Readings,
}

/// How a reading is to be taken.
#[derive(Clone, Copy)]
pub struct Stance {
    /// What every margin is multiplied by.
    pub leniency: f64,
    pub learns: bool,
    /// Whether all is taken as normal, whatever is found.
    pub accepts: bool,
    pub scope: Scope,
}

impl Stance {
    /// For habits that learn all, or nothing.
    pub fn accepting(self, all: bool) -> Self {
        Self {
            learns: all,
            accepts: all,
            ..self
        }
    }

    /// For a detector that watches the mean alone, over a few windows.
    fn terms(self, time: Micros, margins: [Margin; 3], least: f64) -> JudgingRules {
        JudgingRules {
            time,
            statistics: 1,
            windows: DERIVED_WINDOWS,
            margins: margins.map(|margin| margin.scaled(least, self.leniency)),
            learns: self.learns,
            accepts: self.accepts,
            scope: self.scope,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Habits {
    pub value: MultiScaleDetector,
    pub routine: Routine,
    daily: MultiScaleDetector,
    pub relation: MultiScaleDetector,
    peak: DailyPeak,
    /// How long the value stays the same: at its lowest, and elsewhere.
    runs: [Norm; 2],
    /// The latest value, since when it has been that, and for how many readings.
    run: (f64, Micros, u32),
    stuck: Option<(bool, Sign)>,
    /// The smallest change that it has made; zero until it has made one.
    digit: f64,
}
crate::mirror!(Habits {
    value,
    routine,
    daily,
    relation,
    peak,
    runs,
    run,
    stuck,
    digit
});

impl Habits {
    pub fn full_bytes() -> usize {
        MultiScaleDetector::full_bytes(4, WINDOWS)
            + 2 * MultiScaleDetector::full_bytes(1, DERIVED_WINDOWS)
            + 3 * Norm::FULL_BYTES
            + Routine::FULL_BYTES
    }

    pub fn is_armed(&self) -> bool {
        self.value.readings.is_armed()
    }

    /// The middle of its usual values.
    pub fn middle(&self) -> f64 {
        self.value.readings.records()[1]
    }

    /// No window is to span a time without readings.
    pub fn interrupt(&mut self) {
        for detector in [&mut self.value, &mut self.daily, &mut self.relation] {
            detector.interrupt();
        }
    }

    pub fn retract(&mut self) {
        let detectors = [&mut self.value, &mut self.daily, &mut self.relation];
        detectors
            .into_iter()
            .flat_map(MultiScaleDetector::norms)
            .chain(&mut self.runs)
            .for_each(Norm::retract);
    }

    /// In the order in which they are best told.
    pub fn signs(&self) -> impl Iterator<Item = (Aspect, Sign)> {
        let stuck = self
            .stuck
            .map(|(idle, sign)| (if idle { Aspect::Idle } else { Aspect::Stuck }, sign));
        let detectors = [
            (Aspect::Value, &self.value),
            (Aspect::Daily, &self.daily),
            (Aspect::Relation, &self.relation),
        ];
        stuck
            .into_iter()
            .chain(
                detectors
                    .into_iter()
                    .filter_map(|(aspect, detector)| Some((aspect, detector.sign()?))),
            )
            .chain(self.peak.sign().map(|sign| (Aspect::Peak, sign)))
    }

    /// No margin is less than the sensor's last digit. One that has never moved may move by a fiftieth.
    fn least(&self) -> f64 {
        let [low, middle, high] = self.value.readings.records();
        match high - low {
            0.0 => 0.02 * middle.abs(),
            range => (1.25 * self.digit).min(0.5 * range).max(0.001 * range),
        }
    }

    /// How far a value is from the mean at this time of day, in its spread.
    pub fn offset(&self, value: f64) -> f64 {
        self.routine
            .expected
            .map_or(0.0, |expected| expected.offset(value, self.least()))
    }

    /// For a detector that watches nothing but the level.
    pub fn terms_of_level(&self, time: Micros, stance: Stance) -> JudgingRules {
        JudgingRules {
            windows: 1,
            ..stance.terms(time, VALUE, self.least())
        }
    }

    pub fn take(&mut self, reading: WatchedValue, stance: Stance) {
        let WatchedValue {
            time, local, value, ..
        } = reading;
        let least = self.least();
        self.value.take(
            value,
            JudgingRules {
                statistics: 4,
                windows: WINDOWS,
                ..stance.terms(time, VALUE, least)
            },
        );
        self.routine.advance(local);
        if stance.scope >= Scope::Levels {
            self.daily = MultiScaleDetector::default();
        } else if let Some(expected) = self.routine.expected {
            let terms = stance.terms(time, DAILY, LEAST_DAILY);
            self.daily.take(expected.distance(value, least), terms);
        }
        if reading.is_trusted {
            let least = least.max(LEAST_PEAK * self.value.readings.usual_range());
            self.peak.take(reading, stance, least);
        }
        self.take_run(time, value, stance);
        if stance.accepts || stance.learns && self.signs().next().is_none() {
            self.routine.learn(value);
        }
    }

    /// Takes how far it is from what the other sources say, in its usual distance.
    pub fn relate(&mut self, time: Micros, distance: f64, stance: Stance) {
        self.relation
            .take(distance, stance.terms(time, RELATION, LEAST_RELATION));
    }

    fn take_run(&mut self, time: Micros, value: f64, stance: Stance) {
        let (before, since, readings) = self.run;
        let change = (value - before).abs();
        self.run = if change == 0.0 && readings > 0 && stance.scope != Scope::Rises {
            (value, since, readings.saturating_add(1))
        } else {
            (value, time, 1)
        };
        if change > 0.0 && readings > 0 && (self.digit == 0.0 || change < self.digit) {
            self.digit = change;
        }
        let (_, since, readings) = self.run;
        let [low, _, high] = self.value.readings.records();
        let idle = value <= low + 0.02 * (high - low);
        // If something is wrong anyway, a shorter run is enough to be named as the cause.
        const SOONER: f64 = 5.0;
        let is_wrong = !idle && self.value.sign().or(self.daily.sign()).is_some();
        let margin = RUN.scaled(
            LEAST_RUN,
            stance.leniency / if is_wrong { SOONER } else { 1.0 },
        );
        let (norm, length) = (&self.runs[usize::from(!idle)], f64::from(readings));
        // A value that has never moved is not stuck, and one that has rested elsewhere may rest at a new low.
        let counts = !idle || stance.scope == Scope::All;
        let excess = norm
            .judge(length, margin)
            .filter(|_| counts)
            .filter(|excess| {
                excess.size > 1.0 && low < high && length > 2.0 * self.runs[1].records()[2]
            });
        let sign = |excess| Sign {
            statistic: Statistic::Mean,
            excess,
            value: length,
            normal: norm.records(),
            readings,
            since,
        };
        self.stuck = excess.map(|excess| (idle, sign(excess)));
        if stance.accepts || stance.learns && self.stuck.is_none() {
            for (norm, own) in self.runs.iter_mut().zip([idle, !idle]) {
                norm.learn(time, if own { length } else { 0.0 }, FIRST_BLOCK);
                if stance.accepts {
                    norm.accept();
                }
            }
        }
    }
}
