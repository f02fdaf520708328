//! A payload's metrics, and the names that a birth gives them. A member of a template is named
//! `INSTANCE/MEMBER`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::iter::zip;

use prost::Message;

use super::compression;
use super::templates::{ListedMetric, flatten};
use super::wire::{self, Metric, Payload, Scalar};
use crate::decode::limits::MAX_VALUES;
use crate::fault::Fault;
use crate::time::{MILLISECOND, Micros};

/// A member with a longer name is left out. Without a bound, an instance with a long name and many members
/// would cost their product.
const MAX_MEMBER_NAME_BYTES: usize = 256;

/// What a birth says of one metric.
#[derive(Clone, Debug, PartialEq)]
pub struct Declared {
    pub name: String,
    /// The name of the template instance that it is a member of, or empty. Its alias holds only there.
    pub parent: String,
    pub alias: Option<u64>,
    pub datatype: u32,
}
crate::mirror!(Declared {
    name,
    parent,
    alias,
    datatype
});

pub struct Metrics {
    /// In milliseconds, on the node's clock.
    pub timestamp: Option<u64>,
    pub seq: Option<u8>,
    list: Vec<ListedMetric>,
}

/// Metrics with their whole names and their types.
pub struct Resolved {
    timestamp: Option<u64>,
    metrics: Vec<Metric>,
    /// Whether some metrics could not be named, for want of a birth.
    pub lacks_birth: bool,
}

impl Resolved {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.metrics.iter().map(|metric| metric.name.as_str())
    }

    pub fn is_empty(&self) -> bool {
        self.metrics.is_empty()
    }

    /// The metrics as a payload for `Format::Sparkplug`.
    pub fn payload(&self) -> Vec<u8> {
        encode(self.timestamp, &self.metrics)
    }
}

impl Metrics {
    /// A compressed payload may come to `limit` bytes.
    pub fn decode(payload: &[u8], limit: usize) -> Result<Self, Fault> {
        let payload = compression::open(payload, limit)?;
        Ok(Self {
            timestamp: payload.timestamp,
            // Some nodes count on past 255.
            seq: payload.seq.map(|seq| seq as u8),
            list: flatten(payload.metrics)?,
        })
    }

    /// The number by which a node's death is matched to its birth.
    pub fn session(&self) -> Option<u64> {
        let is_it =
            |listed: &&ListedMetric| listed.parent.is_none() && listed.metric.name == "bdSeq";
        match self.list.iter().find(is_it)?.metric.value {
            Some(Scalar::Long(number)) => Some(number),
            Some(Scalar::Int(number)) => Some(number.into()),
            _ => None,
        }
    }

    pub fn has_aliases(&self) -> bool {
        self.list.iter().any(|listed| listed.metric.name.is_empty())
    }

    /// The whole name of each metric, as far as `birth` tells it.
    fn names<'n>(&'n self, birth: &'n [Declared]) -> Vec<Option<Cow<'n, str>>> {
        let mut names: Vec<Option<Cow<str>>> = Vec::with_capacity(self.list.len());
        for ListedMetric { metric, parent } in &self.list {
            let parent = parent.map_or(Some(""), |parent| names[parent].as_deref());
            let name = match (parent, metric.name.as_str()) {
                (None, _) => None,
                (Some(parent), "") => {
                    let mut aliased = birth.iter().filter(|known| known.alias == metric.alias);
                    let known =
                        aliased.find(|known| known.alias.is_some() && known.parent == parent);
                    known.map(|known| known.name.as_str().into())
                }
                (Some(""), name) => Some(name.into()),
                (Some(parent), name) => (parent.len() + name.len() < MAX_MEMBER_NAME_BYTES)
                    .then(|| format!("{parent}/{name}").into()),
            };
            names.push(name);
        }
        names
    }

    /// For a birth message: the metrics that are `wanted`, and the template instances that they are members
    /// of.
    pub fn declared(&self, wanted: impl Fn(&str) -> bool) -> Vec<Declared> {
        let (names, mut by_name) = (self.names(&[]), BTreeMap::new());
        let mut has_wanted_member = vec![false; names.len()];
        for (index, ListedMetric { metric, parent }) in self.list.iter().enumerate().rev() {
            let is_kept = |name: &&str| has_wanted_member[index] || wanted(name);
            let Some(name) = names[index].as_deref().filter(is_kept) else {
                continue;
            };
            if let Some(parent) = *parent {
                has_wanted_member[parent] = true;
            }
            let parent = parent.and_then(|parent| names[parent].as_deref());
            // A historical value may come beside the current one, and need not repeat its alias.
            let known = by_name.entry(name).or_insert_with(|| Declared {
                name: name.to_owned(),
                parent: parent.unwrap_or_default().to_owned(),
                alias: None,
                datatype: metric.datatype,
            });
            known.alias = known.alias.or(metric.alias);
        }
        by_name.into_values().collect()
    }

    /// A birth's current values hold as of the birth, though each has the time of its last change.
    pub fn as_birth(&self) -> Resolved {
        let named = |(ListedMetric { metric, .. }, name): (&ListedMetric, Option<Cow<str>>)| {
            let born = self.timestamp.filter(|_| !metric.is_historical);
            Some(Metric {
                name: name?.into_owned(),
                timestamp: born.or(metric.timestamp),
                ..metric.clone()
            })
        };
        Resolved {
            timestamp: self.timestamp,
            metrics: zip(&self.list, self.names(&[])).filter_map(named).collect(),
            lacks_birth: false,
        }
    }

    /// Of data: the metrics that are `wanted`. A birth that `is_outdated` may have been replaced by another, so
    /// it only gives the type of a metric that has a name and no type.
    pub fn resolve(
        &self,
        birth: Option<&[Declared]>,
        is_outdated: bool,
        wanted: impl Fn(&str) -> bool,
    ) -> Resolved {
        let (known, aliases) = (birth.unwrap_or_default(), birth.filter(|_| !is_outdated));
        let (mut metrics, mut lacks_birth) = (Vec::new(), aliases.is_none() && self.has_aliases());
        let names = self.names(aliases.unwrap_or_default());
        for (ListedMetric { metric, .. }, name) in zip(&self.list, names) {
            let Some(name) = name else {
                continue;
            };
            // A template instance without a value need not list its members.
            if !metric.is_usable() && metric.value.is_none() {
                let members = known
                    .iter()
                    .filter(|known| !known.parent.is_empty() && is_under(&known.parent, &name));
                let null = |member: &Declared| Metric {
                    name: member.name.clone(),
                    timestamp: metric.timestamp,
                    is_historical: metric.is_historical,
                    is_null: true,
                    ..Metric::default()
                };
                let room = MAX_VALUES.saturating_sub(metrics.len());
                metrics.extend(members.map(null).take(room));
            }
            if !wanted(&name) {
                continue;
            }
            let datatype = match known.iter().find(|known| known.name == name) {
                Some(known) if !is_outdated || metric.datatype == 0 => known.datatype,
                // Only the type tells whether a whole number has a sign.
                None if metric.datatype == 0
                    && matches!(metric.value, Some(Scalar::Int(_) | Scalar::Long(_))) =>
                {
                    lacks_birth = true;
                    continue;
                }
                _ => metric.datatype,
            };
            metrics.push(Metric {
                name: name.into_owned(),
                datatype,
                ..metric.clone()
            });
        }
        Resolved {
            timestamp: self.timestamp,
            metrics,
            lacks_birth,
        }
    }
}

/// Whether a name is that of a template instance, or of something in it.
fn is_under(name: &str, instance: &str) -> bool {
    let rest = name.strip_prefix(instance);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn encode(timestamp: Option<u64>, metrics: &[Metric]) -> Vec<u8> {
    let metrics = metrics.iter().map(|metric| metric.encode_to_vec().into());
    let payload = Payload {
        timestamp,
        metrics: metrics.collect(),
        ..Payload::default()
    };
    payload.encode_to_vec()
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
    encode(timestamp, &[metric])
}
