//! The inputs' past before one label, as means over ever longer bins. Any response is a sum of those.

use super::tuning::*;
use crate::config::Response;
use crate::signal::Timeline;
use crate::time::Micros;

/// The ages at which the bins end. The first bin is the label's own moment.
pub struct BinGrid {
    pub edges: Vec<Micros>,
    pub unit: Micros,
}

/// What each bin counts for, from a first one on.
pub struct Kernel {
    first: usize,
    weights: Vec<f32>,
}

impl BinGrid {
    pub fn new(unit: Micros) -> Self {
        let next = |edge: &Micros| Some(edge + (edge / BIN_AGE_DIVISOR).max(1));
        let edges = std::iter::successors(Some(0), next)
            .map(|edge: Micros| edge.saturating_mul(unit))
            .take_while(|edge| *edge <= MAX_BIN_AGE);
        Self {
            edges: edges.take(MAX_BINS).collect(),
            unit,
        }
    }

    pub fn reach(&self) -> Micros {
        self.edges[self.edges.len() - 1]
    }

    pub fn kernel(&self, Response { dead_time, lag }: Response) -> Kernel {
        if dead_time + lag == 0 || self.edges.len() < 2 {
            return Kernel {
                first: 0,
                weights: vec![1.0],
            };
        }
        // Without a lag it is a bin of its own, around the reading that held at that age.
        let dead_time = dead_time.min(self.reach() - self.unit / 2);
        let width = (dead_time / BIN_AGE_DIVISOR).max(self.unit) as f64;
        let within = |age: Micros| match lag {
            0 => (((age - dead_time + self.unit / 2) as f64) / width + 0.5).clamp(0.0, 1.0),
            _ => 1.0 - (-((age - dead_time).max(0) as f64) / lag as f64).exp(),
        };
        let shares: Vec<f64> = self.edges.iter().map(|edge| within(*edge)).collect();
        let first = shares
            .partition_point(|share| *share <= 0.0)
            .clamp(1, shares.len() - 1);
        let last = shares
            .partition_point(|share| *share < KERNEL_SHARE)
            .clamp(first, shares.len() - 1);
        let total = shares[last] - shares[first - 1];
        let weights = (first..=last).map(|bin| ((shares[bin] - shares[bin - 1]) / total) as f32);
        Kernel {
            first,
            weights: weights.collect(),
        }
    }
}

/// One input's bins, as offsets from an origin. That is NaN if the input had no value at all.
#[derive(Clone, Debug)]
pub struct Bins {
    origin: f64,
    offsets: Vec<f32>,
}
crate::mirror!(Bins { origin, offsets });

impl Bins {
    pub const NONE: Self = Self {
        origin: f64::NAN,
        offsets: Vec::new(),
    };

    /// A bin without a value has that of the next younger one.
    pub fn new(timeline: &Timeline, time: Micros, grid: &BinGrid) -> Self {
        let edges = &grid.edges;
        let (mut sums, mut bin) = (vec![[0.0; 2]; edges.len()], edges.len() - 1);
        timeline.each_span([time - grid.reach(), time], |[from, to], value| {
            let (mut older, younger) = (time - from, time - to);
            while older > younger {
                while edges[bin - 1] >= older {
                    bin -= 1;
                }
                let held = older - younger.max(edges[bin - 1]);
                sums[bin][0] += held as f64 * value;
                sums[bin][1] += held as f64;
                older -= held;
            }
        });
        sums[0] = timeline
            .recall(time)
            .map_or([0.0; 2], |entry| [entry.value, 1.0]);
        let means = sums
            .iter()
            .map(|[sum, held]| (*held > 0.0).then(|| sum / held));
        let Some(origin) = means.clone().flatten().next() else {
            return Self::NONE;
        };
        let offsets = means.scan(0.0, |last, mean| {
            *last = mean.map_or(*last, |mean| (mean - origin) as f32);
            Some(*last)
        });
        Self {
            origin,
            offsets: offsets.collect(),
        }
    }

    pub fn value(&self, kernel: &Kernel) -> f64 {
        let offsets = self.offsets.iter().skip(kernel.first);
        let weighted = offsets
            .zip(&kernel.weights)
            .map(|(offset, weight)| offset * weight);
        self.origin + f64::from(weighted.sum::<f32>())
    }
}

#[cfg(test)]
mod tests {
    use super::super::filter::LagFilter;
    use super::*;
    use crate::time::MINUTE;

    #[test]
    fn bins_and_the_filter_both_trail_a_ramp_by_the_dead_time_and_the_lag() {
        let (mut timeline, now, grid) = (Timeline::default(), 5000 * MINUTE, BinGrid::new(MINUTE));
        (0..=5000).for_each(|minute| timeline.note(minute * MINUTE, minute as f64));
        let bins = Bins::new(&timeline, now, &grid);
        for (dead_time, lag) in [(0, 0), (7, 0), (90, 0), (0, 12), (45, 30)] {
            // Each reading holds for the minute after it.
            let right = 5000.0 - (dead_time + lag) as f64 - if lag > 0 { 0.5 } else { 0.0 };
            let response = Response {
                dead_time: dead_time * MINUTE,
                lag: lag * MINUTE,
            };
            let binned = bins.value(&grid.kernel(response));
            assert!((binned - right).abs() < 0.5, "{response:?}");
            let mut filter = LagFilter::default();
            for ago in (0..100).rev().filter(|_| lag > 0) {
                let time = now - response.dead_time - ago * MINUTE;
                let value = filter.value(&timeline, time, response.lag).unwrap();
                assert!((value - right + ago as f64).abs() < 0.1, "{response:?}");
            }
        }
    }
}
