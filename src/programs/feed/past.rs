//! One column's past, and its value for a period. Pure.

use angd_core::time::{DAY, HOUR, Micros};
use serde_json::Value;

use super::column::{Summary, number};
use crate::home_assistant::{Bucket, Change};

/// How much earlier than its first period a meter's statistics are needed.
pub const METER_LOOK_BACK: Micros = 2 * DAY + 2 * HOUR;

pub enum Past {
    /// In order, and none overlaps another.
    Statistics(Vec<Bucket>),
    States(Vec<Change>),
}

/// The mean of the spans' values between two times, if those cover half of that.
fn mean(spans: impl Iterator<Item = Bucket>, [from, to]: [Micros; 2]) -> Option<f64> {
    // Taken from the first, so that a constant gives exactly itself.
    let (mut first, mut sum, mut covered) = (None, 0.0, 0);
    for span in spans.take_while(|span| span.start < to) {
        let overlap = (span.end.min(to) - span.start.max(from)).max(0);
        sum += (span.value - *first.get_or_insert(span.value)) * overlap as f64;
        covered += overlap;
    }
    first
        .filter(|_| 2 * covered >= to - from)
        .map(|first| first + sum / covered as f64)
}

/// A meter's total at a time within a bucket, or at the end of one.
fn measured_total(buckets: &[Bucket], time: Micros) -> Option<f64> {
    let place = buckets.partition_point(|bucket| bucket.end < time);
    let bucket = buckets.get(place).filter(|bucket| bucket.start < time)?;
    if bucket.end == time {
        return Some(bucket.value);
    }
    let before = total(buckets, bucket.start)?;
    let share = (time - bucket.start) as f64 / (bucket.end - bucket.start) as f64;
    Some(before + share * (bucket.value - before))
}

/// As `measured_total`, and in a gap that the meter has every day. An inverter is unavailable at night, and its
/// total stands still. In any other gap the total is not known.
fn total(buckets: &[Bucket], time: Micros) -> Option<f64> {
    measured_total(buckets, time).or_else(|| {
        let place = buckets.partition_point(|bucket| bucket.end < time);
        let is_gap = buckets.get(place).is_none_or(|next| next.start >= time);
        let last = buckets[..place]
            .last()
            .filter(|last| is_gap && last.end > time - DAY)?;
        let rested = |time: Micros| {
            let place = buckets.partition_point(|bucket| bucket.end < time);
            let (before, then) = (buckets[..place].last()?, buckets.get(place)?);
            Some(then.start >= time || then.value == before.value)
        };
        // Dusk and dawn move with the season and the clouds.
        let mut yesterday = [-HOUR, 0, HOUR].into_iter().map(|shift| time - DAY + shift);
        yesterday
            .any(|time| rested(time) == Some(true))
            .then_some(last.value)
    })
}

fn state_at(changes: &[Change], time: Micros) -> Option<&Value> {
    let count = changes.partition_point(|(since, _)| *since <= time);
    changes[..count].last().map(|(_, value)| value)
}

/// The numbers that held from `from` on.
fn held(changes: &[Change], from: Micros) -> impl Iterator<Item = Bucket> {
    let first = changes
        .partition_point(|(since, _)| *since <= from)
        .saturating_sub(1);
    (first..changes.len()).filter_map(|place| {
        Some(Bucket {
            start: changes[place].0,
            end: changes
                .get(place + 1)
                .map_or(Micros::MAX, |(next, _)| *next),
            value: number(&changes[place].1)?,
        })
    })
}

impl Past {
    /// The end of its last statistic.
    pub fn compiled_until(&self) -> Option<Micros> {
        match self {
            Self::Statistics(buckets) => Some(buckets.last().map_or(Micros::MIN, |last| last.end)),
            Self::States(_) => None,
        }
    }

    /// Whether it has anything from before a time.
    pub fn has_begun(&self, time: Micros) -> bool {
        match self {
            Self::Statistics(buckets) => buckets.first().is_some_and(|first| first.end < time),
            Self::States(_) => true,
        }
    }

    /// Whether it has no statistic at all between two times.
    pub fn lacks(&self, [from, to]: [Micros; 2]) -> bool {
        let Self::Statistics(buckets) = self else {
            return false;
        };
        let next = buckets.get(buckets.partition_point(|bucket| bucket.end <= from));
        next.is_none_or(|next| next.start >= to)
    }

    /// Its value for the period between two times; null if that is not known.
    pub fn value(&self, summary: Summary, [from, to]: [Micros; 2]) -> Value {
        let per_hour = |rise: f64| rise * (HOUR as f64 / (to - from) as f64);
        match (self, summary) {
            (Self::Statistics(buckets), Summary::Total) => total(buckets, to).into(),
            (Self::Statistics(buckets), Summary::Rate) => {
                let totals = total(buckets, from).zip(total(buckets, to));
                totals.map(|(first, last)| per_hour(last - first)).into()
            }
            (Self::Statistics(buckets), _) => {
                let first = buckets.partition_point(|bucket| bucket.end <= from);
                mean(buckets[first..].iter().copied(), [from, to]).into()
            }
            (Self::States(changes), Summary::Rate) => {
                let [first, last] = [from, to].map(|time| state_at(changes, time).and_then(number));
                // A total that falls has been reset.
                let rise = first.zip(last).map(|(first, last)| last - first);
                rise.filter(|rise| *rise >= 0.0).map(per_hour).into()
            }
            (Self::States(changes), _) => {
                let last = state_at(changes, to).cloned().unwrap_or_default();
                let is_averaged =
                    summary == Summary::Mean && (last.is_null() || number(&last).is_some());
                match is_averaged {
                    true => mean(held(changes, from), [from, to]).into(),
                    false => last,
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// A meter with this use in each hour, and no statistic where that is `None`.
    fn meter(hours: Micros, used: impl Fn(Micros) -> Option<f64>) -> Past {
        let mut value = 100.0;
        let bucket = |hour| {
            value += used(hour)?;
            Some(Bucket {
                start: hour * HOUR,
                end: (hour + 1) * HOUR,
                value,
            })
        };
        Past::Statistics((0..hours).filter_map(bucket).collect())
    }

    fn rate(past: &Past, hour: Micros) -> Value {
        past.value(Summary::Rate, [hour * HOUR, (hour + 1) * HOUR])
    }

    #[test]
    fn an_outage_is_missing_and_its_use_is_put_in_no_hour() {
        let past = meter(72, |hour| match hour {
            50..53 => None,
            53 => Some(4.0),
            _ => Some(1.0),
        });
        assert_eq!(
            json!([49, 50, 52, 53, 54].map(|hour| rate(&past, hour))),
            json!([1.0, null, null, null, 1.0])
        );
    }

    #[test]
    fn an_inverter_gives_zero_from_its_second_night_and_nothing_once_it_stays_away() {
        let past = meter(96, |hour| {
            (hour < 72 && (7..18).contains(&(hour % 24))).then_some(2.0)
        });
        let hours = [20, 44, 54, 55, 70, 84, 94];
        assert_eq!(
            json!(hours.map(|hour| rate(&past, hour))),
            json!([null, 0.0, 0.0, 2.0, 0.0, null, null])
        );
    }

    #[test]
    fn shorter_and_longer_periods_add_up_to_the_meters_total() {
        let past = meter(48, |hour| Some((hour % 5) as f64));
        for period in [HOUR / 4, HOUR / 2, HOUR, 3 * HOUR] {
            let starts = (24 * HOUR..48 * HOUR).step_by(period as usize);
            let rates = starts.map(|from| {
                past.value(Summary::Rate, [from, from + period])
                    .as_f64()
                    .unwrap()
            });
            assert_eq!(rates.sum::<f64>() * period as f64 / HOUR as f64, 47.0);
        }
    }

    #[test]
    fn states_are_weighed_by_how_long_they_held_and_unavailable_is_not_zero() {
        let past = Past::States(vec![
            (0, json!("10")),
            (30, json!(20)),
            (40, Value::Null),
            (70, json!("heat")),
        ]);
        let mean = |span| past.value(Summary::Mean, span);
        assert_eq!(
            json!([[0, 40], [0, 60], [35, 65], [60, 80]].map(mean)),
            json!([12.5, 12.5, null, "heat"])
        );
        assert_eq!(past.value(Summary::Last, [0, 35]), 20);
    }
}
