//! What the server asks of an engine. A cluster has many, whose answers add up.

use angd_core::engine::{
    Choice, Engine, ModelStatus, Reasons, Search, SearchTotals, Sort, name_order,
};
use angd_core::model::{AlarmMessage, ChartSpan, ChartWindow, Detail, InstanceStatus, Refusal};
use angd_core::time::Micros;
use angd_core::topic::read_key;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub enum Question {
    Models,
    /// The latest `count` that are up, of every model or `only` of one. The `search` is in their models, names and texts.
    Alarms {
        only: Option<String>,
        search: String,
        count: usize,
    },
    /// The first `count` keys.
    Rank {
        model: String,
        choice: Choice,
        count: usize,
    },
    Statuses {
        model: String,
        keys: Vec<String>,
    },
    /// By its key, or as its device spells that.
    Detail {
        model: String,
        key: String,
        span: Option<ChartSpan>,
        window: ChartWindow,
    },
    /// Likewise. Only the engine that has the instance reads the `json`.
    WhatIf {
        model: String,
        key: String,
        json: String,
    },
}

/// Only what was asked for is filled in.
#[derive(Default, Serialize, Deserialize)]
pub struct EngineAnswer {
    pub models: Vec<ModelStatus>,
    pub alarms: Vec<Up>,
    /// How many instances or alarms are chosen, and with a search, the counts of all that it finds.
    pub matching: usize,
    pub found: SearchTotals,
    pub ranked: Vec<(Option<f64>, String)>,
    pub instances: Vec<InstanceStatus>,
    /// One for each of the `instances`.
    pub details: Vec<serde_json::Value>,
    /// Each key that was found, with its answer as JSON.
    #[serde(default)]
    pub what_ifs: Vec<(String, Result<String, Refusal>)>,
    /// Some of a cluster's engines gave no answer.
    pub is_partial: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Up {
    pub model: String,
    pub key: String,
    /// The key as its device spells it.
    pub name: String,
    #[serde(default)]
    pub shelved_until: Option<Timestamp>,
    #[serde(flatten)]
    pub alarm: AlarmMessage,
}

#[derive(Serialize)]
struct ShownDetail<'a> {
    #[serde(flatten)]
    detail: &'a Detail,
    #[serde(flatten)]
    reasons: Option<Reasons>,
}

impl Question {
    pub fn put_to(&self, engine: &Engine, now: Micros) -> EngineAnswer {
        let mut answer = EngineAnswer::default();
        match self {
            Self::Models => answer.models = engine.models(now),
            Self::Alarms {
                only,
                search,
                count,
            } => {
                (answer.matching, answer.alarms) =
                    alarms_up(engine, only.as_deref(), &Search::new(search), *count)
            }
            Self::Rank {
                model,
                choice,
                count,
            } => {
                (answer.matching, answer.ranked) = engine.rank(model, choice, *count, now);
                if !choice.search.is_empty() {
                    answer.found = engine.found(model, &choice.search, now);
                }
            }
            Self::Statuses { model, keys } => {
                let status = |key: &String| engine.status(model, key, now);
                answer.instances = keys.iter().filter_map(status).collect();
            }
            Self::Detail {
                model,
                key,
                span,
                window,
            } => {
                if let Some(key) = engine.key_spelt(model, key)
                    && let Some(mut detail) = engine.detail(model, key, now)
                {
                    if let Some(chart) = span.and_then(|span| engine.look_back(model, key, span)) {
                        detail.chart = chart;
                    }
                    if let Some(watched) = &mut detail.watched {
                        watched.charts = engine.watch_charts(model, key, *window);
                    }
                    let shown = ShownDetail {
                        detail: &detail,
                        reasons: engine.reasons(model, key),
                    };
                    answer.details.extend(serde_json::to_value(shown));
                    answer.instances.push(detail.status);
                }
            }
            Self::WhatIf { model, key, json } => {
                if let Some(key) = engine.key_spelt(model, key)
                    && let Some(outcome) = engine.what_if(model, key, json, now)
                {
                    let json = outcome.map(|explained| explained.to_json());
                    answer.what_ifs.push((key.to_owned(), json));
                }
            }
        }
        answer
    }
}

fn alarms_up(
    engine: &Engine,
    only: Option<&str>,
    search: &Search,
    count: usize,
) -> (usize, Vec<Up>) {
    let wanted = engine
        .alarms()
        .filter(|(from, _)| only.is_none_or(|name| from.model.name == name));
    let mut up: Vec<_> = wanted
        .filter_map(|(from, alarm)| Some((from, alarm.filter(|alarm| alarm.is_on())?)))
        .filter(|(from, alarm)| {
            let name = format!("{} {}", from.model.name, read_key(&from.key));
            search.finds(&name) || search.finds(&alarm.text)
        })
        .collect();
    up.sort_by_key(|(_, alarm)| std::cmp::Reverse(alarm.since));
    let own = up.iter().take(count).map(|(from, alarm)| Up {
        model: from.model.name.clone(),
        key: from.key.clone(),
        name: read_key(&from.key).into_owned(),
        shelved_until: engine.shelved_until(&from.model.name, &from.key),
        alarm: (*alarm).clone(),
    });
    (up.len(), own.collect())
}

impl EngineAnswer {
    /// What one engine with all the instances would have said, though lists may be longer.
    pub fn sum(answers: impl IntoIterator<Item = Self>) -> Self {
        let mut sum = Self::default();
        for answer in answers {
            for model in answer.models {
                match sum.models.iter_mut().find(|known| known.name == model.name) {
                    Some(known) => known.add(model),
                    None => sum.models.push(model),
                }
            }
            sum.alarms.extend(answer.alarms);
            sum.matching += answer.matching;
            sum.found.add(&answer.found);
            sum.ranked.extend(answer.ranked);
            sum.instances.extend(answer.instances);
            sum.details.extend(answer.details);
            sum.what_ifs.extend(answer.what_ifs);
        }
        sum.models.iter_mut().for_each(ModelStatus::settle);
        sum.alarms
            .sort_by_key(|up| std::cmp::Reverse(up.alarm.since));
        sum.ranked
            .sort_by(|a, b| Sort::order(a.0, b.0).then_with(|| name_order(&a.1, &b.1)));
        sum
    }
}
