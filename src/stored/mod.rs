//! The stored format: plain types that stand apart from the working ones, so that no refactoring
//! can change a byte on disk. ARCHITECTURE.md says how to change one.

mod aside;
pub mod cluster;
mod codec;
mod forecast;
mod instance;
pub mod journal;
mod kinds;
mod learn;
mod mirror;
mod sections;
mod signal;
mod watch;

pub use aside::*;
pub use codec::{decode, encode};
pub use forecast::*;
pub use instance::*;
pub use kinds::*;
pub use learn::*;
pub use mirror::Mirror;
pub(crate) use sections::sections;
pub use sections::{Section, Sections, Unfit};
pub use signal::*;
pub use watch::*;

/// The state format that this release writes.
pub const FORMAT: u32 = 3;
