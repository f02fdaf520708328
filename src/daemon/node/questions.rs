//! Puts the page's questions to all engines of the cluster.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::cluster::{INTAKE, Nats};
use crate::http::{Answer, Question};
use crate::partition::{Ask, Asker};

/// How long a node may take to answer.
const PATIENCE: Duration = Duration::from_millis(1500);

#[derive(Default)]
pub struct Questions {
    /// The places that did not answer the last time. One page takes many questions, so they are not waited for again.
    silent: Mutex<Option<(Vec<usize>, Instant)>>,
}

impl Questions {
    pub async fn put(&self, nats: &Nats, question: Question) -> Option<Answer> {
        let silent = || self.silent.lock().unwrap_or_else(PoisonError::into_inner);
        let spared = silent()
            .clone()
            .filter(|(_, since)| since.elapsed() < PATIENCE)
            .map(|(places, _)| places);
        let ask = Ask::Status(serde_json::to_vec(&question).ok()?);
        let mut asker = Asker::<Vec<u8>>::new(nats, ask, 0..=INTAKE, 0);
        asker
            .round(PATIENCE, |place| {
                spared
                    .as_ref()
                    .is_none_or(|spared| !spared.contains(&place))
            })
            .await
            .ok()?;
        let missing = asker.told.places;
        if !missing.is_empty()
            && spared.is_none_or(|spared| missing.iter().any(|place| !spared.contains(place)))
        {
            *silent() = Some((missing.clone(), Instant::now()));
        }
        let answers: Vec<Answer> = asker
            .answers
            .values()
            .filter_map(|json| serde_json::from_slice(json).ok())
            .collect();
        let is_partial = answers.len() <= INTAKE;
        (!answers.is_empty()).then(|| Answer {
            is_partial,
            ..Answer::sum(answers)
        })
    }
}
