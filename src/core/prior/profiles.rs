//! Simple forecasts, for the network to blend. Each is a *profile*, which is a mean over earlier days
//! at the time predicted, with a *shift*, which carries on how the present differs from those days.

use super::days::{Days, EarlierDay, OVER_A_DAY, SPANS};
use super::kernels::{KERNELS, Kernels};
use super::view::{Sum, median, medians, or};

/// The level alone, each of the `KERNELS`, the latest days with the week's pattern taken out, the
/// median of the same weekday, and the median of a week.
pub const PROFILES: usize = KERNELS + 4;
/// Over each span; none; along the trends of the first spans; and in proportion, over some spans.
pub const SHIFTS: usize = SPANS + 1 + TRENDS + PROPORTIONS.len();
const TRENDS: usize = 3;
const PROPORTIONS: [usize; 2] = [1, OVER_A_DAY];

/// The profiles and the shifts that the features single out.
pub const LEVEL: usize = 0;
pub const USUAL: usize = 3;
const LIKE: usize = 5;
pub const WEEKLY: usize = 7;
const ADJUSTED: usize = PROFILES - 3;
pub const WEEKDAY: usize = PROFILES - 2;
pub const MEDIAN: usize = PROFILES - 1;
pub const UNSHIFTED: usize = SPANS;

/// A profile's shift over each span, and then its own value.
type Profile = [f64; SPANS + 1];

impl Days<'_> {
    /// Unlike a mean, it takes no notice of a holiday, a jump or a fault.
    fn median(&self, days: impl Iterator<Item = (f64, usize)> + Clone) -> Profile {
        let value = median(days.clone().map(|(value, _)| value));
        let mut profile = [value; SPANS + 1];
        let shifted = days.map(|(value, before)| self.rises[before].map(|rise| value + rise));
        for (shift, shifted) in profile.iter_mut().zip(medians(shifted)) {
            *shift = or(shifted - value, 0.0);
        }
        profile
    }

    /// The `weekday`'s profile, moved by how the latest days differed from their own weekdays.
    fn adjusted(&self, days: &[EarlierDay], weekday: Profile) -> Profile {
        const KEEP: f64 = 0.55;
        let own = |day: &EarlierDay| -> Profile {
            let rises = &self.rises[day.before];
            std::array::from_fn(|span| *rises.get(span).unwrap_or(&day.values[0]))
        };
        let (mut moved, mut recency) = ([Sum::default(); SPANS + 1], 1.0);
        for (index, day) in days.iter().enumerate().take(4) {
            let mut usual = [Sum::default(); SPANS + 1];
            let others = days[index + 1..]
                .iter()
                .take(28)
                .filter(|other| (other.back - day.back) % 7 == 0);
            for other in others {
                usual
                    .iter_mut()
                    .zip(own(other))
                    .for_each(|(sum, value)| sum.add(value, 1.0));
            }
            for ((moved, value), usual) in moved.iter_mut().zip(own(day)).zip(usual) {
                moved.add(value - usual.mean(), recency);
            }
            recency *= KEEP;
        }
        std::array::from_fn(|span| weekday[span] + or(moved[span].mean(), 0.0))
    }

    /// Every profile with every shift. The signal has never been below `floor`.
    pub fn forecasts(
        &self,
        days: &[EarlierDay],
        kernels: &mut Kernels,
        lead: usize,
        floor: f64,
    ) -> [[f64; SHIFTS]; PROFILES] {
        let mut level = [self.week; SPANS + 1];
        for (shift, now) in level.iter_mut().zip(self.levels) {
            *shift = now - self.week;
        }
        let mut profiles = [level; PROFILES];
        if !days.is_empty() {
            kernels.fit(self, days);
            for (kernel, mean) in kernels.means(days).into_iter().enumerate() {
                let profile = &mut profiles[LEVEL + 1 + kernel];
                profile[..SPANS].copy_from_slice(&kernels.shifts[kernel]);
                profile[UNSHIFTED] = mean;
            }
            let weekdays = days.iter().filter(|day| day.back % 7 == 0);
            profiles[WEEKDAY] = match weekdays.clone().next() {
                Some(_) => self.median(weekdays.take(5).map(|day| (day.values[0], day.back))),
                None => profiles[LIKE],
            };
            profiles[ADJUSTED] = self.adjusted(days, profiles[WEEKLY]);
            profiles[MEDIAN] = self.median(days.iter().map(|day| (day.values[0], day.before)));
        }
        // The means stand at the middles of their spans, and no trend goes on for long.
        let slopes: [f64; TRENDS] = std::array::from_fn(|span| {
            let (short, long) = (self.spans[span] as f64, self.spans[span + 1] as f64);
            (2.0 * (lead as f64).min(3.0 * long) + short - 1.0) / (long - short)
        });
        let mut forecasts = [[0.0; SHIFTS]; PROFILES];
        for (row, profile) in forecasts.iter_mut().zip(&profiles) {
            let (plain, rest) = row.split_at_mut(SPANS);
            plain.copy_from_slice(&profile[..SPANS]);
            for (span, slope) in slopes.iter().enumerate() {
                rest[1 + span] = profile[span] + slope * (profile[span] - profile[span + 1]);
            }
            for (shift, span) in rest[1 + TRENDS..].iter_mut().zip(PROPORTIONS) {
                let then = self.levels[span] - profile[span] - floor;
                let height = profile[UNSHIFTED] - floor;
                *shift = height
                    * or(profile[span] / (then.max(0.0) + 0.1 * height), 0.0).clamp(-1.0, 2.0);
            }
            row.iter_mut()
                .for_each(|shift| *shift += profile[UNSHIFTED]);
        }
        forecasts
    }
}
