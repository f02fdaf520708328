//! What the network is told. Nothing in it has a unit or an origin, so one network serves every device.

use super::days::{EarlierDay, OVER_A_DAY};
use super::profiles::{LEVEL, MEDIAN, PROFILES, SHIFTS, UNSHIFTED, USUAL, WEEKDAY};
use super::simple::Simple;
use super::skill::{Skill, WAYS};
use super::view::{DAYS, View, median, or};

pub const FEATURES: usize = 127;
/// The first features are the same for every lead.
pub const SHARED_FEATURES: usize = 85;

pub const EXTREMES: usize = 3;

/// The question for one lead.
#[derive(Clone)]
pub struct PriorInput {
    pub features: [f32; FEATURES],
    /// The simple forecasts, as distances from `centre` in units of `scale`.
    pub forecasts: [[f32; SHIFTS]; PROFILES],
    /// The same for the extremes: at this time in the last week and in the last three, and at any time lately.
    pub extremes: [[f32; EXTREMES]; 2],
    pub centre: f64,
    pub scale: f64,
}

/// A ratio of two sizes as a feature. One that is not known counts as 1.
fn ratio(size: f64, to: f64) -> f32 {
    (or(size / to, 1.0).clamp(1e-4, 1e4) as f32).ln() / 2.0
}

/// A distance as a feature: linear up to about `unit`, and then ever flatter.
fn distance(distance: f64, unit: f64) -> f32 {
    let far = or(distance / unit, 0.0).clamp(-1e3, 1e3) as f32;
    (1.0 + far.abs()).ln().copysign(far)
}

fn flag(holds: bool) -> f32 {
    f32::from(holds) - 0.5
}

/// The standard deviation of the first `count` values; NaN for fewer than two.
fn spread(values: impl Iterator<Item = f64>, count: usize) -> f64 {
    let mut values = values.take(count).filter(|value| !value.is_nan());
    let first = values.next().unwrap_or(f64::NAN);
    let [count, sum, squares] = values.fold([1.0, 0.0, 0.0], |[count, sum, squares], value| {
        [
            count + 1.0,
            sum + (value - first),
            squares + (value - first).powi(2),
        ]
    });
    ((squares - sum * sum / count).max(0.0) / (count - 1.0)).sqrt()
}

/// All that does not depend on the lead.
pub struct Outlook<'a> {
    pub simple: Simple<'a>,
    pub(super) features: Vec<f32>,
}

impl<'a> Outlook<'a> {
    pub fn new(view: View<'a>, skill: &Skill) -> Self {
        let mut outlook = Self {
            simple: Simple::new(view),
            features: Vec::with_capacity(FEATURES),
        };
        outlook.describe_habits(skill);
        outlook.describe_present();
        outlook
    }

    /// What kind of signal this is.
    fn describe_habits(&mut self, skill: &Skill) {
        let Simple {
            view,
            moves,
            errors,
            ..
        } = &self.simple;
        let x = &mut self.features;
        let (age, daily) = (view.values.len() as f64, errors[OVER_A_DAY]);
        x.extend([
            ratio(view.day.min(2880.0), 48.0),
            flag(view.weekday.is_some()),
            ratio((age / view.day).clamp(0.01, DAYS as f64), 4.0),
            ratio(age.min(200.0), 100.0),
        ]);
        for way in 0..WAYS {
            x.extend(skill.shares[way].map(|share| 4.0 * ratio(share.max(0.05), 1.0)));
            x.push(ratio(skill.errors[way], daily));
        }
        x.extend(skill.drift.map(|drift| ratio(drift, daily)));
        for (span, error) in errors.iter().enumerate() {
            let (plain, unusual) = (moves.plain[span], moves.unusual[span]);
            x.extend([
                2.0 * ratio(plain.overall, errors[span.max(1) - 1]),
                2.0 * ratio(unusual.overall, plain.overall),
                2.0 * ratio(moves.lately[span], *error),
            ]);
        }
        x.extend([0, 2, 4].map(|span| ratio(errors[span], daily)));
        for size in [moves.plain[0], moves.unusual[3]] {
            x.extend([size.latest, size.overall].map(|other| 2.0 * ratio(other, size.middling)));
        }
        x.extend(moves.skews.map(|skew| distance(skew, 1.0)));
        x.extend(
            [
                moves.evenness - 0.7,
                moves.resting,
                or(moves.repeating, 0.0),
            ]
            .map(|share| 2.0 * share as f32),
        );
        x.push(ratio(moves.unchanged as f64, 1.0));
    }

    /// Where it stands, beside its own past and beside its usual day.
    fn describe_present(&mut self) {
        let Simple {
            days,
            moves,
            errors,
            ..
        } = &self.simple;
        let x = &mut self.features;
        let rises = |span: usize| days.rises[1..].iter().map(move |rises| rises[span]);
        for (span, error) in errors.iter().enumerate() {
            let longer = days.levels.get(span + 1).unwrap_or(&days.week);
            x.push(distance(days.levels[span] - longer, *error));
            x.push(distance(median(rises(span)), errors[OVER_A_DAY]));
        }
        let [low, high] = moves.recent_range;
        x.extend([
            ratio(spread(rises(0), 10), errors[OVER_A_DAY]),
            distance(days.rises[1][OVER_A_DAY], errors[OVER_A_DAY]),
            2.0 * or((days.levels[0] - low) / (high - low) - 0.5, 0.0) as f32,
        ]);
    }

    /// `lead` is at least 1.
    pub fn question(&mut self, lead: usize) -> PriorInput {
        let forecasts = self.simple.forecasts(lead);
        let simple @ Simple {
            view,
            days,
            moves,
            earlier,
            ..
        } = &self.simple;
        let [low, high] = moves.recent_range;
        let shifted = |span: usize| {
            let rise = move |day: &EarlierDay| days.rises[day.before].get(span).copied();
            earlier
                .iter()
                .map(move |day| day.values[0] + rise(day).unwrap_or(0.0))
        };
        // The span that is about as long as the lead.
        let span = days
            .spans
            .partition_point(|span| *span < lead)
            .min(OVER_A_DAY);
        let centre = forecasts[MEDIAN][span];
        let middling = median(shifted(0).map(|value| (value - forecasts[MEDIAN][0]).abs()));
        let scale = simple.error(lead) + 0.3 * or(middling, 0.0);

        let in_days = lead as f64 / view.day;
        let like = || earlier.iter().filter(|day| day.is_like);
        let weekdays = || earlier.iter().filter(|day| day.back % 7 == 0);
        let extreme = |days: usize| {
            let range = shifted(UNSHIFTED).take(days).map(|value| [value; 2]);
            range
                .reduce(|[low, high], [value, _]| [low.min(value), high.max(value)])
                .unwrap_or([low, high])
        };
        let ranges = [extreme(7), extreme(21), [low, high]];
        let extremes = [0, 1].map(|side| ranges.map(|range| range[side]));
        let sizes = [
            simple.daily_error(),
            middling,
            spread(shifted(0), 12),
            spread(shifted(OVER_A_DAY), 5),
            spread(shifted(OVER_A_DAY), 28),
            spread(shifted(UNSHIFTED), 12),
            spread(earlier.iter().map(|day| day.values[2]), 18),
            spread(like().map(|day| day.values[0]), 10),
            spread(
                weekdays().map(|day| day.values[0] + days.rises[day.back][span]),
                7,
            ),
            median(
                weekdays()
                    .take(5)
                    .map(|day| (day.values[0] - forecasts[WEEKDAY][UNSHIFTED]).abs()),
            ),
            simple.at_lead(lead, |span| moves.lately[span]),
        ];
        let levels = [
            forecasts[LEVEL][0],
            forecasts[USUAL][0],
            forecasts[USUAL][UNSHIFTED],
        ];
        let when = [
            ratio(lead.min(2000) as f64, 8.0),
            ratio(in_days.clamp(1e-3, 8.0), 0.3),
            (in_days - in_days.round()).abs() as f32 * 4.0 - 1.0,
            flag(view.is_weekend(lead as f64)),
            flag(earlier.first().is_some_and(|day| day.is_like)),
            flag(earlier.is_empty()),
            ratio(like().count() as f64 + 0.3, 4.0),
            ratio(weekdays().count() as f64 + 0.3, 1.0),
        ];
        let own = (when.into_iter())
            .chain(sizes.map(|size| ratio(size, scale)))
            .chain(
                levels
                    .iter()
                    .chain(extremes.as_flattened())
                    .map(|level| distance(level - centre, scale)),
            )
            .chain(
                forecasts[..MEDIAN]
                    .iter()
                    .map(|row| distance(row[span] - centre, scale)),
            );
        let mut features = [0.0; FEATURES];
        let (shared, rest) = features.split_at_mut(SHARED_FEATURES);
        shared.copy_from_slice(&self.features);
        debug_assert_eq!(rest.len(), own.clone().count());
        own.enumerate()
            .for_each(|(feature, value)| rest[feature] = value);
        let per_scale = if scale > 0.0 { scale.recip() } else { 0.0 };
        let scaled = |value: f64| ((value - centre) * per_scale) as f32;
        let mut rows = [[0.0; SHIFTS]; PROFILES];
        let pairs = rows
            .as_flattened_mut()
            .iter_mut()
            .zip(forecasts.as_flattened());
        pairs.for_each(|(distance, value)| *distance = scaled(*value));
        PriorInput {
            features,
            forecasts: rows,
            extremes: extremes.map(|side| side.map(scaled)),
            centre,
            scale,
        }
    }
}
