//! A payload to records, in whichever format it has.

use smallvec::SmallVec;

use super::record::Record;
use super::{csv, influx, json, sparkplug};
use crate::fault::Fault;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    /// JSON, SenML or a plain value.
    #[default]
    Auto,
    Csv,
    Influx,
    /// Sparkplug B, whose aliases have been resolved.
    Sparkplug,
    /// The whole payload as one value, whatever it looks like: for a text model without a field.
    Whole,
}

/// The records in a payload, oldest first. Most payloads hold one; several Influx or CSV lines, or
/// a SenML pack with several times, hold one for each time. There is always at least one.
pub fn parse(payload: &[u8], format: Format) -> Result<SmallVec<[Record<'_>; 1]>, Fault> {
    let mut text = payload.strip_prefix(b"\xef\xbb\xbf").unwrap_or(payload);
    while let [rest @ .., 0 | b' ' | b'\r' | b'\n'] = text {
        text = rest;
    }
    match format {
        Format::Auto => json::parse(text.trim_ascii()),
        Format::Csv => csv::parse(text),
        Format::Influx => influx::parse(text),
        Format::Sparkplug => sparkplug::parse(payload),
        Format::Whole => Ok(smallvec::smallvec![Record::plain(text)]),
    }
}
