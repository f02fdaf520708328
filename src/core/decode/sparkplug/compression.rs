//! Compressed payloads. The specification has none, so this follows Eclipse Tahu: an outer payload with a
//! fixed `uuid` has the real one as its `body`, and names the algorithm in a metric.

use std::io::Read;

use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use prost::Message;

use super::wire::{Metric, Payload, Scalar, malformed};
use crate::fault::{Fault, Reason};

const COMPRESSED: &[u8] = b"SPBV1.0_COMPRESSED";

/// The payload itself, or the one inside it. No more than `limit` bytes are decompressed.
pub fn open(payload: &[u8], limit: usize) -> Result<Payload, Fault> {
    let outer = Payload::decode(payload).map_err(malformed)?;
    if outer.uuid != COMPRESSED {
        return Ok(outer);
    }
    let (algorithm, body) = (algorithm(&outer), &outer.body[..]);
    let decoder: Box<dyn Read> = match algorithm.to_ascii_uppercase().as_str() {
        "DEFLATE" => Box::new(ZlibDecoder::new(body)),
        "GZIP" => Box::new(MultiGzDecoder::new(body)),
        _ => {
            let detail = format!("the payload is compressed with {algorithm}, not DEFLATE or GZIP");
            return Err(Fault::new(Reason::Malformed, detail));
        }
    };
    let (mut bytes, most) = (Vec::new(), (limit as u64).saturating_add(1));
    if let Err(error) = decoder.take(most).read_to_end(&mut bytes) {
        let detail = format!("the payload cannot be decompressed with {algorithm}: {error}");
        return Err(Fault::new(Reason::Malformed, detail));
    }
    if bytes.len() > limit {
        let detail = format!("the decompressed payload is over the limit of {limit} bytes");
        return Err(Fault::new(Reason::TooLarge, detail));
    }
    let inner = Payload::decode(bytes::Bytes::from(bytes)).map_err(malformed)?;
    if inner.uuid == COMPRESSED {
        let detail = "the payload is compressed twice";
        return Err(Fault::new(Reason::Malformed, detail));
    }
    Ok(Payload {
        timestamp: inner.timestamp.or(outer.timestamp),
        seq: inner.seq.or(outer.seq),
        ..inner
    })
}

fn algorithm(outer: &Payload) -> String {
    let mut metrics = outer.metrics.iter().cloned().flat_map(Metric::decode);
    let named = metrics.find(|metric| metric.name == "algorithm");
    match named.and_then(|metric| metric.value) {
        Some(Scalar::Text(name)) => name,
        _ => "DEFLATE".into(),
    }
}
