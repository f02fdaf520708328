//! Dead time and lag: how the target follows each input, as stated or as found from rare labels.

mod filter;
mod profile;
mod responses;
mod search;

pub use responses::Dynamics;
pub use search::Finding;
