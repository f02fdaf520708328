//! `/api/models` and `/api/instance`. The engine's thread only copies; words and JSON are made here.

use std::ops::Range;

use axum::Json;
use axum::extract::{self, Query};
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};

use super::{Backend, Health, wording};
use crate::engine::{Choice, Engine, Identity, ModelStatus, Sort};
use crate::fault::printable;
use crate::model::{ANOMALY_THRESHOLD, Alarm, Detail, Following, InstanceStatus, Score, State};
use crate::time::Micros;

const USUAL_PAGE: usize = 100;
/// The most instances of a model in one answer, which keeps the engine's pause near a millisecond.
pub const MAX_PAGE: usize = 1000;

#[derive(Clone, Deserialize)]
pub(super) struct Selection {
    model: Option<String>,
    #[serde(default)]
    search: String,
    state: Option<State>,
    #[serde(default)]
    sort: Sort,
    #[serde(default)]
    offset: usize,
    limit: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub struct Overview {
    pub version: String,
    pub health: Health,
    pub problems: Vec<String>,
    /// Those that are up, the latest first, as many as a page has.
    pub alarms: Vec<Up>,
    pub models: Vec<Model>,
}

#[derive(Serialize, Deserialize)]
pub struct Up {
    pub model: String,
    pub key: String,
    #[serde(flatten)]
    pub alarm: Alarm,
}

#[derive(Serialize, Deserialize)]
pub struct Model {
    #[serde(flatten)]
    pub status: ModelStatus,
    pub purpose: String,
    pub census: String,
    pub verdict: Option<Verdict>,
    /// How many instances the selection has, on all pages.
    pub matching: usize,
    pub instances: Vec<Instance>,
}

#[derive(Serialize, Deserialize)]
pub struct Instance {
    #[serde(flatten)]
    pub status: InstanceStatus,
    pub activity: String,
    pub verdict: Option<Verdict>,
    /// Whether the latest reading surprised the model.
    pub unusual: bool,
    /// A sentence on each of its `dynamics`.
    pub following: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Verdict {
    pub beats_baseline: bool,
    pub is_worse: bool,
    pub text: String,
}

impl From<Score> for Verdict {
    fn from(score: Score) -> Self {
        Self {
            beats_baseline: score.beats_baseline(),
            is_worse: score.is_worse(),
            text: score.verdict(),
        }
    }
}

impl Instance {
    fn new(status: InstanceStatus, model: &ModelStatus) -> Self {
        Self {
            activity: wording::activity(&status, model.kind == "watch"),
            verdict: status.score.map(Verdict::from),
            following: status.dynamics.iter().map(Following::sentence).collect(),
            unusual: status.anomaly >= Some(ANOMALY_THRESHOLD),
            status,
        }
    }
}

impl Overview {
    async fn new(
        backend: &Backend,
        models: Vec<Model>,
        only: Option<String>,
    ) -> Result<Self, Refusal> {
        let alarms = ask(backend, move |engine, _| alarms_up(engine, only.as_deref())).await?;
        let health = (backend.health)();
        let mut problems = wording::problems(&health);
        let statuses = models.iter().map(|model| &model.status);
        problems.extend(
            statuses
                .flat_map(|m| {
                    [wording::withheld, wording::unborn].map(|say| say(&m.name, &m.dropped))
                })
                .flatten(),
        );
        Ok(Self {
            alarms,
            version: env!("CARGO_PKG_VERSION").into(),
            problems,
            health,
            models,
        })
    }
}

/// Of every model, or `only` of one.
fn alarms_up(engine: &Engine, only: Option<&str>) -> Vec<Up> {
    let wanted = engine
        .alarms()
        .filter(|(from, _)| only.is_none_or(|name| from.model.name == name));
    let mut up: Vec<_> = wanted
        .filter_map(|(from, alarm)| Some((from, alarm.filter(|alarm| alarm.is_on())?)))
        .collect();
    up.sort_by_key(|(_, alarm)| std::cmp::Reverse(alarm.since));
    let own = |(from, alarm): (&Identity, &Alarm)| Up {
        model: from.model.name.clone(),
        key: from.key.clone(),
        alarm: alarm.clone(),
    };
    up.into_iter().take(USUAL_PAGE).map(own).collect()
}

impl Model {
    fn new(status: ModelStatus, matching: usize, instances: Vec<InstanceStatus>) -> Self {
        Self {
            purpose: wording::purpose(&status),
            census: wording::census(&status),
            verdict: status.score.map(Verdict::from),
            instances: instances
                .into_iter()
                .map(|one| Instance::new(one, &status))
                .collect(),
            status,
            matching,
        }
    }
}

/// A status, with a sentence as plain text.
type Refusal = (StatusCode, String);

async fn ask<T: Send + 'static>(
    backend: &Backend,
    question: impl FnOnce(&Engine, Micros) -> T + Send + 'static,
) -> Result<T, Refusal> {
    backend.ask(question).await.ok_or_else(|| {
        let mut lines = vec!["angd is running, but its engine does not answer.".to_owned()];
        lines.extend(wording::problems(&(backend.health)()));
        (StatusCode::SERVICE_UNAVAILABLE, lines.join(" "))
    })
}

/// Every model's totals, or those of the one named.
async fn totals(backend: &Backend, name: Option<&str>) -> Result<Vec<ModelStatus>, Refusal> {
    let mut models = ask(backend, |engine, now| engine.models(now)).await?;
    if let Some(name) = name {
        let names: Vec<_> = models.iter().map(|model| model.name.as_str()).collect();
        if !names.contains(&name) {
            let why = format!(
                "There is no model \"{name}\"; angd has {}.",
                names.join(", ")
            );
            return Err((StatusCode::NOT_FOUND, printable(&why, 400)));
        }
        models.retain(|model| model.name == name);
    }
    Ok(models)
}

impl Selection {
    fn page(&self) -> Range<usize> {
        let limit = self.limit.unwrap_or(USUAL_PAGE).min(MAX_PAGE);
        self.offset..self.offset.saturating_add(limit)
    }

    fn instances(&self, engine: &Engine, model: &str, now: Micros) -> (usize, Vec<InstanceStatus>) {
        let choice = Choice {
            search: self.search.clone(),
            state: self.state,
            sort: self.sort,
        };
        engine.instances(model, &choice, self.page(), now)
    }
}

pub(super) async fn models(
    extract::State(backend): extract::State<Backend>,
    Query(selection): Query<Selection>,
) -> Result<Json<Overview>, Refusal> {
    let mut models = Vec::new();
    // One question for each model, so that messages get their turn in between.
    for status in totals(&backend, selection.model.as_deref()).await? {
        let (selection, name) = (selection.clone(), status.name.clone());
        let question = move |engine: &Engine, now| selection.instances(engine, &name, now);
        let (matching, instances) = ask(&backend, question).await?;
        models.push(Model::new(status, matching, instances));
    }
    Ok(Json(
        Overview::new(&backend, models, selection.model).await?,
    ))
}

#[derive(Deserialize)]
pub(super) struct Name {
    model: String,
    #[serde(default)]
    key: String,
}

/// An overview of one model with one instance, and that instance's history.
#[derive(Serialize)]
pub(super) struct CloseUp {
    #[serde(flatten)]
    overview: Overview,
    anomaly_threshold: f64,
    detail: Detail,
}

pub(super) async fn instance(
    extract::State(backend): extract::State<Backend>,
    Query(Name { model, key }): Query<Name>,
) -> Result<Json<CloseUp>, Refusal> {
    let totals = totals(&backend, Some(&model)).await?;
    let only = Some(model.clone());
    let absent = format!(
        "Model {model} has no instance \"{}\".",
        printable(&key, 200)
    );
    let detail = ask(&backend, move |engine, now| {
        engine.detail(&model, &key, now)
    })
    .await?;
    let detail = detail.ok_or((StatusCode::NOT_FOUND, absent))?;
    let with_instance = |status| Model::new(status, 1, vec![detail.status.clone()]);
    Ok(Json(CloseUp {
        overview: Overview::new(
            &backend,
            totals.into_iter().map(with_instance).collect(),
            only,
        )
        .await?,
        anomaly_threshold: ANOMALY_THRESHOLD,
        detail,
    }))
}
