//! SenML packs (RFC 8428): a JSON list of named values, with a base name, time, unit and value.

use std::collections::{BTreeMap, HashMap};

use super::ParsedNumber;
use super::record::{NodeKind, OwnTime, Record, Records, Text, TreeNode, close};
use crate::time::{Micros, SECOND};

/// RFC 8428 takes smaller times as relative to now.
const FIRST_ABSOLUTE_SECOND: f64 = (1 << 28) as f64;
/// A base name or unit is repeated for each record, so it must be bounded.
const MAX_BASE_BYTES: usize = 256;
const VALUE_LABELS: [&str; 5] = ["v", "vb", "vs", "vd", "s"];

const BASE_LABELS: [&str; 6] = ["bn", "bt", "bu", "bv", "bs", "bver"];

/// One value, under its name.
struct SenmlValue<'a> {
    base_name: Text<'a>,
    node: TreeNode<'a>,
    unit: Text<'a>,
}

/// One record for each time in the pack, or `None` if the JSON is not SenML.
pub(super) fn unpack<'a>(pack: &Record<'a>) -> Option<Records<'a>> {
    if pack.nodes[0].kind != NodeKind::List {
        return None;
    }
    let mut times: BTreeMap<OwnTime, Vec<SenmlValue>> = BTreeMap::new();
    // The one unit that each name has had, or `None` once it has had several.
    let mut units: HashMap<(Text, Text), Option<Text>> = HashMap::new();
    let (mut base_name, mut base_unit) = (Text::default(), Text::default());
    let (mut base_time, mut base_value, mut base_sum) = (0.0, None, None);
    for entry in pack.children(0) {
        let field = |label: &str| Some(&pack.nodes[pack.find(entry, label.as_bytes())?]);
        let text = |label: &str| Some(field(label)?.text.clone());
        let number = |label: &str| match field(label)?.value().number() {
            ParsedNumber::Value(number) => Some(number),
            _ => None,
        };
        base_name = text("bn").unwrap_or(base_name);
        base_unit = text("bu").unwrap_or(base_unit);
        base_time = number("bt").unwrap_or(base_time);
        base_value = number("bv").or(base_value);
        base_sum = number("bs").or(base_sum);
        let name = text("n");
        let value = VALUE_LABELS.iter().find_map(|&l| Some((l, text(l)?)));
        let is_base = || value.is_none() && BASE_LABELS.iter().any(|label| field(label).is_some());
        if name.is_none() && base_name.is_empty() && !is_base()
            || base_name.len().max(base_unit.len()) > MAX_BASE_BYTES
        {
            return None;
        }
        let Some((label, value)) = value else {
            continue;
        };
        let base = match label {
            "v" => base_value,
            "s" => base_sum,
            _ => None,
        };
        let mut node = TreeNode::plain(name.unwrap_or_default(), value);
        if let Some(sum) = base.and_then(|base| Some(base + number(label)?)) {
            node.text = format!("{sum:?}").into_bytes().into();
        }
        let unit = text("u").unwrap_or_else(|| base_unit.clone());
        let known = units.entry((base_name.clone(), node.key.clone()));
        known
            .or_insert_with(|| Some(unit.clone()))
            .take_if(|known| *known != unit);
        let values = times
            .entry(own_time(base_time + number("t").unwrap_or(0.0)))
            .or_default();
        values.push(SenmlValue {
            base_name: base_name.clone(),
            node,
            unit,
        });
    }
    let has_one_unit = |entry: &SenmlValue<'a>| {
        units[&(entry.base_name.clone(), entry.node.key.clone())].is_some()
    };
    let records: Records = times
        .iter()
        .map(|(time, entries)| record(*time, entries, has_one_unit))
        .collect();
    (!records.is_empty()).then_some(records)
}

fn own_time(seconds: f64) -> OwnTime {
    /// The year 9999.
    const MAX_SECONDS: f64 = 253e9;
    let micros = (seconds.clamp(-MAX_SECONDS, MAX_SECONDS) * SECOND as f64).round() as Micros;
    match seconds < FIRST_ABSOLUTE_SECOND {
        true => OwnTime::AfterArrival(micros),
        false => OwnTime::Absolute(micros),
    }
}

/// A value with a unit is `NAME.UNIT`, and also `NAME` unless that has several.
fn record<'a>(
    time: OwnTime,
    entries: &[SenmlValue<'a>],
    has_one_unit: impl Fn(&SenmlValue<'a>) -> bool,
) -> Record<'a> {
    let mut nodes = vec![TreeNode::of_kind(&[], NodeKind::Groups)];
    for group in entries.chunk_by(|a, b| a.base_name == b.base_name) {
        let (index, base_name) = (nodes.len(), &group[0].base_name);
        nodes.push(TreeNode::of_kind(base_name.clone(), NodeKind::Object));
        for entry @ SenmlValue { node, unit, .. } in group {
            let is_alone = has_one_unit(entry) || unit.is_empty();
            nodes.extend(is_alone.then(|| node.clone()));
            if !unit.is_empty() {
                let dot: &[u8] = if node.key.is_empty() { b"" } else { b"." };
                let kind = if is_alone {
                    NodeKind::Alias
                } else {
                    NodeKind::Plain
                };
                nodes.push(TreeNode {
                    kind,
                    ..TreeNode::plain([&node.key, dot, unit].concat(), node.text.clone())
                });
            }
        }
        if !base_name.is_empty() {
            nodes.push(TreeNode::plain(b"bn", base_name.clone()));
        }
        close(&mut nodes, index);
    }
    close(&mut nodes, 0);
    Record {
        time: Some(time),
        ..Record::new(nodes)
    }
}
