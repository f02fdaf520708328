//! A payload whose metrics have been given their names, as records.

use std::collections::BTreeMap;

use prost::Message;

use super::templates::flatten;
use super::wire::{self, Payload, Scalar};
use crate::decode::record::{NodeKind, OwnTime, Record, Records, TreeNode, close};
use crate::fault::Fault;
use crate::time::{MILLISECOND, Micros};

/// The year 9999.
const LATEST_MILLISECOND: u64 = 253_000_000_000_000;

/// A negative number may or may not have its sign extended to the width of its field.
fn text(value: Scalar, datatype: u32) -> String {
    let whole = |bits: u64| match datatype {
        wire::INT8 => (bits as i8).to_string(),
        wire::INT16 => (bits as i16).to_string(),
        wire::INT32 => (bits as i32).to_string(),
        wire::INT64 => (bits as i64).to_string(),
        _ => bits.to_string(),
    };
    match value {
        Scalar::Int(bits) => whole(bits.into()),
        Scalar::Long(bits) => whole(bits),
        Scalar::Float(number) => format!("{number:?}"),
        Scalar::Double(number) => format!("{number:?}"),
        Scalar::Boolean(on) => on.to_string(),
        Scalar::Text(text) => text,
    }
}

/// One record for each time. Metrics without a name are left out.
pub fn parse<'a>(payload: &[u8]) -> Result<Records<'a>, Fault> {
    let payload = Payload::decode(payload).map_err(wire::malformed)?;
    let (timestamp, list) = (payload.timestamp, flatten(payload.metrics)?);
    let top = list.into_iter().filter(|listed| listed.parent.is_none());
    let metrics = top.map(|listed| listed.metric);
    let root = || vec![TreeNode::of_kind(&[], NodeKind::Object)];
    let mut times = BTreeMap::new();
    for metric in metrics.filter(|metric| !metric.name.is_empty()) {
        let time = metric.timestamp.or(timestamp);
        let time = time.filter(|time| (1..LATEST_MILLISECOND).contains(time));
        let order = (time.is_none(), time, !metric.is_historical);
        let nodes = times.entry(order).or_insert_with(root);
        let (is_usable, name) = (metric.is_usable(), metric.name.into_bytes());
        nodes.push(match metric.value {
            _ if !is_usable => TreeNode::of_kind(name, NodeKind::Null),
            Some(value) => TreeNode::plain(name, text(value, metric.datatype).into_bytes()),
            None => TreeNode::of_kind(name, NodeKind::Object),
        });
    }
    if times.is_empty() {
        times.insert((true, None, true), root());
    }
    let record = |((_, time, is_current), mut nodes): ((bool, Option<u64>, bool), Vec<_>)| {
        close(&mut nodes, 0);
        let time = time.map(|time| OwnTime::Absolute(time as Micros * MILLISECOND));
        Record {
            time,
            is_historical: !is_current,
            ..Record::new(nodes)
        }
    };
    Ok(times.into_iter().map(record).collect())
}
