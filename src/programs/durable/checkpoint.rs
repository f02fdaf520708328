//! A checkpoint's name in a store, and its bytes. Pure.

use angd_core::config::Model;
use angd_core::engine::{Checkpoint, StateId};
use angd_core::stored::{self, journal::Head};
use angd_core::topic::file_name;

use crate::store::{Change, CheckpointGroup, CheckpointName};

/// The item with what a model itself holds, beside those of its instances.
pub const OWN_ITEM: &str = "model";

pub fn group(model: &str, meaning: u64) -> CheckpointGroup {
    CheckpointGroup {
        model: file_name(model),
        meaning: format!("{meaning:016x}"),
    }
}

pub fn group_of(model: &Model) -> CheckpointGroup {
    group(&model.name, model.meaning)
}

pub fn item(key: Option<&str>) -> String {
    key.map_or(OWN_ITEM.into(), |key| format!("i-{}", file_name(key)))
}

pub fn name(id: &StateId) -> CheckpointName {
    CheckpointName {
        group: group(&id.model, id.meaning),
        item: item(id.key.as_deref()),
    }
}

/// For the log. In a folder, it is the way to the file.
pub fn spell(CheckpointName { group, item }: &CheckpointName) -> String {
    format!("{}/{}/{item}", group.model, group.meaning)
}

pub fn save(checkpoint: &Checkpoint) -> Change {
    Change::Save(name(&checkpoint.id), encode(checkpoint))
}

pub fn encode(checkpoint: &Checkpoint) -> Vec<u8> {
    let head = stored::encode(&Head {
        model: checkpoint.id.model.clone(),
        meaning: checkpoint.id.meaning,
        key: checkpoint.id.key.clone(),
        last_event: checkpoint.last_event,
    });
    let length = (head.len() as u32).to_le_bytes();
    [&length, &head[..], &checkpoint.body].concat()
}

pub fn decode(format: u32, bytes: &[u8]) -> Result<Checkpoint, String> {
    let (head, body) = (bytes.split_first_chunk())
        .and_then(|(length, rest)| rest.split_at_checked(u32::from_le_bytes(*length) as usize))
        .ok_or("its head is cut short")?;
    let head: Head = stored::decode(head).map_err(|error| error.to_string())?;
    Ok(Checkpoint {
        id: StateId {
            model: head.model,
            meaning: head.meaning,
            key: head.key,
        },
        last_event: head.last_event,
        format,
        body: body.to_vec(),
    })
}
