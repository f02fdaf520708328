//! One signal, watched reading by reading and over ever longer windows.
//!
//! What is abnormal in a short window does not go into the longer ones. So they do not hold an alarm up
//! when a brief fault is over.

use super::habits::Scope;
use super::norm::{Excess, Margin, Norm};
use crate::time::{DAY, Micros};

/// The shortest window has four parts of this many readings, and each window is a part of the next.
const FIRST_PART: u32 = 3;
const PARTS: usize = 4;
/// Over a longer time than this, a change is the season's.
const LONGEST: Micros = 5 * DAY / 2;
/// A norm's first blocks have at least this many readings.
pub const FIRST_BLOCK: u32 = 32;
/// A statistic other than the mean must be abnormal for more than 2 parts in a row.
const STREAK: u8 = 2;
/// A mean or a ceiling that has moved by less than this share of the readings' usual range does not matter.
const LEAST_MEAN: f64 = 0.025;
/// The least margin of the activity is this share of the root of a value's.
const LEAST_ACTIVITY: f64 = 0.35;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Statistic {
    Mean,
    Floor,
    Ceiling,
    /// The root of the mean change from reading to reading.
    Activity,
}
crate::mirror_choice!(Statistic { 0 => Mean, 1 => Floor, 2 => Ceiling, 3 => Activity });

const STATISTICS: [Statistic; 4] = [
    Statistic::Mean,
    Statistic::Floor,
    Statistic::Ceiling,
    Statistic::Activity,
];

/// Something abnormal in a window.
#[derive(Clone, Copy, Debug)]
pub struct Sign {
    pub statistic: Statistic,
    pub excess: Excess,
    pub value: f64,
    /// The lowest that is normal, the middle, and the highest.
    pub normal: [f64; 3],
    /// The window's readings, and the time of its first.
    pub readings: u32,
    pub since: Micros,
}

crate::mirror!(Sign {
    statistic,
    excess,
    value,
    normal,
    readings,
    since
});

impl Sign {
    /// Whether it is a jump in the level.
    pub fn is_sudden(&self) -> bool {
        self.statistic == Statistic::Mean && self.readings <= FIRST_PART * PARTS as u32
    }
}

/// How one reading is to be taken.
#[derive(Clone, Copy)]
pub struct JudgingRules {
    pub time: Micros,
    /// How many of the statistics are watched, and over how many windows.
    pub statistics: usize,
    pub windows: usize,
    /// For a reading, for the mean of the shortest window, and for all else.
    pub margins: [Margin; 3],
    pub learns: bool,
    /// Whether all is taken as normal, whatever is found.
    pub accepts: bool,
    pub scope: Scope,
}

impl JudgingRules {
    fn counts(&self, excess: &Excess) -> bool {
        excess.size > 1.0 && (excess.is_high || self.scope != Scope::Rises)
    }
}

/// The time of its first reading, and the statistics before any root is taken.
type WindowPart = (Micros, [f64; 4]);

fn join(parts: &[WindowPart]) -> WindowPart {
    let sums = parts[1..]
        .iter()
        .fold(parts[0].1, |[mean, floor, ceiling, change], (_, part)| {
            [
                mean + part[0],
                floor.min(part[1]),
                ceiling.max(part[2]),
                change + part[3],
            ]
        });
    let count = parts.len() as f64;
    (
        parts[0].0,
        [sums[0] / count, sums[1], sums[2], sums[3] / count],
    )
}

#[derive(Clone, Debug, Default)]
struct TimeScale {
    /// The latest, oldest first; and how many of them have not gone into the next time scale.
    parts: Vec<WindowPart>,
    fresh: u8,
    norms: Vec<Norm>,
    /// For how many parts in a row each statistic has been abnormal.
    streaks: [u8; 4],
    sign: Option<Sign>,
}
crate::mirror!(TimeScale {
    parts,
    fresh,
    norms,
    streaks,
    sign
});

#[derive(Clone, Debug, Default)]
pub struct MultiScaleDetector {
    pub readings: Norm,
    sign: Option<Sign>,
    /// The latest normal value, and the readings of the first part so far.
    latest: Option<f64>,
    part: Vec<WindowPart>,
    rungs: Vec<TimeScale>,
}
crate::mirror!(MultiScaleDetector {
    readings,
    sign,
    latest,
    part,
    rungs
});

impl MultiScaleDetector {
    pub fn full_bytes(statistics: usize, windows: usize) -> usize {
        (1 + statistics * windows) * Norm::FULL_BYTES
            + windows * (size_of::<TimeScale>() + PARTS * size_of::<WindowPart>())
    }

    pub fn norms(&mut self) -> impl Iterator<Item = &mut Norm> {
        let rungs = self
            .rungs
            .iter_mut()
            .flat_map(|time_scale| &mut time_scale.norms);
        rungs.chain([&mut self.readings])
    }

    /// Starts every window again.
    pub fn interrupt(&mut self) {
        self.latest = None;
        self.part.clear();
        for time_scale in &mut self.rungs {
            time_scale.parts.clear();
            (time_scale.fresh, time_scale.streaks, time_scale.sign) = Default::default();
        }
    }

    /// What is abnormal over the shortest window in which anything is.
    pub fn sign(&self) -> Option<Sign> {
        self.sign
            .or_else(|| self.rungs.iter().find_map(|time_scale| time_scale.sign))
    }

    pub fn take(&mut self, value: f64, terms: JudgingRules) {
        let excess = self.readings.judge(value, terms.margins[0]);
        self.sign = excess
            .filter(|excess| terms.counts(excess))
            .map(|excess| Sign {
                statistic: Statistic::Mean,
                excess,
                value,
                normal: self.readings.records(),
                readings: 1,
                since: terms.time,
            });
        if self.sign.is_some() && !terms.accepts {
            return;
        }
        learn(&mut self.readings, value, FIRST_BLOCK, terms);
        let change = (value - self.latest.replace(value).unwrap_or(value)).abs();
        self.part.push((terms.time, [value, value, value, change]));
        if self.part.len() < FIRST_PART as usize {
            return;
        }
        let (mut part, mut readings) = (Some(join(&self.part)), FIRST_PART);
        self.part.clear();
        for index in 0..terms.windows {
            let Some(own) = part else { break };
            if index == self.rungs.len() {
                self.rungs.push(TimeScale::default());
            }
            part = self.rungs[index].take(own, readings, self.readings.usual_range(), terms);
            readings *= PARTS as u32;
        }
    }
}

fn learn(norm: &mut Norm, value: f64, shortest: u32, terms: JudgingRules) {
    if terms.learns || terms.accepts {
        norm.learn(terms.time, value, shortest);
    }
    if terms.accepts {
        norm.accept();
    }
}

impl TimeScale {
    /// Takes a part that covers `readings` readings. Returns a part for the next time scale, when there is one.
    fn take(
        &mut self,
        part: WindowPart,
        readings: u32,
        usual_range: f64,
        terms: JudgingRules,
    ) -> Option<WindowPart> {
        self.parts
            .drain(..self.parts.len().saturating_sub(PARTS - 1));
        self.parts.push(part);
        self.fresh = self.fresh.saturating_add(1);
        let (since, window) = Some(join(&self.parts)).filter(|_| self.parts.len() == PARTS)?;
        if terms.time - since > LONGEST && readings > FIRST_PART {
            self.sign = None;
            return None;
        }
        self.norms.resize_with(terms.statistics, Norm::default);
        let values =
            |[mean, floor, ceiling, change]: [f64; 4]| [mean, floor, ceiling, change.sqrt()];
        let mut sign = None;
        for (index, (norm, statistic)) in self.norms.iter().zip(STATISTICS).enumerate() {
            let (value, normal) = (values(window)[index], norm.records());
            let mut margin = terms.margins[if index == 0 && readings == FIRST_PART {
                1
            } else {
                2
            }];
            if matches!(statistic, Statistic::Mean | Statistic::Ceiling) {
                margin.least = margin.least.max(LEAST_MEAN * usual_range);
            }
            if statistic == Statistic::Activity {
                margin.least = margin.least.sqrt() * LEAST_ACTIVITY;
            }
            let counts = |excess: &Excess| match statistic {
                Statistic::Floor => excess.is_high,
                Statistic::Ceiling => !excess.is_high,
                // It is over once the latest part is back near the middle.
                _ => (values(part.1)[index] - normal[1]) / (value - normal[1]) > 0.25,
            };
            let excess = norm.judge(value, margin).filter(|excess| {
                terms.counts(excess) && terms.scope != Scope::Readings && counts(excess)
            });
            // A rare load can miss one window by chance, and a busy hour can fill one.
            self.streaks[index] = excess.map_or(0, |_| self.streaks[index].saturating_add(1));
            let excess = excess.filter(|_| index == 0 || self.streaks[index] > STREAK);
            let readings = readings * PARTS as u32;
            let own = excess.map(|excess| Sign {
                statistic,
                excess,
                value,
                normal,
                readings,
                since,
            });
            sign = own
                .into_iter()
                .chain(sign)
                .max_by(|a: &Sign, b| a.excess.size.total_cmp(&b.excess.size));
        }
        self.sign = sign;
        if sign.is_some() && !terms.accepts {
            self.fresh = 0;
            return None;
        }
        let shortest = FIRST_BLOCK.div_ceil(readings).max(PARTS as u32);
        for (norm, value) in self.norms.iter_mut().zip(values(window)) {
            learn(norm, value, shortest, terms);
        }
        (usize::from(self.fresh) >= PARTS).then(|| {
            self.fresh = 0;
            (since, window)
        })
    }
}
