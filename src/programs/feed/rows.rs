//! A model's readings for a span of time, one for each period: from the recorder's statistics where it has
//! them, and else from the states.

use std::collections::BTreeSet;

use angd_core::config::Model;
use angd_core::config::feed::{ROW_TIME, is_external_statistic};
use angd_core::time::{HOUR, MINUTE, Micros, timestamp};
use serde_json::{Map, Value};

use super::column::{Column, Summary};
use super::context::Connection;
use super::past::{METER_LOOK_BACK, Past};
use super::tuning::*;
use crate::home_assistant::{Entity, Measure, StatisticsPeriod};

/// The period of the finest statistics.
const FINEST: Micros = 5 * MINUTE;

pub struct Row {
    /// The end of its period.
    pub time: Micros,
    pub has_target: bool,
    pub payload: Value,
}

/// The rows of a span, up to the first that has to be waited for.
pub struct Piece {
    pub rows: Vec<Row>,
    /// The entity whose statistic has yet to come.
    pub awaited: Option<String>,
}

pub struct RowReader<'h> {
    home: &'h Connection,
    columns: Vec<Column>,
    pub period: Micros,
    takes_hours: bool,
    /// The terms that have had no statistic since the model's training began. As on the Energy dashboard they count as
    /// zero, so that a battery from last month does not cost the year before it.
    pub new_terms: BTreeSet<String>,
}

impl<'h> RowReader<'h> {
    pub fn new(
        model: &Model,
        period: Micros,
        mut columns: Vec<Column>,
        home: &'h Connection,
    ) -> Self {
        let is_forecast = model.task.clock_step().is_some();
        for column in columns.iter_mut().filter(|_| period < FINEST) {
            column.measure = None;
        }
        Self {
            home,
            columns,
            period,
            takes_hours: period
                >= if is_forecast {
                    MIN_STEP_FROM_HOURS
                } else {
                    HOUR
                },
            new_terms: BTreeSet::new(),
        }
    }

    /// For reading from the very beginning.
    pub fn start_training(&mut self) {
        let terms = self
            .columns
            .iter()
            .filter(|one| one.is_term && one.summary == Summary::Rate);
        self.new_terms = terms.map(|term| term.field.clone()).collect();
    }

    /// The end of the last period that is over, and whose statistics can have been compiled.
    pub fn latest(&self, now: Micros) -> Micros {
        (now - self.delay()).div_euclid(self.period) * self.period
    }

    pub fn delay(&self) -> Micros {
        let has_statistics = self.columns.iter().any(|column| column.measure.is_some());
        if has_statistics { COMPILED_AFTER } else { 0 }
    }

    /// The earliest time that is worth reading from.
    pub fn earliest(&self, now: Micros) -> Micros {
        let has_hours = self.takes_hours
            && self
                .columns
                .first()
                .is_some_and(|target| target.measure.is_some());
        let reach = if has_hours { REACH } else { SHORT_REACH };
        self.latest(now) - (reach / self.period).clamp(1, MAX_ROWS) * self.period
    }

    /// The end of the piece that starts at `from`.
    pub fn piece_end(&self, from: Micros, now: Micros) -> Micros {
        let rows = (MAX_PIECE / self.period).clamp(1, PIECE_ROWS);
        self.latest(now).min(from + rows * self.period)
    }

    /// The finest that there are. A bucket that is not over by `now` is left out.
    async fn statistics(
        &self,
        id: &str,
        measure: Measure,
        span: [Micros; 2],
        now: Micros,
    ) -> anyhow::Result<Past> {
        let from = span[0]
            - if measure == Measure::Sum {
                METER_LOOK_BACK
            } else {
                HOUR
            };
        let read = |period| {
            self.home
                .client
                .buckets(id, measure, period, [from, span[1]])
        };
        let mut fine = Vec::new();
        if self.period % HOUR != 0 && span[1] > now - SHORT_REACH {
            fine = read(StatisticsPeriod::FiveMinutes).await?;
        }
        let mut buckets = Vec::new();
        // A source that has no entity has only hourly ones.
        if self.takes_hours || is_external_statistic(id) {
            buckets = read(StatisticsPeriod::Hour).await?;
        }
        if let Some(first) = fine.first() {
            buckets.retain(|hour| hour.start < first.start);
        }
        let fine_from = buckets.last().map_or(Micros::MIN, |last| last.end);
        buckets.extend(fine.into_iter().filter(|bucket| bucket.start >= fine_from));
        buckets.retain(|bucket| bucket.end <= now);
        Ok(Past::Statistics(buckets))
    }

    /// What has come over the connection, and from before that what the recorder has.
    async fn states(
        &self,
        column: &Column,
        [from, to]: [Micros; 2],
        now: Micros,
    ) -> anyhow::Result<Past> {
        let value = (column.entity.as_str(), column.attribute.as_str());
        let live = Vec::from_iter(self.home.live.borrow().changes(value.0, value.1).cloned());
        let heard_from = live.first().map_or(to, |(time, _)| to.min(*time));
        let mut changes = self
            .home
            .client
            .history(value, [from.max(now - SHORT_REACH), heard_from])
            .await?;
        changes.retain(|(time, _)| *time <= heard_from);
        changes.extend(live);
        Ok(Past::States(changes))
    }

    /// Whether the row that ends at `time` has to wait for a column's statistic. An entity that has a value
    /// gets one, and one that is unavailable may not.
    fn awaits(&self, column: &Column, past: &Past, time: Micros, now: Micros) -> bool {
        let must_come = || {
            let live = self.home.live.borrow();
            is_external_statistic(&column.entity)
                || live.entity(&column.entity).is_some_and(Entity::has_state)
        };
        past.compiled_until().is_some_and(|until| until < time)
            && !self.new_terms.contains(&column.field)
            && (now < time.max(self.home.since) + GRACE || column.is_needed && must_come())
    }

    /// The rows of the periods between two ends of periods.
    pub async fn read(&mut self, [from, to]: [Micros; 2], now: Micros) -> anyhow::Result<Piece> {
        let mut pasts = Vec::new();
        for column in &self.columns {
            pasts.push(match column.measure {
                Some(measure) => {
                    self.statistics(&column.entity, measure, [from, to], now)
                        .await?
                }
                None => self.states(column, [from, to], now).await?,
            });
        }
        let mut piece = Piece {
            rows: Vec::new(),
            awaited: None,
        };
        // In an earlier piece, what has no statistic is a gap.
        let is_latest = to == self.latest(now);
        for time in (from + self.period..=to).step_by(self.period as usize) {
            let columns = || self.columns.iter().zip(&pasts);
            for (column, _) in columns().filter(|(_, past)| past.has_begun(time)) {
                self.new_terms.remove(&column.field);
            }
            let awaited =
                columns().find(|(column, past)| is_latest && self.awaits(column, past, time, now));
            if let Some((column, _)) = awaited {
                piece.awaited = Some(column.entity.clone());
                break;
            }
            let mut row =
                Map::from_iter([(ROW_TIME.to_owned(), timestamp(time).to_string().into())]);
            for (column, past) in columns() {
                let span = [time - self.period, time];
                // What is subtracted, such as a car, uses nothing while it is away.
                let is_zero = self.new_terms.contains(&column.field)
                    || column.is_subtracted && past.lacks(span);
                let value = if is_zero {
                    0.into()
                } else {
                    column.convert(past.value(column.summary, span))
                };
                row.insert(column.field.clone(), value);
            }
            let has_target = self
                .columns
                .first()
                .is_some_and(|target| !row[&target.field].is_null());
            piece.rows.push(Row {
                time,
                has_target,
                payload: row.into(),
            });
        }
        Ok(piece)
    }
}
