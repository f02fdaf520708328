//! Payloads with a record on each line: CSV, and Influx line protocol.

use std::collections::HashMap;

use super::limits::{MAX_VALUES, too_many_values};
use super::record::{Kind, Node, OwnTime, Record, Records, Text, close};
use super::stamp;
use crate::fault::{Fault, Reason, printable};

/// The parts between those delimiters that are neither in double quotes nor after a backslash.
fn split(bytes: &[u8], delimiter: u8) -> impl Iterator<Item = &[u8]> {
    let (mut quoted, mut escaped) = (false, false);
    bytes.split(move |&byte| {
        if std::mem::take(&mut escaped) {
            return false;
        }
        escaped = byte == b'\\';
        quoted ^= byte == b'"';
        byte == delimiter && !quoted
    })
}

fn lines(payload: &[u8]) -> impl Iterator<Item = &[u8]> {
    let lines = payload.split(|&byte| byte == b'\n' || byte == b'\r');
    lines.filter(|line| !line.trim_ascii().is_empty())
}

fn unquote(text: &[u8]) -> &[u8] {
    match text.trim_ascii() {
        [b'"', inner @ .., b'"'] => inner,
        bare => bare,
    }
}

pub(super) fn csv(payload: &[u8]) -> Result<Records<'_>, Fault> {
    let mut delimiters = [b';', b'\t'].into_iter();
    let delimiter = delimiters.find(|&d| split(payload, d).nth(1).is_some());
    let (mut records, mut values) = (Records::new(), 0);
    for line in lines(payload) {
        let mut nodes = vec![Node::of_kind(&[], Kind::List)];
        for cell in split(line, delimiter.unwrap_or(b',')) {
            values += 1;
            if values > MAX_VALUES {
                return Err(too_many_values());
            }
            let mut text = Text::from(unquote(cell));
            // Semicolons are chosen to leave the comma for decimals, so `21,375` is no thousand.
            if delimiter == Some(b';')
                && text.iter().all(|b| b"0123456789-,".contains(b))
                && let Some(comma) = text.iter().position(|&b| b == b',')
            {
                text.to_mut()[comma] = b'.';
            }
            nodes.push(Node::plain(&[], text));
        }
        close(&mut nodes, 0);
        records.push(Record { nodes, time: None });
    }
    if records.is_empty() {
        return Err(Fault::new(Reason::Missing, "the payload is empty"));
    }
    Ok(records)
}

struct Point<'a> {
    /// The measurement, then its tags, then its fields.
    nodes: Vec<Node<'a>>,
    tags: usize,
    time: Option<OwnTime>,
}

pub(super) fn influx(payload: &[u8]) -> Result<Records<'_>, Fault> {
    let mut values = 0;
    let mut points = Vec::new();
    for line in lines(payload).filter(|line| !line.starts_with(b"#")) {
        values += split(line, b',').count() + 1;
        if values > MAX_VALUES {
            return Err(too_many_values());
        }
        points.extend(point(line));
    }
    if points.is_empty() {
        let start = printable(&String::from_utf8_lossy(payload), 60);
        let detail = format!("\"{start}\" is not Influx line protocol");
        return Err(Fault::new(Reason::Malformed, detail));
    }
    points.sort_by_key(|point| (point.time.is_none(), point.time));

    // Lines of one time share a record, until a measurement comes again or a tag differs: that
    // is another device.
    let mut records = Records::new();
    let mut names: HashMap<(bool, Text), Text> = HashMap::new();
    let several = points.len() > 1;
    for point in points {
        let named = &point.nodes[..=point.tags];
        let name = |node: &Node<'_>| (node.kind == Kind::Object, node.key.to_vec().into());
        let clashes = named.iter().any(|node| {
            let earlier = names.get(&name(node));
            earlier.is_some_and(|text| node.kind == Kind::Object || *text != node.text)
        });
        if clashes || records.last().is_none_or(|last| last.time != point.time) {
            names = HashMap::new();
            records.push(Record {
                nodes: vec![Node::of_kind(&[], Kind::Groups)],
                time: point.time,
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
    Ok(records)
}

/// `measurement[,tag=value…] field=value[,field=value…] [time]`.
fn point(line: &[u8]) -> Option<Point<'_>> {
    let mut sections = split(line.trim_ascii(), b' ').filter(|section| !section.is_empty());
    let mut series = split(sections.next()?, b',');
    let mut nodes = vec![Node::of_kind(unescape(series.next()?), Kind::Object)];
    let pair = |text| {
        let key = split(text, b'=').next()?;
        Some((unescape(key), text.get(key.len() + 1..)?))
    };
    for tag in series {
        let (key, value) = pair(tag)?;
        nodes.push(Node::plain(key, unescape(value)));
    }
    let tags = nodes.len() - 1;
    for field in split(sections.next()?, b',') {
        let (key, value) = pair(field)?;
        let value = match value {
            b"t" | b"T" => b"true",
            b"f" | b"F" => b"false".as_slice(),
            [digits @ .., b'i' | b'u'] if digits.last().is_some_and(u8::is_ascii_digit) => digits,
            _ => unquote(value),
        };
        nodes.push(Node::plain(key, unescape(value)));
    }
    let time = match sections.next() {
        Some(time) => Some(OwnTime::Absolute(stamp::epoch(str::from_utf8(time).ok()?)?)),
        None => None,
    };
    close(&mut nodes, 0);
    let point = Point { nodes, tags, time };
    sections.next().is_none().then_some(point)
}

fn unescape(text: &[u8]) -> Text<'_> {
    if !text.contains(&b'\\') {
        return text.into();
    }
    let mut bytes = text.iter().copied().peekable();
    let mut plain = Vec::with_capacity(text.len());
    while let Some(byte) = bytes.next() {
        let escaped = bytes.next_if(|next| byte == b'\\' && b" ,=\"\\".contains(next));
        plain.push(escaped.unwrap_or(byte));
    }
    plain.into()
}
