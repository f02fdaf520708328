//! A payload's metrics: their names from a birth, and their values as records.

use std::collections::BTreeMap;

use prost::Message;

use super::wire::{self, Metric, Payload, Scalar};
use crate::decode::limits::{MAX_VALUES, too_many_values};
use crate::decode::record::{Kind, Node, OwnTime, Record, Records, close};
use crate::fault::{Fault, Reason};
use crate::time::{MILLISECOND, Micros};

/// The `Quality` property of a value that can be used.
const GOOD: u32 = 192;
/// The year 9999.
const LATEST_MILLISECOND: u64 = 253_000_000_000_000;

/// What a birth says of one metric.
#[derive(Clone, Debug, PartialEq)]
pub struct Declared {
    pub name: String,
    pub alias: Option<u64>,
    pub datatype: u32,
}
crate::mirror!(Declared {
    name,
    alias,
    datatype
});

pub struct Metrics {
    timestamp: Option<u64>,
    metrics: Vec<Metric>,
}

impl Metrics {
    pub fn decode(payload: &[u8]) -> Result<Self, Fault> {
        let malformed = |_| Fault::new(Reason::Malformed, "the payload is not Sparkplug B");
        let Payload { timestamp, metrics } = Payload::decode(payload).map_err(malformed)?;
        if metrics.len() > MAX_VALUES {
            return Err(too_many_values());
        }
        let metrics = metrics
            .into_iter()
            .map(Metric::decode)
            .collect::<Result<_, _>>()
            .map_err(malformed)?;
        Ok(Self { timestamp, metrics })
    }

    /// The number by which a node's death is matched to its birth.
    pub fn session(&self) -> Option<u64> {
        match self
            .metrics
            .iter()
            .find(|metric| metric.name == "bdSeq")?
            .value
        {
            Some(Scalar::Long(number)) => Some(number),
            Some(Scalar::Int(number)) => Some(number.into()),
            _ => None,
        }
    }

    pub fn has_aliases(&self) -> bool {
        self.metrics.iter().any(|metric| metric.name.is_empty())
    }

    /// Of a birth: the metrics that are `wanted`.
    pub fn declared(&self, wanted: impl Fn(&str) -> bool) -> Vec<Declared> {
        let metrics = self.metrics.iter().filter(|metric| wanted(&metric.name));
        let by_name: BTreeMap<_, _> = metrics.map(|metric| (&metric.name, metric)).collect();
        let declare = |&&Metric {
                           ref name,
                           alias,
                           datatype,
                           ..
                       }: &&Metric| Declared {
            name: name.clone(),
            alias,
            datatype,
        };
        by_name.values().map(declare).collect()
    }

    /// A birth's values hold as of the birth, though each has the time of its last change.
    pub fn as_birth(&self) -> Vec<u8> {
        let current = |metric: &Metric| Metric {
            timestamp: self.timestamp.or(metric.timestamp),
            ..metric.clone()
        };
        encode(self.timestamp, self.metrics.iter().map(current))
    }

    /// The metrics that are `wanted`, each with its name and type, as a payload unless there are none; and
    /// whether any could not be told for want of a birth.
    pub fn resolve(
        &self,
        birth: Option<&[Declared]>,
        wanted: impl Fn(&str) -> bool,
    ) -> (Option<Vec<u8>>, bool) {
        let (mut resolved, mut is_unknown) = (Vec::new(), false);
        for metric in &self.metrics {
            let is_it = |declared: &&Declared| match metric.name.as_str() {
                "" => declared.alias.is_some() && declared.alias == metric.alias,
                name => declared.name == name,
            };
            // Only the type tells whether a whole number has a sign.
            let is_untyped = metric.datatype == 0
                && matches!(metric.value, Some(Scalar::Int(_) | Scalar::Long(_)));
            match birth.into_iter().flatten().find(is_it) {
                Some(Declared { name, datatype, .. }) => resolved.push(Metric {
                    name: name.clone(),
                    datatype: *datatype,
                    ..metric.clone()
                }),
                None if metric.name.is_empty() => is_unknown |= birth.is_none(),
                None if !wanted(&metric.name) => {}
                None if is_untyped => is_unknown = true,
                None => resolved.push(metric.clone()),
            }
        }
        (
            (!resolved.is_empty()).then(|| encode(self.timestamp, resolved.into_iter())),
            is_unknown,
        )
    }
}

fn encode(timestamp: Option<u64>, metrics: impl Iterator<Item = Metric>) -> Vec<u8> {
    let metrics = metrics
        .map(|metric| metric.encode_to_vec().into())
        .collect();
    Payload { timestamp, metrics }.encode_to_vec()
}

/// The command that asks a node to publish its births again.
pub fn rebirth(now: Micros) -> Vec<u8> {
    let timestamp = Some((now / MILLISECOND) as u64);
    let metric = Metric {
        name: "Node Control/Rebirth".into(),
        timestamp,
        datatype: wire::BOOLEAN,
        value: Some(Scalar::Boolean(true)),
        ..Metric::default()
    };
    encode(timestamp, [metric].into_iter())
}

fn is_good(metric: &Metric) -> bool {
    let mut properties = metric
        .properties
        .iter()
        .flat_map(|set| set.keys.iter().zip(&set.values));
    properties
        .all(|(key, value)| key != "Quality" || value.int.is_none_or(|quality| quality == GOOD))
}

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
    let Metrics { timestamp, metrics } = Metrics::decode(payload)?;
    let root = || vec![Node::of_kind(&[], Kind::Object)];
    let mut times = BTreeMap::new();
    for metric in metrics.into_iter().filter(|metric| !metric.name.is_empty()) {
        let time = metric
            .timestamp
            .or(timestamp)
            .filter(|time| (1..LATEST_MILLISECOND).contains(time));
        let nodes = times
            .entry((time.is_none(), time, !metric.is_historical))
            .or_insert_with(root);
        let (is_usable, name) = (
            !metric.is_null && is_good(&metric),
            metric.name.into_bytes(),
        );
        nodes.push(match metric.value {
            _ if !is_usable => Node::of_kind(name, Kind::Null),
            Some(value) => Node::plain(name, text(value, metric.datatype).into_bytes()),
            None => Node::of_kind(name, Kind::Object),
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
