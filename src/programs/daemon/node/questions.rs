//! Puts the page's questions to all engines of the cluster.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::cluster::{INTAKE, Nats};
use crate::http::{EngineAnswer, Question};
use crate::partition::{Ask, Asker};

/// How long a node may take to answer. One page takes many questions, so for a while after one has not, it has less.
const PATIENCE: Duration = Duration::from_millis(1500);
const SHORT_PATIENCE: Duration = Duration::from_millis(300);

#[derive(Default)]
pub struct Questions {
    /// When the latest answer came, if it was partial.
    partial: Mutex<Option<Instant>>,
}

impl Questions {
    pub async fn put(&self, nats: &Nats, question: Question) -> Option<EngineAnswer> {
        let partial = || self.partial.lock().unwrap_or_else(PoisonError::into_inner);
        let is_brief = partial().is_some_and(|when| when.elapsed() < SHORT_PATIENCE);
        let ask = Ask::Status(serde_json::to_vec(&question).ok()?);
        let mut asker = Asker::<Vec<u8>>::new(nats, ask, 0..=INTAKE, 0);
        let patience = if is_brief { SHORT_PATIENCE } else { PATIENCE };
        asker.round(patience).await.ok()?;
        let read = |json: &Vec<u8>| serde_json::from_slice(json).ok();
        let answers: Vec<EngineAnswer> = asker.answers.values().filter_map(read).collect();
        let is_partial = answers.len() <= INTAKE;
        *partial() = is_partial.then(Instant::now);
        (!answers.is_empty()).then(|| EngineAnswer {
            is_partial,
            ..EngineAnswer::sum(answers)
        })
    }
}
