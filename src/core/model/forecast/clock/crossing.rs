//! Whether and when a curve gets to a threshold, from paths drawn through its intervals.

use std::sync::LazyLock;

use angd_math::random::Random;

use crate::config::{MAX_CURVE_STEPS, Threshold};
use crate::model::prediction::{Crossing, Point};
use crate::time::Micros;

const PATHS: usize = 200;
const DOUBT: f64 = 0.25;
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

/// `points` are a step apart, and follow the step that ended at `end` with the value `now`. Each one's
/// error has this `likeness` to the one before.
pub fn crossing(
    threshold: Threshold,
    (end, step): (Micros, Micros),
    now: f64,
    points: &[Point],
    likeness: f64,
) -> Crossing {
    let (sign, level) = match threshold {
        Threshold::Above(level) => (1.0, level),
        Threshold::Below(level) => (-1.0, -level),
    };
    if sign * now >= level {
        return Crossing {
            probability: Some(1.0),
            time: Some(end),
        };
    }
    let level = level - NEAR * (level - sign * now);
    let (mut paths, mut leads, mut keep) = ([0.0; PATHS], [usize::MAX; PATHS], 0.0f64);
    for (lead, (point, noise)) in points.iter().zip(&*NOISE).enumerate() {
        let mut point = point.map(|value| sign * value);
        point.bounds = point.bounds.map(|[a, b]| [a.min(b), a.max(b)]);
        let Some(height) = height(point, level) else {
            return Crossing::default();
        };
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
    leads.sort_unstable();
    let reached = leads.partition_point(|lead| *lead < usize::MAX);
    Crossing {
        probability: Some(reached as f64 / PATHS as f64),
        time: (2 * reached >= PATHS).then(|| end + step * (leads[reached / 2] as Micros + 1)),
    }
}
