//! CSV payloads, with a record on each line.

use super::limits::{MAX_VALUES, too_many_values};
use super::record::{NodeKind, Record, Records, Text, TreeNode, close};

use crate::fault::{Fault, Reason};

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

pub(super) fn parse(payload: &[u8]) -> Result<Records<'_>, Fault> {
    let mut delimiters = [b';', b'\t'].into_iter();
    let delimiter = delimiters.find(|&d| split(payload, d).nth(1).is_some());
    let (mut records, mut values) = (Records::new(), 0);
    for line in lines(payload) {
        let mut nodes = vec![TreeNode::of_kind(&[], NodeKind::List)];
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
            nodes.push(TreeNode::plain(&[], text));
        }
        close(&mut nodes, 0);
        records.push(Record::new(nodes));
    }
    if records.is_empty() {
        return Err(Fault::new(Reason::Missing, "the payload is empty"));
    }
    Ok(records)
}
