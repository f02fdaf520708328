//! What the feeds' tasks share: the daemon, the connection to Home Assistant, and the weather.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use angd_core::config::feed::is_external_statistic;
use angd_core::config::{Feed, Model, closest};
use angd_core::engine::{Checkpoint, EventKind};
use angd_core::fault::printable;
use angd_core::model::FeedPosition;
use angd_core::time::Micros;
use anyhow::Context as _;
use serde_json::Value;
use tokio::sync::{Mutex, Notify, Semaphore, mpsc, oneshot, watch};
use tracing::{info, warn};

use crate::config::Config;
use crate::home_assistant::{Client, Live, Statistic};
use crate::weather::OpenMeteo;

/// What the engine's thread is asked, in order. Each is answered with the model's position once it has been applied.
pub struct FeedCall {
    pub model: Arc<Model>,
    /// The state that the model is to have from now on.
    pub seed: Option<Checkpoint>,
    pub messages: Vec<EventKind>,
    pub reply: oneshot::Sender<anyhow::Result<FeedPosition>>,
}

/// The daemon, as the feeds see it.
#[derive(Clone)]
pub struct Host {
    pub calls: mpsc::Sender<FeedCall>,
    /// The gateway's clock.
    pub now: Arc<dyn Fn() -> Micros + Send + Sync>,
    /// A sentence on each thing that is wrong, by its subject.
    pub problems: watch::Sender<BTreeMap<String, String>>,
    /// Notified when the config means something else, because Home Assistant has told more of the home.
    pub reload: Arc<Notify>,
}

/// An open connection to Home Assistant.
pub struct Connection {
    pub client: Client,
    pub live: watch::Receiver<Live>,
    /// Of the entities that models read, those that have any.
    pub statistics: HashMap<String, Statistic>,
    /// The ids of all entities, for a hint on one that is misspelt.
    pub ids: Vec<String>,
    /// The entity that gives the weather, unless Open-Meteo does.
    pub weather: Option<String>,
    pub since: Micros,
}

#[derive(Clone)]
pub enum HomeLink {
    Connecting,
    Up(Arc<Connection>),
    Down,
}

pub struct Context {
    pub host: Host,
    pub config: Config,
    pub home: watch::Receiver<HomeLink>,
    pub open_meteo: Option<Arc<Mutex<OpenMeteo>>>,
    /// One model is trained at a time, so that the others keep a core.
    pub training: Semaphore,
}

/// A message on one of a model's fed topics.
pub fn message(model: &Model, topic: &str, payload: &Value) -> EventKind {
    EventKind::Message {
        topic: model.addressed(topic),
        payload: payload.to_string().into(),
        retained: false,
    }
}

impl Context {
    pub fn now(&self) -> Micros {
        (self.host.now)()
    }

    /// Sets or clears what is wrong with a subject, and logs a change.
    pub fn report(&self, subject: &str, problem: Option<String>) {
        let problem = problem.map(|text| printable(&text, 600));
        self.host.problems.send_if_modified(|problems| {
            match problem {
                _ if problems.get(subject) == problem.as_ref() => return false,
                Some(problem) => {
                    warn!("{problem}");
                    problems.insert(subject.to_owned(), problem);
                }
                None => {
                    info!("{} is in order again", printable(subject, 200));
                    problems.remove(subject);
                }
            }
            true
        });
    }

    /// Gives the engine a seed or messages, or neither, and returns where the model then stands.
    pub async fn call(
        &self,
        model: &Arc<Model>,
        seed: Option<Checkpoint>,
        messages: Vec<EventKind>,
    ) -> anyhow::Result<FeedPosition> {
        let (model, (reply, answer)) = (model.clone(), oneshot::channel());
        // A call that cannot be sent is dropped, and so gets no answer.
        drop(
            self.host
                .calls
                .send(FeedCall {
                    model,
                    seed,
                    messages,
                    reply,
                })
                .await,
        );
        answer.await.context("the daemon is stopping")?
    }
}

impl Connection {
    /// Whether a source's entity exists, or its statistic if it is one that has no entity.
    pub fn has(&self, feed: &Feed) -> bool {
        let is_statistic = |id: &str| is_external_statistic(id) && self.statistics.contains_key(id);
        (feed.entity()).is_none_or(|id| self.live.borrow().entity(id).is_some() || is_statistic(id))
    }

    /// Why a source can have no value, if that is the config's fault.
    pub fn lacks(&self, feed: &Feed) -> Option<String> {
        let (is_known, id) = (self.has(feed), feed.entity()?);
        let live = self.live.borrow();
        if !is_known {
            let others = self
                .ids
                .iter()
                .map(String::as_str)
                .filter(|other| *other != id);
            return Some(match (live.new_id(id), closest(id, others)) {
                (Some(new), _) => {
                    format!("{id} has been renamed to {new}; change it in the config")
                }
                (None, Some(hint)) => format!("Home Assistant has no {id}; did you mean {hint}?"),
                (None, None) => {
                    format!("Home Assistant has no {id}; it may have been renamed or removed")
                }
            });
        }
        let (Feed::State { attribute, .. }, Some(entity)) = (feed, live.entity(id)) else {
            return None;
        };
        let name = attribute.split('.').next().unwrap_or_default();
        let has = |name: &str| entity.attributes.contains_key(name);
        (entity.has_state() && !attribute.is_empty() && !has(attribute) && !has(name)).then(|| {
            let names = Vec::from_iter(entity.attributes.keys().map(String::as_str));
            format!(
                "{id} has no attribute \"{attribute}\"; it has {}",
                names.join(", ")
            )
        })
    }
}
