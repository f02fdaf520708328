//! The past, from the recorder: its statistics, and the history of states.

use std::collections::HashMap;

use angd_core::time::{DAY, MILLISECOND, Micros, SECOND, timestamp};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Change, Client, Entity};

/// What the recorder keeps of an entity, or of a source that has none.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Statistic {
    pub statistic_id: String,
    pub name: Option<String>,
    pub has_sum: bool,
    /// The unit in which it gives the values.
    #[serde(rename = "display_unit_of_measurement")]
    pub unit: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Measure {
    Mean,
    /// A meter's total at the end, which goes on rising through its resets.
    Sum,
}

#[derive(Clone, Copy)]
pub enum StatisticsPeriod {
    /// Kept for ten days by default.
    FiveMinutes,
    Hour,
    Month,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bucket {
    pub start: Micros,
    pub end: Micros,
    pub value: f64,
}

#[derive(Deserialize)]
struct StatisticsRow {
    /// In milliseconds.
    start: f64,
    end: f64,
    #[serde(alias = "sum")]
    mean: Option<f64>,
}

#[derive(Deserialize)]
struct PastState {
    #[serde(flatten)]
    entity: Entity,
    /// When it was updated, in seconds.
    lu: f64,
}

impl Client {
    /// Those of these entities that have any.
    pub async fn statistics_of(&self, ids: &[&str]) -> anyhow::Result<Vec<Statistic>> {
        let request = json!({"type": "recorder/get_statistics_metadata", "statistic_ids": ids});
        // An empty list would ask for all.
        match ids {
            [] => Ok(Vec::new()),
            _ => self.ask_optional(request).await,
        }
    }

    /// The buckets that start between two times, in order. One without a value is left out.
    pub async fn buckets(
        &self,
        id: &str,
        measure: Measure,
        period: StatisticsPeriod,
        [from, to]: [Micros; 2],
    ) -> anyhow::Result<Vec<Bucket>> {
        let request = json!({
            "type": "recorder/statistics_during_period",
            "statistic_ids": [id],
            "start_time": timestamp(from),
            "end_time": timestamp(to),
            "period": match period {
                StatisticsPeriod::FiveMinutes => "5minute",
                StatisticsPeriod::Hour => "hour",
                StatisticsPeriod::Month => "month",
            },
            "types": [if measure == Measure::Sum { "sum" } else { "mean" }],
        });
        let mut answer: HashMap<String, Vec<StatisticsRow>> = self.ask(request).await?;
        let bucket = |row: StatisticsRow| {
            Some(Bucket {
                start: (row.start * MILLISECOND as f64) as Micros,
                end: (row.end * MILLISECOND as f64) as Micros,
                value: row.mean?,
            })
        };
        Ok(answer
            .remove(id)
            .into_iter()
            .flatten()
            .filter_map(bucket)
            .collect())
    }

    /// A value at `from`, and its changes up to `to`. They are asked for a day at a time, since some change each second.
    pub async fn history(
        &self,
        (id, attribute): (&str, &str),
        [from, to]: [Micros; 2],
    ) -> anyhow::Result<Vec<Change>> {
        let mut changes = Vec::new();
        for start in (from..to).step_by(DAY as usize) {
            let request = json!({
                "type": "history/history_during_period",
                "entity_ids": [id],
                "start_time": timestamp(start),
                "end_time": timestamp(to.min(start + DAY)),
                "significant_changes_only": attribute.is_empty(),
                "no_attributes": attribute.is_empty(),
                "minimal_response": attribute.is_empty(),
            });
            let mut answer: HashMap<String, Vec<PastState>> = self.ask_optional(request).await?;
            for past in answer.remove(id).into_iter().flatten() {
                let (time, value) = (
                    (past.lu * SECOND as f64) as Micros,
                    past.entity.value(attribute),
                );
                if changes
                    .last()
                    .is_none_or(|(_, last): &(_, Value)| *last != value)
                {
                    changes.push((time.max(start), value));
                }
            }
        }
        Ok(changes)
    }
}
