//! What is asked of the partitions wherever they are, and of the intake.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use angd_core::cluster::partition;
use angd_core::engine::{AlarmAction, Checkpoint, Order, StateId};
use angd_core::stored::{self, FORMAT};
use angd_core::time::Micros;
use anyhow::{Context, bail};
use bincode::{Decode, Encode};
use tokio::time::{Instant, timeout};

use super::part::PartitionEngine;
use crate::cluster::{Nats, Recipient};
use crate::durable::{decode_checkpoint, encode_checkpoint};
use crate::http::Question;

/// Each says what it is answered with.
#[derive(Clone, Encode, Decode)]
pub enum Ask {
    /// The page's question as JSON: its answer as JSON.
    Status(Vec<u8>),
    /// A `FleetSurvey`.
    FleetSurvey { model: String },
    /// An `InstanceListing`.
    Listing { model: String, key: Option<String> },
    /// The checkpoints of an instance and of its watch.
    Fetch { model: String, key: String },
    /// Each key that it has learned samples for, with their count.
    Learned {
        model: String,
        meaning: u64,
        keys: Vec<String>,
    },
    /// The rows.
    Export { model: String, key: String },
    /// Why this checkpoint could not be seeded, if there is a reason.
    CheckSeed { format: u32, checkpoint: Vec<u8> },
    /// The rows, if it has a watch.
    ExportAlarms { model: String, key: String },
    /// Each key that it has a watch for, with why that would refuse the command.
    CheckAlarmAction {
        model: String,
        keys: Vec<String>,
        action: AlarmAction,
    },
    /// Each model's name and meaning, with its number of instances, used or not.
    InstanceCounts,
    /// If it has the instance: the answer as JSON, or why there is none.
    WhatIf {
        model: String,
        key: String,
        json: String,
    },
    /// The rows, if it predicts a number or a class.
    ExportPredictions { model: String, key: String },
}

/// An ask on its way, for these places once they have had a frame.
#[derive(Encode, Decode)]
pub struct AddressedAsk {
    pub ask: Ask,
    pub places: Vec<usize>,
    pub frame: u64,
}

/// For the intake to put in the journal.
#[derive(Encode, Decode)]
pub enum IntakeRequest {
    Events(WantedEvents),
    Order(Order),
    /// From `Settings::to_toml`.
    Settings(String),
}

/// The events that a node's engines want.
#[derive(Default, PartialEq, Encode, Decode)]
pub struct WantedEvents {
    pub tick: bool,
    /// Each is a model and a key.
    pub slices: Vec<(String, String)>,
}

/// The reply for those of the parts that are asked, unless one of them is not that far yet.
pub fn reply_to<'p>(
    asked: &AddressedAsk,
    parts: impl Iterator<Item = &'p mut PartitionEngine>,
    now: Micros,
) -> Option<Vec<u8>> {
    let mut parts: Vec<_> = parts
        .filter(|part| asked.places.contains(&part.place))
        .collect();
    parts.iter().all(|part| part.frame >= asked.frame).then(|| {
        // An ask only reads, so one that fails need not stop the learning.
        let answer = |part: &mut &mut PartitionEngine| {
            let bytes = catch_unwind(AssertUnwindSafe(|| answer(part, &asked.ask, now)));
            Some((part.place, bytes.ok()??))
        };
        stored::encode(&parts.iter_mut().filter_map(answer).collect::<Vec<_>>())
    })
}

fn answer(part: &mut PartitionEngine, ask: &Ask, now: Micros) -> Option<Vec<u8>> {
    let engine = &mut part.engine;
    Some(match ask {
        Ask::Status(json) => {
            let question: Question = serde_json::from_slice(json).ok()?;
            stored::encode(&serde_json::to_vec(&question.put_to(engine, now)).ok()?)
        }
        Ask::FleetSurvey { model } => stored::encode(&engine.fleet_survey(model)),
        Ask::InstanceCounts => stored::encode(&part.instance_counts()),
        Ask::Listing { model, key } => stored::encode(&part.listing(model, key.as_deref())),
        Ask::Fetch { model, key } => {
            let ids = engine.states_of(model, key);
            let states = ids.iter().filter_map(|id| engine.checkpoint(id));
            let encoded = states.map(|state| encode_checkpoint(&state));
            stored::encode(&Vec::from_iter(encoded))
        }
        Ask::Learned {
            model,
            meaning,
            keys,
        } => {
            let id = |key: &String| StateId {
                model: model.clone(),
                meaning: *meaning,
                key: Some(key.clone()),
            };
            let counts = keys.iter().map(|key| (key, engine.learned(&id(key))));
            stored::encode(&counts.filter(|(_, count)| *count > 0).collect::<Vec<_>>())
        }
        Ask::Export { model, key } => {
            stored::encode(&engine.export(model, key).unwrap_or_default())
        }
        Ask::ExportAlarms { model, key } => stored::encode(&engine.export_alarms(model, key)),
        Ask::ExportPredictions { model, key } => {
            stored::encode(&engine.export_predictions(model, key))
        }
        Ask::CheckAlarmAction {
            model,
            keys,
            action,
        } => stored::encode(&engine.check_alarm_action(model, keys, *action)),
        Ask::WhatIf { model, key, json } => {
            stored::encode(&engine.what_if_text(model, key, json, now))
        }
        Ask::CheckSeed { format, checkpoint } => stored::encode(
            &decode_checkpoint(*format, checkpoint).and_then(|state| engine.check_seed(&state)),
        ),
    })
}

/// Gathers the answers to one ask.
pub struct Asker<'n, T> {
    nats: &'n Nats,
    /// Its places are those that have not answered.
    asked: AddressedAsk,
    pub answers: BTreeMap<usize, T>,
}

impl<'n, T: Decode<()>> Asker<'n, T> {
    pub fn new(
        nats: &'n Nats,
        ask: Ask,
        places: impl IntoIterator<Item = usize>,
        frame: u64,
    ) -> Self {
        let asked = AddressedAsk {
            ask,
            places: places.into_iter().collect(),
            frame,
        };
        Self {
            nats,
            asked,
            answers: BTreeMap::new(),
        }
    }

    /// Asks once, and waits until all have answered, or until nothing has come for `patience`.
    pub async fn round(&mut self, patience: Duration) -> anyhow::Result<()> {
        let call = stored::encode(&self.asked);
        let mut replies = timeout(patience, self.nats.call(Recipient::Engines, &call)).await??;
        while !self.asked.places.is_empty()
            && let Some(reply) = replies.within(patience).await
        {
            for (place, bytes) in stored::decode::<Vec<(usize, Vec<u8>)>>(&reply.bytes)? {
                self.answers.insert(place, stored::decode(&bytes)?);
                self.asked.places.retain(|other| *other != place);
            }
        }
        Ok(())
    }

    /// Asks until all have answered. A partition may be on its way to another node, or far behind.
    pub async fn all(mut self) -> Vec<T> {
        const PATIENCE: Duration = Duration::from_millis(500);

        // An answer may take long to make, or to come behind others.
        let mut patience = Duration::ZERO;
        while !self.asked.places.is_empty() {
            patience = PATIENCE.max(patience + patience / 4);
            if self.round(patience).await.is_err() {
                tokio::time::sleep(PATIENCE).await;
            }
        }
        self.answers.into_values().collect()
    }
}

/// The state of an instance and of its watch, as of a frame or later.
pub async fn fetch(nats: &Nats, model: &str, key: &str, frame: u64) -> Vec<Checkpoint> {
    let ask = Ask::Fetch {
        model: model.to_owned(),
        key: key.to_owned(),
    };
    let asker = Asker::<Vec<Vec<u8>>>::new(nats, ask, [partition(model, key)], frame);
    let decode = |bytes: &Vec<u8>| decode_checkpoint(FORMAT, bytes).ok();
    asker
        .all()
        .await
        .iter()
        .flatten()
        .filter_map(decode)
        .collect()
}

/// Returns once the journal has it.
pub async fn ask_intake(nats: &Nats, request: &IntakeRequest) -> anyhow::Result<()> {
    const PATIENCE: Duration = Duration::from_secs(30);
    const PING_PATIENCE: Duration = Duration::from_millis(500);

    let call = async |request: &IntakeRequest| {
        let bytes = stored::encode(request);
        nats.call(Recipient::Intake, &bytes).await?.next().await
    };
    // The intake may be on its way to another node, and a request must not be made twice.
    let until = Instant::now() + PATIENCE;
    let ping = IntakeRequest::Events(WantedEvents::default());
    while !matches!(timeout(PING_PATIENCE, call(&ping)).await, Ok(Ok(_))) {
        if Instant::now() > until {
            bail!(
                "nothing was done, because no node of the cluster can write the journal; see angd status"
            );
        }
    }
    let reply = timeout(PATIENCE, call(request))
        .await
        .context("the cluster did not answer; this is either done in full or not at all")??;
    stored::decode::<Result<(), String>>(&reply.bytes)?.map_err(anyhow::Error::msg)
}
