//! SenML packs (RFC 8428): a JSON list of named values, with a base name, time and value.

use std::collections::BTreeMap;

use super::Number;
use super::record::{Kind, Node, OwnTime, Record, Records, Text, close};
use crate::time::{Micros, SECOND};

/// RFC 8428 takes smaller times as relative to now.
const FIRST_ABSOLUTE_SECOND: f64 = (1 << 28) as f64;
/// The base name is repeated for each time, so it must be bounded.
const MAX_BASE_NAME_BYTES: usize = 256;
const VALUE_LABELS: [&str; 5] = ["v", "vb", "vs", "vd", "s"];

/// One record for each time in the pack, or `None` if the JSON is not SenML.
pub(super) fn unpack<'a>(pack: &Record<'a>) -> Option<Records<'a>> {
    if pack.nodes[0].kind != Kind::List {
        return None;
    }
    let mut times: BTreeMap<Option<OwnTime>, Vec<(Text, Node)>> = BTreeMap::new();
    let (mut base_name, mut base_time, mut base_value, mut base_sum) =
        (Text::default(), None, None, None);
    for entry in pack.children(0) {
        let field = |label: &str| Some(&pack.nodes[pack.find(entry, label.as_bytes())?]);
        let number = |label: &str| match field(label)?.value().number() {
            Number::Value(number) => Some(number),
            _ => None,
        };
        if let Some(name) = field("bn") {
            base_name = name.text.clone();
        }
        base_time = number("bt").or(base_time);
        base_value = number("bv").or(base_value);
        base_sum = number("bs").or(base_sum);
        let name = field("n").map(|name| name.text.clone());
        if name.is_none() && base_name.is_empty() || base_name.len() > MAX_BASE_NAME_BYTES {
            return None;
        }
        let Some((label, value)) = VALUE_LABELS.iter().find_map(|&l| Some((l, field(l)?))) else {
            continue;
        };
        let base = match label {
            "v" => base_value,
            "s" => base_sum,
            _ => None,
        };
        let mut node = Node::plain(name.unwrap_or_default(), value.text.clone());
        if let Some(sum) = base.and_then(|base| Some(base + number(label)?)) {
            node.text = format!("{sum:?}").into_bytes().into();
        }
        let seconds = [base_time, number("t")].into_iter().flatten();
        let time = seconds.reduce(|base, offset| base + offset).map(own_time);
        let values = times.entry(time.flatten()).or_default();
        values.push((base_name.clone(), node));
    }
    // A value without a time is from now, and so the newest.
    let untimed = times.remove_entry(&None);
    let records: Records = times.into_iter().chain(untimed).map(record).collect();
    (!records.is_empty()).then_some(records)
}

fn own_time(seconds: f64) -> Option<OwnTime> {
    /// The year 9999.
    const MAX_SECONDS: f64 = 253e9;
    let micros = (seconds.clamp(-MAX_SECONDS, MAX_SECONDS) * SECOND as f64).round() as Micros;
    match micros {
        0 => None,
        _ if seconds < FIRST_ABSOLUTE_SECOND => Some(OwnTime::AfterArrival(micros)),
        _ => Some(OwnTime::Absolute(micros)),
    }
}

fn record<'a>((time, values): (Option<OwnTime>, Vec<(Text<'a>, Node<'a>)>)) -> Record<'a> {
    let mut nodes = vec![Node::of_kind(&[], Kind::Groups)];
    for group in values.chunk_by(|a, b| a.0 == b.0) {
        let (index, base_name) = (nodes.len(), &group[0].0);
        nodes.push(Node::of_kind(base_name.clone(), Kind::Object));
        nodes.extend(group.iter().map(|(_, node)| node.clone()));
        if !base_name.is_empty() {
            nodes.push(Node::plain(b"bn", base_name.clone()));
        }
        close(&mut nodes, index);
    }
    close(&mut nodes, 0);
    Record { nodes, time }
}
