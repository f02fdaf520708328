//! The parts of Sparkplug B's protobuf schema that angd reads. All others are skipped.

use bytes::Bytes;

use crate::fault::{Fault, Reason};

/// The `Quality` property of a value that can be used.
const GOOD: u32 = 192;

pub fn malformed(_: prost::DecodeError) -> Fault {
    Fault::new(Reason::Malformed, "the payload is not Sparkplug B")
}

/// Its metrics are decoded one by one, so that their number can be bounded first.
#[derive(prost::Message)]
pub struct Payload {
    #[prost(uint64, optional, tag = "1")]
    pub timestamp: Option<u64>,
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub metrics: Vec<Bytes>,
    #[prost(uint64, optional, tag = "3")]
    pub seq: Option<u64>,
    #[prost(bytes = "bytes", tag = "4")]
    pub uuid: Bytes,
    #[prost(bytes = "bytes", tag = "5")]
    pub body: Bytes,
}

#[derive(prost::Message)]
pub struct Template {
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub metrics: Vec<Bytes>,
    #[prost(bool, tag = "5")]
    pub is_definition: bool,
}

#[derive(Clone, prost::Message)]
pub struct Metric {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(uint64, optional, tag = "2")]
    pub alias: Option<u64>,
    #[prost(uint64, optional, tag = "3")]
    pub timestamp: Option<u64>,
    #[prost(uint32, tag = "4")]
    pub datatype: u32,
    #[prost(bool, tag = "5")]
    pub is_historical: bool,
    #[prost(bool, tag = "7")]
    pub is_null: bool,
    #[prost(message, optional, tag = "9")]
    pub properties: Option<Properties>,
    #[prost(oneof = "Scalar", tags = "10, 11, 12, 13, 14, 15")]
    pub value: Option<Scalar>,
    /// A `Template`, which is decoded apart so that its depth can be bounded.
    #[prost(bytes = "bytes", optional, tag = "18")]
    pub template: Option<Bytes>,
}

impl Metric {
    /// Whether it is neither null nor of a bad quality.
    pub fn is_usable(&self) -> bool {
        let sets = self.properties.iter();
        let mut properties = sets.flat_map(|set| set.keys.iter().zip(&set.values));
        !self.is_null
            && properties.all(|(key, value)| {
                key != "Quality" || value.int.is_none_or(|quality| quality == GOOD)
            })
    }
}

#[derive(Clone, prost::Oneof)]
pub enum Scalar {
    #[prost(uint32, tag = "10")]
    Int(u32),
    #[prost(uint64, tag = "11")]
    Long(u64),
    #[prost(float, tag = "12")]
    Float(f32),
    #[prost(double, tag = "13")]
    Double(f64),
    #[prost(bool, tag = "14")]
    Boolean(bool),
    #[prost(string, tag = "15")]
    Text(String),
}

#[derive(Clone, prost::Message)]
pub struct Properties {
    #[prost(string, repeated, tag = "1")]
    pub keys: Vec<String>,
    #[prost(message, repeated, tag = "2")]
    pub values: Vec<Property>,
}

#[derive(Clone, prost::Message)]
pub struct Property {
    #[prost(uint32, optional, tag = "3")]
    pub int: Option<u32>,
}

/// The data types that say how to read a whole number, and the one that a command needs.
pub const INT8: u32 = 1;
pub const INT16: u32 = 2;
pub const INT32: u32 = 3;
pub const INT64: u32 = 4;
pub const BOOLEAN: u32 = 11;
