//! A signal's past as the prior sees it: one value for each step, and where its days begin.

/// How many days back it looks.
pub const DAYS: usize = 49;

/// Where a step is a day or longer, the prior's "day" is the next longer cycle: a week, or a year.
#[derive(Clone, Copy)]
pub struct View<'a> {
    /// Oldest first, with NaN for a gap. The last is the present, and is known.
    pub values: &'a [f64],
    /// Steps in a day.
    pub day: f64,
    /// How many steps ago it was this time of day, 0 to `DAYS` days back.
    pub back: [usize; DAYS + 1],
    /// Days since Monday began; `None` if its days are not those of the calendar.
    pub weekday: Option<f64>,
}

impl<'a> View<'a> {
    /// With days that are all of one length.
    pub fn new(values: &'a [f64], day: f64, weekday: Option<f64>) -> Self {
        Self {
            values,
            day,
            back: std::array::from_fn(|days| (days as f64 * day).round() as usize),
            weekday,
        }
    }

    /// The values from `from` steps ago to just short of `to` steps ago, as far as it has them.
    #[inline]
    pub(super) fn ago(&self, from: usize, to: usize) -> &'a [f64] {
        let len = self.values.len();
        &self.values[len.saturating_sub(to.max(from))..len.saturating_sub(from)]
    }

    /// NaN if it is not known.
    #[inline]
    pub fn at(&self, ago: usize) -> f64 {
        self.ago(ago, ago + 1).first().copied().unwrap_or(f64::NAN)
    }

    /// The day of the week at the moment that is `steps` from now. Monday is 0.
    #[inline]
    pub(super) fn weekday_at(&self, steps: f64) -> Option<usize> {
        self.weekday
            .map(|now| (now + steps / self.day + 7000.0) as usize % 7)
    }

    /// Whether that moment lies in a Saturday or a Sunday.
    #[inline]
    pub(super) fn is_weekend(&self, steps: f64) -> bool {
        self.weekday_at(steps) >= Some(5)
    }
}

/// A sum that leaves out what is not known.
#[derive(Clone, Copy, Default)]
pub(super) struct Sum {
    pub total: f64,
    pub weight: f64,
}

impl Sum {
    #[inline(always)]
    pub fn of(values: &[f64]) -> Self {
        /// Up to 12 values are added faster one by one than in vectors.
        const FEW: usize = 12;
        if values.len() > FEW {
            return Self::over([values], |[value]| value);
        }
        let total: f64 = values.iter().sum();
        if !total.is_nan() {
            return Self {
                total,
                weight: values.len() as f64,
            };
        }
        let mut sum = Self::default();
        values.iter().for_each(|value| sum.add(*value, 1.0));
        sum
    }

    /// Of a term in the values of several runs, which are aligned at their ends.
    #[inline(always)]
    pub fn over<const N: usize>(runs: [&[f64]; N], term: impl Fn([f64; N]) -> f64) -> Self {
        /// Sums that do not wait for each other, and that the compiler puts in vectors.
        const LANES: usize = 4;
        let len = runs.iter().fold(usize::MAX, |len, run| len.min(run.len()));
        let runs = runs.map(|run| run[run.len() - len..].as_chunks::<LANES>());
        let (mut totals, mut counts) = ([0.0; LANES], [0.0; LANES]);
        for chunk in 0..len / LANES {
            for lane in 0..LANES {
                let term = term(std::array::from_fn(|run| runs[run].0[chunk][lane]));
                totals[lane] += if term.is_nan() { 0.0 } else { term };
                counts[lane] += if term.is_nan() { 0.0 } else { 1.0 };
            }
        }
        let mut sum = Self {
            total: totals.iter().sum(),
            weight: counts.iter().sum(),
        };
        for rest in 0..len % LANES {
            sum.add(term(std::array::from_fn(|run| runs[run].1[rest])), 1.0);
        }
        sum
    }

    #[inline]
    pub fn add(&mut self, value: f64, weight: f64) {
        if !value.is_nan() {
            self.total += weight * value;
            self.weight += weight;
        }
    }

    pub fn join(&mut self, other: Self) -> Self {
        self.total += other.total;
        self.weight += other.weight;
        *self
    }

    /// NaN if nothing was known.
    #[inline]
    pub fn mean(self) -> f64 {
        self.total / self.weight
    }
}

/// `value` if it is known, and else `other`.
#[inline]
pub(super) fn or(value: f64, other: f64) -> f64 {
    if value.is_nan() { other } else { value }
}

/// How many values a median is taken of, at most.
const MEDIAN_OF: usize = 7;

/// The median of the first seven known values; NaN if there is none.
#[inline]
pub(super) fn median(values: impl Iterator<Item = f64>) -> f64 {
    medians(values.filter(|value| !value.is_nan()).map(|value| [value]))[0]
}

/// For each column, the median of what is known in the first seven rows. The columns are sorted side by side.
#[inline(always)]
pub(super) fn medians<const N: usize>(rows: impl Iterator<Item = [f64; N]>) -> [f64; N] {
    /// The pairs to compare and exchange, in a sorting network for seven.
    const PAIRS: [[usize; 2]; 16] = [
        [0, 6],
        [2, 3],
        [4, 5],
        [0, 2],
        [1, 4],
        [3, 6],
        [0, 1],
        [2, 5],
        [3, 4],
        [1, 2],
        [4, 6],
        [2, 3],
        [4, 5],
        [1, 2],
        [3, 4],
        [5, 6],
    ];
    let (mut sorted, mut counts) = ([[f64::INFINITY; N]; MEDIAN_OF], [0; N]);
    for (sorted, row) in sorted.iter_mut().zip(rows) {
        for column in 0..N {
            sorted[column] = or(row[column], f64::INFINITY);
            counts[column] += usize::from(!row[column].is_nan());
        }
    }
    for [low, high] in PAIRS {
        let (a, b) = (sorted[low], sorted[high]);
        sorted[low] = std::array::from_fn(|k| if a[k] < b[k] { a[k] } else { b[k] });
        sorted[high] = std::array::from_fn(|k| if a[k] > b[k] { a[k] } else { b[k] });
    }
    std::array::from_fn(|column| match counts[column] {
        0 => f64::NAN,
        count => (sorted[(count - 1) / 2][column] + sorted[count / 2][column]) / 2.0,
    })
}
