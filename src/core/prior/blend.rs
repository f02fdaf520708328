//! From the network's outputs to a forecast. The network never names a value: it shares out its trust
//! among the profiles and among the shifts, so it is as precise as the best of them on a smooth signal.
//! A bound is likewise a blend, of a width that the network names and the extremes of the past.

use angd_math::softmax;

use super::features::{EXTREMES, PriorInput};
use super::profiles::{PROFILES, SHIFTS};

/// The logits of the profiles and of the shifts, a correction, and then each side's outputs.
pub const OUTPUTS: usize = SIDES + 2 * CHOICES;
const CORRECTION: usize = PROFILES + SHIFTS;
const SIDES: usize = CORRECTION + 1;
/// A side has the logarithm of a width, and the logit of each extreme beside that width.
const CHOICES: usize = 1 + EXTREMES;

/// A width is within this power of e of the question's scale.
const WIDEST: f64 = 9.0;
/// A correction of 1 is this share of the two named widths.
const NUDGE: f64 = 1.0 / 16.0;

/// Values, each with its share.
struct Mix<const N: usize> {
    shares: [f64; N],
    values: [f64; N],
}

impl<const N: usize> Mix<N> {
    fn mean(&self) -> f64 {
        self.shares
            .iter()
            .zip(self.values)
            .map(|(share, value)| share * value)
            .sum()
    }

    /// From a loss's slope in the mean to its slopes in the logits.
    fn slopes(&self, slope: f64) -> [f64; N] {
        let mean = self.mean();
        std::array::from_fn(|k| slope * self.shares[k] * (self.values[k] - mean))
    }
}

fn shares<const N: usize>(logit: impl Fn(usize) -> f64) -> [f64; N] {
    let mut shares = std::array::from_fn(logit);
    softmax(&mut shares);
    shares
}

/// All in units of the question's scale.
pub struct Blend {
    profiles: Mix<PROFILES>,
    shifts: Mix<SHIFTS>,
    sides: [Mix<CHOICES>; 2],
    /// What a correction of 1 comes to.
    nudge: f64,
    /// The mean, as a distance from the question's centre.
    pub mean: f64,
}

impl Blend {
    pub fn new(question: &PriorInput, outputs: &[f64]) -> Self {
        let mut profiles = Mix {
            shares: shares(|k| outputs[k]),
            values: [0.0; PROFILES],
        };
        let mut shifts = Mix {
            shares: shares(|k| outputs[PROFILES + k]),
            values: [0.0; SHIFTS],
        };
        for (profile, row) in question.forecasts.iter().enumerate() {
            for (shift, value) in row.iter().enumerate() {
                profiles.values[profile] += shifts.shares[shift] * f64::from(*value);
                shifts.values[shift] += profiles.shares[profile] * f64::from(*value);
            }
        }
        let own = [0, 1].map(|side| &outputs[SIDES + side * CHOICES..]);
        let named = own.map(|outputs| outputs[0].clamp(-WIDEST, WIDEST).exp());
        let nudge = NUDGE * (named[0] + named[1]);
        let mean = profiles.mean() + nudge * outputs[CORRECTION];
        let side = |side: usize, outward: f64| Mix {
            // The extremes start with little.
            shares: shares(|k| if k == 0 { 3.0 } else { own[side][k] }),
            values: std::array::from_fn(|k| match k {
                0 => named[side],
                _ => (outward * (f64::from(question.extremes[side][k - 1]) - mean)).max(0.0),
            }),
        };
        Self {
            sides: [side(0, -1.0), side(1, 1.0)],
            profiles,
            shifts,
            nudge,
            mean,
        }
    }

    /// The mean, with no simple forecast counted as further than `REACH` from the middle of them. No share
    /// is ever quite zero, so a glitch on an earlier day would otherwise leave its echo.
    pub(super) fn steady_mean(&self, question: &PriorInput) -> f64 {
        const REACH: f64 = 8.0;
        const NEGLIGIBLE: f64 = 0.01;
        let rows = || question.forecasts.iter().zip(self.profiles.shares);
        let pull = |about: f64| -> f64 {
            let row = |values: &[f32; SHIFTS]| {
                let values = values.map(|value| (f64::from(value) - about).clamp(-REACH, REACH));
                Mix {
                    shares: self.shifts.shares,
                    values,
                }
                .mean()
            };
            rows().map(|(values, share)| share * row(values)).sum()
        };
        let plain = self.profiles.mean();
        if pull(plain).abs() < NEGLIGIBLE {
            return self.mean;
        }
        let pairs = |(values, share): (&[f32; SHIFTS], f64)| {
            (*values)
                .into_iter()
                .zip(self.shifts.shares.map(|shift| share * shift))
        };
        let (mut all, mut below): (Vec<(f32, f64)>, f64) = (rows().flat_map(pairs).collect(), 0.0);
        all.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let middle = all.iter().find(|(_, share)| {
            below += share;
            below >= 0.5
        });
        let middle = middle.map_or(plain, |(value, _)| f64::from(*value));
        self.mean - plain + middle + pull(middle)
    }

    /// How far the 90% interval reaches below and above the mean.
    pub fn widths(&self) -> [f64; 2] {
        self.sides.each_ref().map(Mix::mean)
    }

    /// Turns the slopes of a loss in the mean and in each width into its slopes in the outputs.
    /// Where the mean and the widths depend on each other, each takes the other as given.
    pub fn slopes(&self, mean: f64, widths: [f64; 2], slopes: &mut [f64]) {
        slopes[..PROFILES].copy_from_slice(&self.profiles.slopes(mean));
        slopes[PROFILES..CORRECTION].copy_from_slice(&self.shifts.slopes(mean));
        slopes[CORRECTION] = mean * self.nudge;
        let (sides, _) = slopes[SIDES..].as_chunks_mut::<CHOICES>();
        for ((slopes, side), slope) in sides.iter_mut().zip(&self.sides).zip(widths) {
            *slopes = side.slopes(slope);
            slopes[0] = slope * side.shares[0] * side.values[0];
        }
    }
}
