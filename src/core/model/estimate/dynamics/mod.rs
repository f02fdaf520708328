//! Dead time and lag: how the target follows each input, as stated or as found from rare labels.

mod columns;
mod edits;
mod filter;
mod profile;
mod responses;
mod search;
mod tuning;

pub use edits::former_bytes;
pub use responses::Dynamics;
pub use search::Finding;
