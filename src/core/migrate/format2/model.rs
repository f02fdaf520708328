//! Version 1 of the section `model`, which did not follow the `seq` of Sparkplug nodes.

use bincode::{Decode, Encode};

use crate::stored::{self, Drops, PendingInputs, Pool, sections};

sections!(Shared: "model" 1);

#[derive(Encode, Decode)]
pub struct Shared {
    drops: Drops,
    pending: PendingInputs,
    latest: PendingInputs,
    past_counts: [u64; 4],
    pool: Pool,
    births: Vec<(String, Birth)>,
}

#[derive(Encode, Decode)]
struct Birth {
    session: Option<u64>,
    wanted: u64,
    metrics: Option<Vec<Declared>>,
}

#[derive(Encode, Decode)]
struct Declared {
    name: String,
    alias: Option<u64>,
    datatype: u32,
}

pub fn upgrade(old: Shared) -> stored::ModelState {
    let mut births = stored::Births {
        hears_part: true,
        ..Default::default()
    };
    let declared = |old: Declared| stored::Declared {
        name: old.name,
        parent: String::new(),
        alias: old.alias,
        datatype: old.datatype,
    };
    for (topic, old) in old.births {
        if old.session.is_some() {
            let sequence = stored::Sequence {
                session: old.session,
                ..Default::default()
            };
            births.nodes.push((topic.clone(), sequence));
        }
        let birth = stored::Birth {
            wanted: old.wanted,
            delivered: u64::MAX,
            metrics: old
                .metrics
                .map(|all| all.into_iter().map(declared).collect()),
            ..Default::default()
        };
        births.senders.push((topic, birth));
    }
    stored::ModelState {
        drops: old.drops,
        pending: old.pending,
        latest: old.latest,
        past_counts: old.past_counts,
        pool: old.pool,
        births,
    }
}
