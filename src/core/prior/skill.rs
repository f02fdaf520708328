//! How well each kind of profile has done lately, tried on the hourly means of the past.

use bincode::{Decode, Encode};

use super::view::{Sum, View, median, or};

/// The level, yesterday, a few days, many days, days of the same type, and the same weekday, alone
/// and with what the latest days have added to theirs.
pub const TRIED: usize = 7;
/// Each is shifted to match one of these hours before, or the mean of the day before, or not at all.
const LAGS: [usize; 2] = [1, 4];
pub const WAYS: usize = LAGS.len() + 2;

const HOURS: usize = 24;
/// The days of history that the profiles are made from.
const DAYS: usize = 35;
/// How many of the latest days are scored.
const SCORED: usize = 21;
/// The weight of each scored day, relative to the day after it.
const KEEP: f64 = 0.92;

/// It changes slowly, so one will do for some hours.
#[derive(Encode, Decode)]
pub struct Skill {
    /// Each profile's error over that of them all. A day counts the same whatever the size of its
    /// errors, so that a fault or a new unit does not decide it.
    pub shares: [[f64; TRIED]; WAYS],
    /// The best profile's error on the median day.
    pub errors: [f64; WAYS],
    /// How much the mean has moved from day to day, over one, two and four days.
    pub drift: [f64; 3],
}

/// A moving average that starts as a plain one.
#[derive(Clone, Copy)]
struct Average {
    mean: f64,
    count: f64,
}

impl Average {
    const NEW: Self = Self {
        mean: f64::NAN,
        count: 0.0,
    };

    /// Returns what it was before.
    fn learn(&mut self, value: f64, rate: f64) -> f64 {
        let (before, from) = (self.mean, or(self.mean, value));
        self.count += 1.0;
        self.mean = from + rate.max(1.0 / self.count) * (value - from);
        before
    }
}

/// What each profile says of one hour of the day.
#[derive(Clone, Copy)]
struct Hour {
    last: f64,
    few: Average,
    many: Average,
    by_type: [Average; 2],
    by_weekday: [Average; 7],
    added: f64,
}

impl Skill {
    pub fn of(view: &View) -> Self {
        let hours = (view.day.round() as usize).clamp(1, HOURS);
        let edge = |hour: usize| (hour as f64 * view.day / hours as f64).round() as usize;
        let edges: [usize; HOURS + 1] = std::array::from_fn(edge);
        let mut profiles = [Hour {
            last: f64::NAN,
            few: Average::NEW,
            many: Average::NEW,
            by_type: [Average::NEW; 2],
            by_weekday: [Average::NEW; 7],
            added: 0.0,
        }; HOURS];
        let (mut level, mut means) = (Average::NEW, [f64::NAN; DAYS]);
        let mut misses = Misses::default();
        let mut days = [[[f64::NAN; TRIED]; WAYS]; DAYS];
        let mut counts = [0.0; DAYS];
        for day in (0..DAYS)
            .rev()
            .filter(|day| view.back[*day] < view.values.len())
        {
            let (back, mut mean) = (view.back[day], Sum::default());
            for hour in (0..hours).rev() {
                let (from, to) = (back + edges[hour], back + edges[hour + 1]);
                let value = Sum::of(view.ago(from, to)).mean();
                if value.is_nan() {
                    misses.push([f64::NAN; TRIED]);
                    continue;
                }
                mean.add(value, 1.0);
                let own = &mut profiles[hour];
                let weekend = usize::from(view.is_weekend(-((from + to - 1) as f64) / 2.0));
                let last = std::mem::replace(&mut own.last, value);
                let (few, many) = (own.few.learn(value, 0.4), own.many.learn(value, 0.1));
                let like = or(own.by_type[weekend].learn(value, 0.2), many);
                let weekday = own.by_weekday[day % 7].learn(value, 0.3);
                let said = [
                    level.mean,
                    last,
                    few,
                    many,
                    like,
                    or(weekday, like),
                    or(weekday + own.added, like),
                ];
                own.added += 0.45 * (or(value - weekday, 0.0) - own.added);
                if day <= SCORED {
                    misses.push(std::array::from_fn(|k| value - said[k]));
                }
            }
            means[day] = mean.mean();
            if mean.weight > 0.0 {
                level.learn(means[day], 0.25);
            }
            (days[day], counts[day]) = misses.end_day();
        }
        Self::summarise(&days, &counts, &means)
    }

    fn summarise(days: &[[[f64; TRIED]; WAYS]], counts: &[f64], means: &[f64]) -> Self {
        let mut shares = [[Sum::default(); TRIED]; WAYS];
        let mut recency = 1.0;
        for (day, count) in days.iter().zip(counts).take(SCORED) {
            for (shares, squares) in shares.iter_mut().zip(day) {
                let all = squares.iter().sum::<f64>() / TRIED as f64;
                for (share, square) in shares.iter_mut().zip(squares) {
                    share.add(square / all, recency * count);
                }
            }
            recency *= KEEP;
        }
        let shares = shares.map(|shares| shares.map(|share| share.mean().sqrt()));
        let error = |way: usize| {
            let best = (0..TRIED).min_by(|a, b| shares[way][*a].total_cmp(&shares[way][*b]));
            median(days.iter().map(|day| day[way][best.unwrap_or(0)])).sqrt()
        };
        Self {
            errors: std::array::from_fn(error),
            drift: [1, 2, 4].map(|lag| {
                let runs = [&means[..DAYS - lag], &means[lag..]];
                Sum::over(runs, |[a, b]| (a - b).abs()).mean()
            }),
            shares,
        }
    }
}

/// The profiles' misses, hour by hour, and the sums over a day.
struct Misses {
    /// A ring, since to shift an array up with musl's `memmove` doubles the time of a forecast.
    latest: [[f64; TRIED]; LAGS[1]],
    oldest: usize,
    yesterday: [f64; TRIED],
    today: ([f64; TRIED], f64),
    squares: [([f64; TRIED], f64); WAYS],
}

impl Default for Misses {
    fn default() -> Self {
        Self {
            latest: [[f64::NAN; TRIED]; LAGS[1]],
            oldest: 0,
            yesterday: [f64::NAN; TRIED],
            today: Default::default(),
            squares: Default::default(),
        }
    }
}

/// Adds the terms, and counts them, if they are known. Either all are or yesterday's is not.
fn add((sums, count): &mut ([f64; TRIED], f64), terms: [f64; TRIED]) {
    if !(terms[0] + terms[1]).is_nan() {
        sums.iter_mut()
            .zip(terms)
            .for_each(|(sum, term)| *sum += term);
        *count += 1.0;
    }
}

impl Misses {
    fn push(&mut self, misses: [f64; TRIED]) {
        let back = |lag: usize| &self.latest[(self.oldest + LAGS[1] - lag) % LAGS[1]];
        let shifts = [back(LAGS[0]), back(LAGS[1]), &self.yesterday, &[0.0; TRIED]];
        for (squares, shift) in self.squares.iter_mut().zip(shifts) {
            add(
                squares,
                std::array::from_fn(|k| (misses[k] - shift[k]).powi(2)),
            );
        }
        add(&mut self.today, misses);
        self.latest[self.oldest] = misses;
        self.oldest = (self.oldest + 1) % LAGS[1];
    }

    /// The day's mean squares, and how many hours it had.
    fn end_day(&mut self) -> ([[f64; TRIED]; WAYS], f64) {
        let mean = |(sums, count): ([f64; TRIED], f64)| sums.map(|sum| sum / count);
        let today = std::mem::take(&mut self.today);
        self.yesterday = mean(today);
        (std::mem::take(&mut self.squares).map(mean), today.1)
    }
}
