//! How the present compares with the same time on each earlier day.

use super::view::{DAYS, Sum, View, or};

/// The number of spans over which the present is measured, from one step to a day.
pub const SPANS: usize = 6;
pub const OVER_A_DAY: usize = SPANS - 1;

pub struct Days<'a> {
    view: View<'a>,
    pub spans: [usize; SPANS],
    /// The mean over each span, and over a week.
    pub levels: [f64; SPANS],
    pub week: f64,
    /// By days back: how much higher each span is now than it was then. NaN if that is not known.
    pub rises: [[f64; SPANS]; DAYS + 1],
    /// From 0 to 1: how near each day was to today, in the hours before this time.
    pub similarity: [f64; DAYS + 1],
    /// For each day, the nearest whose hours before this time were of the same type as today's.
    pub like: [usize; DAYS + 1],
    /// How far a value is smoothed to each side.
    reaches: [usize; 2],
}

/// One earlier day at the time predicted.
#[derive(Clone, Copy, Default)]
pub struct EarlierDay {
    /// As it was, and smoothed over each reach.
    pub values: [f64; 3],
    pub back: usize,
    /// The day that stands to it as today does to the time predicted, within a day.
    pub before: usize,
    pub is_like: bool,
}

/// The length of each span, in steps.
pub fn spans(day: f64) -> [usize; SPANS] {
    /// With shorter steps than a minute, the longest span is less than a day.
    const LONGEST: f64 = 1440.0;
    std::array::from_fn(|span| {
        let share = span as f64 / (SPANS - 1) as f64;
        (day.min(LONGEST).powf(share).round() as usize).max(span + 1)
    })
}

/// The mean over each span, given the sum over any steps. One of which nothing is known takes the next.
fn over_spans(spans: &[usize; SPANS], sum: impl Fn(usize, usize) -> Sum) -> [f64; SPANS] {
    let (mut so_far, mut from) = (Sum::default(), 0);
    let mut means = spans.map(|to| {
        so_far
            .join(sum(std::mem::replace(&mut from, to), to))
            .mean()
    });
    for span in (1..SPANS).rev() {
        means[span - 1] = or(means[span - 1], means[span]);
    }
    means
}

impl<'a> Days<'a> {
    pub fn new(view: View<'a>) -> Self {
        let spans = spans(view.day);
        let beside = |back: usize, from, to| [view.ago(from, to), view.ago(back + from, back + to)];
        let distances = view.back.map(|back| {
            Sum::over(beside(back, 0, spans[SPANS - 2]), |[now, then]| {
                (now - then).abs()
            })
            .mean()
        });
        let nearest = distances[1..].iter().copied().fold(f64::INFINITY, f64::min);
        let weekends: [bool; DAYS + 1] = std::array::from_fn(|days| {
            view.is_weekend(-((view.back[days] + spans[SPANS - 2] / 2) as f64))
        });
        let rises = view.back.map(|back| {
            over_spans(&spans, |from, to| {
                Sum::over(beside(back, from, to), |[now, then]| now - then)
            })
        });
        let serves = |days: &usize| {
            (1..=DAYS).contains(days) && weekends[*days] == weekends[0] && !rises[*days][0].is_nan()
        };
        Self {
            levels: over_spans(&spans, |from, to| Sum::of(view.ago(from, to))),
            week: Sum::of(view.ago(0, 7 * spans[OVER_A_DAY])).mean(),
            similarity: distances.map(|distance| or(nearest / distance, 1.0).powi(4).max(1e-6)),
            like: std::array::from_fn(|days| {
                let around = (0..7).flat_map(|off| [days.saturating_sub(off), days + off]);
                around.into_iter().find(serves).unwrap_or(days)
            }),
            reaches: [0.3, 0.6].map(|power| {
                ((spans[OVER_A_DAY] as f64).powf(power) / 2.0)
                    .round()
                    .max(1.0) as usize
            }),
            view,
            spans,
            rises,
        }
    }

    /// The days that have a value at the time `lead` steps from now, the latest first.
    pub fn earlier(&self, lead: usize, days: &mut Vec<EarlierDay>) {
        let view = &self.view;
        let first = view.back.partition_point(|back| *back < lead);
        let weekday = view.weekday_at(lead as f64);
        let is_like: [bool; 7] = std::array::from_fn(|back| {
            weekday.is_none_or(|day| (day >= 5) == ((day + 7 - back) % 7 >= 5))
        });
        days.clear();
        for back in first..=DAYS {
            let ago = view.back[back] - lead;
            if view.at(ago).is_nan() {
                continue;
            }
            let smoothed = |reach: usize| Sum::of(view.ago(ago - reach, ago + reach + 1)).mean();
            days.push(EarlierDay {
                values: [
                    view.at(ago),
                    smoothed(self.reaches[0].min(ago)),
                    smoothed(self.reaches[1].min(ago)),
                ],
                back,
                before: back + 1 - first,
                is_like: is_like[back % 7],
            });
        }
    }
}
