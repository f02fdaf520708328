//! `/api/models` and `/api/instance`. The engine's thread only copies; words and JSON are made here.

use std::collections::HashMap;
use std::ops::Range;

use angd_core::engine::{Choice, Lacking, ModelStatus, SearchTotals, Sort};
use angd_core::fault::printable;
use angd_core::model::{
    ANOMALY_THRESHOLD, ChartSpan, ChartWindow, Following, InstanceState, InstanceStatus, Score,
};
use axum::Json;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Backend, EngineAnswer, Health, Question, Up, wording};
use angd_core::topic::read_key;

const USUAL_PAGE: usize = 100;
/// The most instances of a model in one answer, which keeps the engine's pause near a millisecond.
pub const MAX_PAGE: usize = 1000;

#[derive(Clone, Deserialize)]
pub(super) struct Selection {
    model: Option<String>,
    #[serde(default)]
    search: String,
    state: Option<InstanceState>,
    #[serde(default)]
    no_better: bool,
    #[serde(default)]
    in_alarm: bool,
    /// A search among the alarms.
    #[serde(default)]
    alarms: String,
    #[serde(default)]
    sort: Sort,
    #[serde(default)]
    offset: usize,
    limit: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub struct Overview {
    pub version: String,
    /// By angd's clock, which a reader's may be far from.
    pub now: Timestamp,
    pub health: Health,
    pub problems: Vec<String>,
    /// The alarms that are on, the latest first, and at most one page of them.
    pub alarms: Vec<Up>,
    /// How many of them the search finds, on all pages.
    #[serde(default)]
    pub matching_alarms: usize,
    /// Whether the page may give commands, and whether it may edit the models.
    #[serde(default)]
    pub takes_commands: bool,
    #[serde(default)]
    pub edits_models: bool,
    pub models: Vec<ModelView>,
}

#[derive(Serialize, Deserialize)]
pub struct ModelView {
    #[serde(flatten)]
    pub status: ModelStatus,
    pub purpose: String,
    pub census: String,
    /// A sentence on each of what it is `lacking`: by a mistake in the config, or because its kind of device
    /// has yet to report.
    pub problems: Vec<String>,
    #[serde(default)]
    pub awaited: Vec<String>,
    pub verdict: Option<ScoreVerdict>,
    /// How many instances the selection has, on all pages.
    pub matching: usize,
    /// With a search: the counts of all that it finds, in any state.
    pub found: Option<SearchTotals>,
    pub instances: Vec<InstanceView>,
}

#[derive(Serialize, Deserialize)]
pub struct InstanceView {
    #[serde(flatten)]
    pub status: InstanceStatus,
    /// The key as its device spells it.
    pub name: String,
    pub activity: String,
    pub verdict: Option<ScoreVerdict>,
    pub simple_verdict: Option<ScoreVerdict>,
    /// A curve's `outlook` in words.
    pub headline: Option<String>,
    /// Whether the latest reading surprised the model.
    pub unusual: bool,
    /// A sentence on each of its `dynamics`.
    pub following: Vec<String>,
    /// The node of a cluster that holds it.
    #[serde(default)]
    pub node: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct ScoreVerdict {
    pub beats_baseline: bool,
    pub is_worse: bool,
    pub text: String,
}

impl From<Score> for ScoreVerdict {
    fn from(score: Score) -> Self {
        Self {
            beats_baseline: score.beats_baseline(),
            is_worse: score.is_worse(),
            text: score.verdict(),
        }
    }
}

impl ScoreVerdict {
    /// The verdict on a model. One instance with large errors can make the mean look good, so most instances
    /// must be good too.
    fn overall(model: &ModelStatus) -> Option<Self> {
        let mean = Self::from(model.score?);
        Some(Self {
            beats_baseline: mean.beats_baseline && 2 * model.no_better < model.scored,
            text: wording::overall(model, &mean.text),
            ..mean
        })
    }
}

impl InstanceView {
    fn new(status: InstanceStatus, model: &ModelStatus) -> Self {
        Self {
            name: read_key(&status.key).into_owned(),
            activity: wording::activity(&status, model.kind == "watch"),
            verdict: status.score.map(ScoreVerdict::from),
            simple_verdict: status.simple_score.map(ScoreVerdict::from),
            headline: (status.outlook.as_ref()).map(|outlook| wording::headline(outlook, model)),
            following: status.dynamics.iter().map(Following::sentence).collect(),
            unusual: status.anomaly >= Some(ANOMALY_THRESHOLD),
            node: None,
            status,
        }
    }
}

impl Overview {
    async fn new(
        backend: &Backend,
        mut models: Vec<ModelView>,
        only: Option<String>,
        search: String,
    ) -> Result<Self, ErrorResponse> {
        let count = USUAL_PAGE;
        let mut answer = ask(
            backend,
            Question::Alarms {
                only,
                search,
                count,
            },
        )
        .await?;
        answer.alarms.truncate(count);
        let mut health = (backend.health)();
        health.widen();
        for model in &mut models {
            for one in &mut model.instances {
                one.node = health.holder(&model.status.name, &one.status.key);
            }
        }
        let mut problems = wording::problems(&health);
        if answer.is_partial && problems.is_empty() {
            problems.push("A node does not answer, so some instances may not be shown.".to_owned());
        }
        for ModelView { status, .. } in &models {
            problems.extend(wording::withheld(&status.name, &status.dropped));
            problems.extend(wording::missing_birth(&status.name, &status.dropped));
            problems.extend(wording::refusal(status));
        }
        Ok(Self {
            alarms: answer.alarms,
            matching_alarms: answer.matching,
            takes_commands: backend.commands.is_some(),
            edits_models: backend.edits.is_some(),
            now: Timestamp::now(),
            version: env!("CARGO_PKG_VERSION").into(),
            problems,
            health,
            models,
        })
    }
}

impl ModelView {
    fn new(status: ModelStatus, instances: Vec<InstanceStatus>) -> Self {
        let instance = |one| InstanceView::new(one, &status);
        let sentences = |are_mistakes: bool| {
            let is_wanted = |one: &&Lacking| status.is_mistake(one) == are_mistakes;
            Vec::from_iter(
                status
                    .lacking
                    .iter()
                    .filter(is_wanted)
                    .map(wording::lacking),
            )
        };
        Self {
            purpose: wording::purpose(&status),
            census: wording::census(&status),
            problems: sentences(true),
            awaited: sentences(false),
            verdict: ScoreVerdict::overall(&status),
            matching: instances.len(),
            found: None,
            instances: instances.into_iter().map(instance).collect(),
            status,
        }
    }
}

/// A status, with a sentence as plain text.
pub(super) type ErrorResponse = (StatusCode, String);

fn unanswered(backend: &Backend) -> ErrorResponse {
    let health = (backend.health)();
    let who = match health.cluster {
        Some(_) => "no node serves a partition",
        None => "its engine does not answer",
    };
    let mut lines = vec![format!("angd is running, but {who}.")];
    lines.extend(wording::problems(&health));
    (StatusCode::SERVICE_UNAVAILABLE, lines.join(" "))
}

pub(super) async fn ask(
    backend: &Backend,
    question: Question,
) -> Result<EngineAnswer, ErrorResponse> {
    let answer = backend.ask(question).await;
    answer.ok_or_else(|| unanswered(backend))
}

/// Every model's totals, or those of the one named.
pub(super) async fn totals(
    backend: &Backend,
    name: Option<&str>,
) -> Result<Vec<ModelStatus>, ErrorResponse> {
    let mut models = ask(backend, Question::Models).await?.models;
    if let Some(name) = name {
        let names: Vec<_> = models.iter().map(|model| model.name.as_str()).collect();
        if !names.contains(&name) {
            let names = names.join(", ");
            let why = format!("There is no model \"{name}\"; angd has {names}.");
            return Err((StatusCode::NOT_FOUND, printable(&why, 400)));
        }
        models.retain(|model| model.name == name);
    }
    Ok(models)
}

/// If the answer `is_partial`, the instance may be on a node that gave none.
pub(super) fn no_instance(
    backend: &Backend,
    model: &str,
    key: &str,
    is_partial: bool,
) -> ErrorResponse {
    if is_partial {
        return unanswered(backend);
    }
    let key = printable(&read_key(key), 200);
    let why = match key.is_empty() {
        true => format!("Model {model} has an instance for each device; name one with key."),
        false => format!("Model {model} has no instance \"{key}\"."),
    };
    (StatusCode::NOT_FOUND, why)
}

impl Selection {
    fn page(&self) -> Range<usize> {
        let limit = self.limit.unwrap_or(USUAL_PAGE).min(MAX_PAGE);
        self.offset..self.offset.saturating_add(limit)
    }

    /// A model with the selected page of its instances.
    async fn view(
        &self,
        backend: &Backend,
        status: ModelStatus,
    ) -> Result<ModelView, ErrorResponse> {
        let choice = Choice {
            search: self.search.clone(),
            state: self.state,
            no_better: self.no_better,
            in_alarm: self.in_alarm,
            sort: self.sort,
        };
        let (page, model) = (self.page(), status.name.clone());
        let question = Question::Rank {
            model: model.clone(),
            choice,
            count: page.end,
        };
        let ranks = ask(backend, question).await?;
        let on_page = ranks.ranked.into_iter().take(page.end).skip(page.start);
        let keys: Vec<String> = on_page.map(|(_, key)| key).collect();
        let places: HashMap<String, usize> = keys.iter().cloned().zip(0..).collect();
        let question = Question::Statuses { model, keys };
        let mut instances = ask(backend, question).await?.instances;
        instances.sort_by_cached_key(|status| places.get(&status.key));
        Ok(ModelView {
            matching: ranks.matching,
            found: (!self.search.is_empty()).then_some(ranks.found),
            ..ModelView::new(status, instances)
        })
    }
}

pub(super) async fn models(
    State(backend): State<Backend>,
    Query(selection): Query<Selection>,
) -> Result<Json<Overview>, ErrorResponse> {
    let mut models = Vec::new();
    // Each model is asked for by itself, so that messages get their turn in between.
    for status in totals(&backend, selection.model.as_deref()).await? {
        models.push(selection.view(&backend, status).await?);
    }
    let overview = Overview::new(&backend, models, selection.model, selection.alarms).await?;
    Ok(Json(overview))
}

#[derive(Deserialize)]
pub(super) struct InstanceName {
    model: String,
    #[serde(default)]
    key: String,
    span: Option<ChartSpan>,
    /// With both, the time that a watch's charts cover.
    from: Option<Timestamp>,
    to: Option<Timestamp>,
}

/// An overview of one model with one instance, and that instance's history.
#[derive(Serialize)]
pub(super) struct InstanceDetail {
    #[serde(flatten)]
    overview: Overview,
    anomaly_threshold: f64,
    detail: serde_json::Value,
}

pub(super) async fn instance(
    State(backend): State<Backend>,
    Query(InstanceName {
        model,
        key,
        span,
        from,
        to,
    }): Query<InstanceName>,
) -> Result<Json<InstanceDetail>, ErrorResponse> {
    let totals = totals(&backend, Some(&model)).await?;
    let question = Question::Detail {
        model: model.clone(),
        key: key.clone(),
        span,
        window: match from.zip(to) {
            Some((from, to)) => ChartWindow::Between(from, to),
            None => span.map_or(ChartWindow::Latest, ChartWindow::Span),
        },
    };
    let answer = ask(&backend, question).await?;
    let found = answer.instances.into_iter().zip(answer.details);
    let best = found.min_by_key(|(status, _)| (status.key != key, status.key.clone()));
    let Some((status, detail)) = best else {
        return Err(no_instance(&backend, &model, &key, answer.is_partial));
    };
    let with_instance = |totals| ModelView::new(totals, vec![status.clone()]);
    let models = totals.into_iter().map(with_instance).collect();
    Ok(Json(InstanceDetail {
        overview: Overview::new(&backend, models, Some(model), String::new()).await?,
        anomaly_threshold: ANOMALY_THRESHOLD,
        detail,
    }))
}
