//! JSON as devices write it, and plain values.
//!
//! Firmware prints its JSON by hand, so a value may be a bare `nan` or nothing at all, quotes may
//! be single and a comma may trail. Such a flaw spoils at most its own field. Brackets and quotes
//! must close, because a payload that was cut off may end in half a number.

use smallvec::smallvec;

use super::limits::{MAX_DEPTH, MAX_VALUES, too_many_values};
use super::record::{NodeKind, Record, Records, Text, TreeNode, close};
use super::senml;
use crate::fault::{Fault, Reason};

pub(super) fn parse(payload: &[u8]) -> Result<Records<'_>, Fault> {
    let mut parser = Parser {
        bytes: payload,
        at: 0,
        nodes: Vec::new(),
        values: 0,
    };
    if let [b'{' | b'[' | b'"', rest @ ..] = payload {
        // A log line may start with a bracket or a quote, and is then a plain value.
        let surely_json = payload[0] == b'{' || rest.trim_ascii_start().starts_with(b"{");
        match parser.records() {
            Err(fault) if fault.reason == Reason::Malformed && !surely_json => {}
            result => return result,
        }
    }
    Ok(smallvec![Record::new(vec![bare(Text::default(), payload)])])
}

fn bare<'a>(key: Text<'a>, text: &'a [u8]) -> TreeNode<'a> {
    match text {
        b"null" => TreeNode::of_kind(key, NodeKind::Null),
        _ => TreeNode::plain(key, text),
    }
}

struct Parser<'a> {
    bytes: &'a [u8],
    at: usize,
    nodes: Vec<TreeNode<'a>>,
    values: usize,
}

impl<'a> Parser<'a> {
    /// One value, or several objects one after another.
    fn records(&mut self) -> Result<Records<'a>, Fault> {
        /// Most payloads fit, so that reading one allocates once.
        const USUAL_NODES: usize = 16;
        self.nodes.reserve_exact(USUAL_NODES);
        let mut records = Records::new();
        loop {
            self.value(Text::default(), 0)?;
            let record = Record::new(std::mem::take(&mut self.nodes));
            let kind = record.nodes[0].kind;
            match senml::unpack(&record) {
                Some(pack) => records.extend(pack),
                None => records.push(record),
            }
            match self.peek() {
                None => return Ok(records),
                Some(b'{') if kind == NodeKind::Object => {}
                Some(_) => return Err(self.malformed()),
            }
        }
    }

    fn malformed(&self) -> Fault {
        let detail = if self.at >= self.bytes.len() {
            "the JSON is cut off".to_owned()
        } else {
            format!("the JSON is broken at byte {}", self.at + 1)
        };
        Fault::new(Reason::Malformed, detail)
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> Option<u8> {
        while self.bytes.get(self.at)?.is_ascii_whitespace() {
            self.at += 1;
        }
        Some(self.bytes[self.at])
    }

    fn take(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    fn take_until(&mut self, stop: impl Fn(u8) -> bool) -> &'a [u8] {
        let rest = &self.bytes[self.at..];
        let length = rest.iter().position(|&b| stop(b)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    fn value(&mut self, key: Text<'a>, depth: usize) -> Result<(), Fault> {
        self.values += 1;
        if self.values > MAX_VALUES {
            return Err(too_many_values());
        }
        let node = match self.peek() {
            Some(b'{') => {
                return self.members(TreeNode::of_kind(key, NodeKind::Object), b'}', depth);
            }
            Some(b'[') => return self.members(TreeNode::of_kind(key, NodeKind::List), b']', depth),
            Some(quote @ (b'"' | b'\'')) => TreeNode::plain(key, self.string(quote)?),
            _ => bare(key, self.word()),
        };
        self.nodes.push(node);
        Ok(())
    }

    fn word(&mut self) -> &'a [u8] {
        self.take_until(|b| matches!(b, b',' | b':' | b'"' | b'{' | b'}' | b'[' | b']'))
            .trim_ascii_end()
    }

    fn members(&mut self, parent: TreeNode<'a>, closer: u8, depth: usize) -> Result<(), Fault> {
        if depth == MAX_DEPTH {
            let detail = format!("the payload nests more than {MAX_DEPTH} deep");
            return Err(Fault::new(Reason::TooLarge, detail));
        }
        let index = self.nodes.len();
        self.nodes.push(parent);
        self.at += 1;
        while !self.take(closer) {
            let key = match closer {
                b'}' => self.key()?,
                _ => Text::default(),
            };
            self.value(key, depth + 1)?;
            if !self.take(b',') && self.peek() != Some(closer) {
                return Err(self.malformed());
            }
        }
        close(&mut self.nodes, index);
        Ok(())
    }

    fn key(&mut self) -> Result<Text<'a>, Fault> {
        let key = match self.peek() {
            Some(quote @ (b'"' | b'\'')) => self.string(quote)?,
            _ => self.word().into(),
        };
        match self.take(b':') {
            true => Ok(key),
            false => Err(self.malformed()),
        }
    }

    fn string(&mut self, quote: u8) -> Result<Text<'a>, Fault> {
        self.at += 1;
        let mut text = Text::from(self.take_until(|b| b == quote || b == b'\\'));
        loop {
            match self.bytes[self.at..] {
                [b'\\', escaped, ..] => {
                    self.at += 2;
                    self.unescape(escaped, text.to_mut());
                }
                [b'\\'] | [] => return Err(self.malformed()),
                _ => {
                    self.at += 1;
                    return Ok(text);
                }
            }
            let run = self.take_until(|b| b == quote || b == b'\\');
            text.to_mut().extend_from_slice(run);
        }
    }

    fn unescape(&mut self, escaped: u8, text: &mut Vec<u8>) {
        match escaped {
            b'n' => text.push(b'\n'),
            b't' => text.push(b'\t'),
            b'r' => text.push(b'\r'),
            b'b' => text.push(0x08),
            b'f' => text.push(0x0c),
            b'"' | b'\'' | b'\\' | b'/' => text.push(escaped),
            b'u' if let Some(first) = self.code_unit(b"") => {
                let is_high = (0xd800..0xdc00).contains(&first);
                let second = is_high.then(|| self.code_unit(b"\\u")).flatten();
                for c in char::decode_utf16([first].into_iter().chain(second)) {
                    let c = c.unwrap_or(char::REPLACEMENT_CHARACTER);
                    text.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
                }
            }
            _ => text.extend([b'\\', escaped]),
        }
    }

    fn code_unit(&mut self, prefix: &[u8]) -> Option<u16> {
        let digits = self.bytes[self.at..].strip_prefix(prefix)?.get(..4)?;
        let unit = u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?;
        self.at += prefix.len() + digits.len();
        Some(unit)
    }
}
