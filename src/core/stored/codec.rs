//! Stored values to bytes and back: bincode, with little-endian integers of fixed width.

use bincode::config::{Configuration, Fixint, Limit, LittleEndian};
use bincode::error::DecodeError;
use bincode::{BorrowDecode, Decode, Encode};

/// The most that one decoded value may allocate: above the largest instance that a config allows.
const MAX_BYTES: usize = 1 << 30;

const BINCODE: Configuration<LittleEndian, Fixint, Limit<MAX_BYTES>> =
    bincode::config::legacy().with_limit();

pub fn encode(value: &impl Encode) -> Vec<u8> {
    bincode::encode_to_vec(value, BINCODE).expect("writing to memory cannot fail")
}

/// The value that `bytes` hold, all of them.
pub fn decode<T: Decode<()>>(bytes: &[u8]) -> Result<T, DecodeError> {
    whole(bincode::decode_from_slice(bytes, BINCODE)?, bytes)
}

/// As `decode`, for a value that points into `bytes`.
pub fn decode_borrowed<'a, T: BorrowDecode<'a, ()>>(bytes: &'a [u8]) -> Result<T, DecodeError> {
    whole(bincode::borrow_decode_from_slice(bytes, BINCODE)?, bytes)
}

fn whole<T>((value, used): (T, usize), bytes: &[u8]) -> Result<T, DecodeError> {
    match used == bytes.len() {
        true => Ok(value),
        false => Err(DecodeError::Other("bytes are left over")),
    }
}

/// As deriving `Encode` and `Decode`, for a struct whose fields under `skip` start from their default.
#[macro_export]
macro_rules! codec {
    ($name:ident { $($field:ident),* } skip { $($skipped:ident),* }) => {
        impl bincode::Encode for $name {
            fn encode<E: bincode::enc::Encoder>(
                &self,
                encoder: &mut E,
            ) -> Result<(), bincode::error::EncodeError> {
                bincode::Encode::encode(&($(&self.$field,)*), encoder)
            }
        }

        impl<C> bincode::Decode<C> for $name {
            fn decode<D: bincode::de::Decoder<Context = C>>(
                decoder: &mut D,
            ) -> Result<Self, bincode::error::DecodeError> {
                Ok(Self {
                    $($field: bincode::Decode::decode(decoder)?,)*
                    $($skipped: Default::default(),)*
                })
            }
        }
        bincode::impl_borrow_decode!($name);
    };
}
