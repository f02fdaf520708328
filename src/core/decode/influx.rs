//! Influx line protocol: `measurement[,tag=value…] field=value[,field=value…] [time]`.
//!
//! A quote means something only at the start of a field's value. Such a string may hold anything, a
//! line end too.

use std::collections::HashMap;

use super::limits::{MAX_VALUES, too_many_values};
use super::record::{NodeKind, OwnTime, Record, Records, Text, TreeNode, close};
use super::stamp;
use crate::fault::{Fault, Reason, printable};

struct InfluxLine<'a> {
    /// The measurement, then its tags, then its fields.
    nodes: Vec<TreeNode<'a>>,
    tags: usize,
    time: Option<OwnTime>,
}

/// What is still to be read, and how many values have been.
struct LineCursor<'a> {
    rest: &'a [u8],
    values: usize,
}

fn ends_line(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

fn unescape<'a>(text: &'a [u8], special: &[u8]) -> Text<'a> {
    if !text.contains(&b'\\') {
        return text.into();
    }
    let mut bytes = text.iter().copied().peekable();
    let mut plain = Vec::with_capacity(text.len());
    while let Some(byte) = bytes.next() {
        let escaped = bytes.next_if(|next| byte == b'\\' && special.contains(next));
        plain.push(escaped.unwrap_or(byte));
    }
    plain.into()
}

impl<'a> LineCursor<'a> {
    fn take(&mut self, byte: u8) -> bool {
        let found = self.rest.first() == Some(&byte);
        self.rest = &self.rest[usize::from(found)..];
        found
    }

    fn spaces(&mut self) {
        while self.take(b' ') || self.take(b'\t') {}
    }

    /// Up to a byte that `stops` it and is not after a backslash.
    fn until(&mut self, stops: impl Fn(u8) -> bool) -> &'a [u8] {
        let mut escaped = false;
        let end = self.rest.iter().position(|&byte| {
            let stop = (!escaped || ends_line(byte)) && stops(byte);
            escaped = !escaped && byte == b'\\';
            stop
        });
        let taken;
        (taken, self.rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        taken
    }

    fn name(&mut self, stops: &[u8]) -> Text<'a> {
        let name = self.until(|byte| stops.contains(&byte) || ends_line(byte));
        unescape(name, b" ,=\\")
    }

    fn key(&mut self) -> Option<Text<'a>> {
        self.values += 1;
        let key = self.name(b" ,=");
        (self.values <= MAX_VALUES && !key.is_empty() && self.take(b'=')).then_some(key)
    }

    fn field_value(&mut self) -> Option<Text<'a>> {
        if self.take(b'"') {
            let text = self.until(|byte| byte == b'"');
            return self.take(b'"').then(|| unescape(text, b"\"\\"));
        }
        let text = match self.until(|byte| b" ,".contains(&byte) || ends_line(byte)) {
            b"t" | b"T" => b"true",
            b"f" | b"F" => b"false".as_slice(),
            [digits @ .., b'i' | b'u'] if digits.last().is_some_and(u8::is_ascii_digit) => digits,
            text => text,
        };
        Some(text.into())
    }

    fn point(&mut self) -> Option<InfluxLine<'a>> {
        let mut nodes = vec![TreeNode::of_kind(self.name(b" ,"), NodeKind::Object)];
        while self.take(b',') {
            nodes.push(TreeNode::plain(self.key()?, self.name(b" ,")));
        }
        let tags = nodes.len() - 1;
        self.spaces();
        while nodes.len() == 1 + tags || self.take(b',') {
            nodes.push(TreeNode::plain(self.key()?, self.field_value()?));
        }
        close(&mut nodes, 0);
        let time = match self.until(ends_line).trim_ascii() {
            b"" => None,
            time => Some(OwnTime::Absolute(stamp::epoch(str::from_utf8(time).ok()?)?)),
        };
        Some(InfluxLine { nodes, tags, time })
    }
}

pub(super) fn parse(payload: &[u8]) -> Result<Records<'_>, Fault> {
    let mut cursor = LineCursor {
        rest: payload.trim_ascii(),
        values: 0,
    };
    let (mut points, mut bad) = (Vec::new(), None);
    while !cursor.rest.is_empty() {
        let start = cursor.rest;
        cursor.values += 1;
        let is_comment = cursor.take(b'#');
        match (!is_comment).then(|| cursor.point()).flatten() {
            Some(point) => points.push(point),
            None => {
                cursor.rest = start;
                let line = cursor.until(ends_line);
                if !is_comment {
                    bad.get_or_insert((0, line)).0 += 1;
                }
            }
        }
        if cursor.values > MAX_VALUES {
            return Err(too_many_values());
        }
        cursor.rest = cursor.rest.trim_ascii_start();
    }
    let flaw = |(count, line): (usize, &[u8])| {
        let line = printable(&String::from_utf8_lossy(line), 60);
        let mut detail = format!("\"{line}\" is not Influx line protocol");
        if count > 1 {
            detail += &format!(" ({count} such lines)");
        }
        Fault::new(Reason::Malformed, detail)
    };
    let mut records = gather(points);
    match records.first_mut() {
        Some(first) => first.flaw = bad.map(flaw).map(Box::new),
        None => return Err(flaw(bad.unwrap_or((1, payload)))),
    }
    Ok(records)
}

/// Lines of one time share a record, until a measurement comes again or a tag differs: that is another
/// device.
fn gather(mut points: Vec<InfluxLine<'_>>) -> Records<'_> {
    points.sort_by_key(|point| (point.time.is_none(), point.time));
    let mut records = Records::new();
    let mut names: HashMap<(bool, Text), Text> = HashMap::new();
    let several = points.len() > 1;
    for point in points {
        let named = &point.nodes[..=point.tags];
        let name = |node: &TreeNode<'_>| (node.kind == NodeKind::Object, node.key.to_vec().into());
        let clashes = named.iter().any(|node| {
            let earlier = names.get(&name(node));
            earlier.is_some_and(|text| node.kind == NodeKind::Object || *text != node.text)
        });
        if clashes || records.last().is_none_or(|last| last.time != point.time) {
            names = HashMap::new();
            records.push(Record {
                time: point.time,
                ..Record::new(vec![TreeNode::of_kind(&[], NodeKind::Groups)])
            });
        }
        if several {
            names.extend(named.iter().map(|node| (name(node), node.text.clone())));
        }
        if let Some(record) = records.last_mut() {
            record.nodes.extend(point.nodes);
            close(&mut record.nodes, 0);
        }
    }
    records
}
