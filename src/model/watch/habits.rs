//! All that is normal for one source, and what is found against it.

use super::ladder::{FIRST_BLOCK, Ladder, Sign, Statistic, Terms};
use super::norm::{Margin, Norm};
use super::routine::Routine;
use crate::knob;
use crate::time::Micros;

/// The longest window has 49,152 readings.
const WINDOWS: usize = 7;
const DERIVED_WINDOWS: usize = 3;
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
    /// For how many readings it has not changed: at its lowest value, or at another.
    Idle,
    Stuck,
}

#[derive(Clone, Copy)]
pub struct Reading {
    pub time: Micros,
    pub local: Micros,
    pub value: f64,
    /// Otherwise it may be a glitch, which is judged but not learned.
    pub is_trusted: bool,
}

/// How a reading is to be taken.
#[derive(Clone, Copy)]
pub struct Stance {
    /// What every margin is multiplied by.
    pub leniency: f64,
    pub learns: bool,
    pub accepts: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Habits {
    pub value: Ladder,
    pub routine: Routine,
    daily: Ladder,
    pub relation: Ladder,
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
    runs,
    run,
    stuck,
    digit
});

impl Habits {
    pub fn full_bytes() -> usize {
        Ladder::full_bytes(4, WINDOWS)
            + 2 * Ladder::full_bytes(1, DERIVED_WINDOWS)
            + 2 * Norm::FULL_BYTES
            + Routine::FULL_BYTES
    }

    pub fn is_armed(&self) -> bool {
        self.value.readings.is_armed()
    }

    pub fn retract(&mut self) {
        let ladders = [&mut self.value, &mut self.daily, &mut self.relation];
        ladders
            .into_iter()
            .flat_map(Ladder::norms)
            .chain(&mut self.runs)
            .for_each(Norm::retract);
    }

    /// In the order in which they are best told.
    pub fn signs(&self) -> impl Iterator<Item = (Aspect, Sign)> {
        let stuck = self
            .stuck
            .map(|(idle, sign)| (if idle { Aspect::Idle } else { Aspect::Stuck }, sign));
        let ladders = [
            (Aspect::Value, &self.value),
            (Aspect::Daily, &self.daily),
            (Aspect::Relation, &self.relation),
        ];
        stuck.into_iter().chain(
            ladders
                .into_iter()
                .filter_map(|(aspect, ladder)| Some((aspect, ladder.sign()?))),
        )
    }

    /// No margin is less than the sensor's last digit. One that has never moved may move by a fiftieth.
    fn least(&self) -> f64 {
        let [low, middle, high] = self.value.readings.records();
        match high - low {
            0.0 => 0.02 * middle.abs(),
            range => (knob("dg", 1.5) * self.digit)
                .min(0.5 * range)
                .max(0.001 * range),
        }
    }

    /// For a ladder that watches nothing but the level.
    pub fn terms_of_level(&self, time: Micros, stance: Stance) -> Terms {
        terms(
            time,
            stance,
            1,
            1,
            self.least(),
            [
                [knob("a0", 0.15), knob("b0", 0.5)],
                [knob("a1", 0.15), knob("b1", 0.5)],
                [knob("a2", 0.4), knob("b2", 1.5)],
            ],
        )
    }

    pub fn take(
        &mut self,
        Reading {
            time, local, value, ..
        }: Reading,
        stance: Stance,
    ) {
        let least = self.least();
        let terms = |statistics, windows, least: f64, margins: [[f64; 2]; 3]| {
            terms(time, stance, statistics, windows, least, margins)
        };
        self.value.take(
            value,
            terms(
                4,
                WINDOWS,
                least,
                [
                    [knob("a0", 0.15), knob("b0", 0.5)],
                    [knob("a1", 0.15), knob("b1", 0.5)],
                    [knob("a2", 0.4), knob("b2", 1.5)],
                ],
            ),
        );
        self.routine.advance(local);
        if let Some(expected) = self.routine.expected {
            let margins = [
                [knob("a3", 1.0), knob("b3", 1.0)],
                [knob("a4", 0.3), knob("b4", 0.5)],
                [knob("a5", 0.5), knob("b5", 1.5)],
            ];
            self.daily.take(
                expected.distance(value, least),
                terms(1, DERIVED_WINDOWS, knob("dl", 0.5), margins),
            );
        }
        self.take_run(time, value, stance);
        if stance.accepts || stance.learns && self.signs().next().is_none() {
            self.routine.learn(value);
        }
    }

    /// Takes how far it is from what the other sources say, in its usual distance.
    pub fn relate(&mut self, time: Micros, distance: f64, stance: Stance) {
        let margins = [
            [knob("a6", 3.0), knob("b6", 2.0)],
            [knob("a7", 0.6), knob("b7", 1.0)],
            [knob("a8", 0.6), knob("b8", 1.0)],
        ];
        self.relation.take(
            distance,
            terms(time, stance, 1, DERIVED_WINDOWS, knob("rl", 1.0), margins),
        );
    }

    fn take_run(&mut self, time: Micros, value: f64, stance: Stance) {
        let (before, since, readings) = self.run;
        let change = (value - before).abs();
        self.run = if change == 0.0 && readings > 0 {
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
        let margin = Margin {
            drift: 0.0,
            wide: stance.leniency * knob("ar", 1.0),
            wary: stance.leniency * knob("br", 1.0),
            least: stance.leniency * LEAST_RUN,
        };
        let (norm, length) = (&self.runs[usize::from(!idle)], f64::from(readings));
        // A value that has never moved is not stuck, and one that has rested elsewhere may rest at a new low.
        let excess = norm.judge(length, margin).filter(|excess| {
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

fn terms(
    time: Micros,
    stance: Stance,
    statistics: usize,
    windows: usize,
    least: f64,
    margins: [[f64; 2]; 3],
) -> Terms {
    let Stance {
        leniency,
        learns,
        accepts,
    } = stance;
    let margins = margins.map(|[wide, wary]| Margin {
        drift: leniency * knob("c", 0.1),
        wide: leniency * wide,
        wary: leniency * wary,
        least: leniency.min(knob("lm", 9.0)) * least,
    });
    Terms {
        time,
        statistics,
        windows,
        margins,
        learns,
        accepts,
    }
}
