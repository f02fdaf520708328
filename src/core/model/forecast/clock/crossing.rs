//! Whether and when a curve gets to a threshold, from paths drawn through its intervals, or those of a store.

use std::sync::LazyLock;

use angd_math::random::Random;

use crate::config::{MAX_CURVE_STEPS, Threshold};
use crate::model::prediction::{Crossing, Point};
use crate::time::Micros;

pub const PATHS: usize = 200;
/// The standard deviation of the logarithm of a path's size.
const DOUBT: f64 = 0.25;
/// The share of the paths that get there before the earliest time, and after the latest.
const TAIL: f64 = 0.05;
/// A level counts as reached within this share of the way to it, since a signal may come to rest there.
const NEAR: f64 = 0.01;
/// The standard normal's 95th percentile, and its mean distance from zero.
pub const BOUND: f64 = 1.645;
pub const MEAN_DISTANCE: f64 = 0.798;

/// The same at every step, so that the answer moves only when the curve does. Each path has its mirror image.
static NOISE: LazyLock<Vec<[f32; PATHS]>> = LazyLock::new(|| {
    let mut random = Random::new(0);
    // An interval is itself in doubt, so some paths are wilder than others.
    let sizes = [(); PATHS / 2].map(|()| (DOUBT * random.normal() - DOUBT * DOUBT / 2.0).exp());
    let mut step = || {
        let half = sizes.map(|size| (size * random.normal()) as f32);
        std::array::from_fn(|path| half[path / 2] * [1.0, -1.0][path % 2])
    };
    (0..MAX_CURVE_STEPS).map(|_| step()).collect()
});

/// How many standard deviations above its median `level` is, if each half of a point's distribution is
/// half of a normal one. It is lopsided as far as its mean is off the middle of its interval.
fn height(point: Point, level: f64) -> Option<f64> {
    let [below, above] = point.widths()?;
    let both = (below + above) / BOUND;
    let low = ((both - (above - below) / (BOUND - MEAN_DISTANCE)) / 2.0).clamp(0.0, both);
    let distance = level - (point.value - below + BOUND * low);
    let spread = if distance < 0.0 { low } else { both - low };
    Some(distance / spread.max(f64::MIN_POSITIVE))
}

/// A threshold, and the side of it that the target is on.
#[derive(Clone, Copy)]
pub struct Level {
    /// Values are multiplied by this, so that the threshold is above them.
    pub sign: f64,
    /// The value at which it counts as reached, times `sign`.
    pub reached_at: f64,
}

impl Level {
    /// For a target that is at `now`; `None` if it is there already.
    pub fn ahead_of(threshold: Threshold, now: f64) -> Option<Self> {
        let (sign, level) = match threshold {
            Threshold::Above(level) => (1.0, level),
            Threshold::Below(level) => (-1.0, -level),
        };
        (sign * now < level).then_some(Self {
            sign,
            reached_at: level - NEAR * (level - sign * now),
        })
    }

    /// For each path, the index of the first of the `points` at which it is there. Each one's error has this
    /// `likeness` to the one before, and the level is taken to be `further` by some standard deviations.
    /// `None` if a point has no interval.
    pub fn first_leads(
        self,
        points: &[Point],
        likeness: f64,
        further: f64,
    ) -> Option<[Option<usize>; PATHS]> {
        let (mut paths, mut leads, mut keep) = ([0.0; PATHS], [usize::MAX; PATHS], 0.0f64);
        for (lead, (point, noise)) in points.iter().zip(&*NOISE).enumerate() {
            let mut point = point.map(|value| self.sign * value);
            point.bounds = point.bounds.map(|[a, b]| [a.min(b), a.max(b)]);
            let height = height(point, self.reached_at)? + further;
            let push = (1.0 - keep * keep).sqrt();
            for ((path, first), noise) in paths.iter_mut().zip(&mut leads).zip(noise) {
                *path = keep * *path + push * f64::from(*noise);
                *first = if *path >= height {
                    lead.min(*first)
                } else {
                    *first
                };
            }
            keep = likeness;
        }
        Some(leads.map(|lead| (lead < usize::MAX).then_some(lead)))
    }
}

/// What the paths come to. Their leads count from the step that ended at `end`.
pub fn summary(leads: [Option<usize>; PATHS], (end, step): (Micros, Micros)) -> Crossing {
    let mut reached = Vec::from_iter(leads.into_iter().flatten());
    reached.sort_unstable();
    let time = |rank: usize| {
        reached
            .get(rank)
            .map(|lead| end + step * (*lead as Micros + 1))
    };
    let tail = (TAIL * PATHS as f64) as usize;
    Crossing {
        probability: Some(reached.len() as f64 / PATHS as f64),
        time: time(reached.len() / 2).filter(|_| 2 * reached.len() >= PATHS),
        earliest: time(tail),
        latest: time(PATHS - 1 - tail),
    }
}
