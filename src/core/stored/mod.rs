//! The stored format. What cannot be made again has plain types here, so that no refactoring can change
//! its bytes. What can be rebuilt from the history derives its own codec, beside its working code.
//! ARCHITECTURE.md says how to change either.

mod alarm_log;
mod aside;
pub mod cluster;
mod codec;
mod instance;
pub mod journal;
mod kinds;
mod mirror;
mod portfolio;
mod prediction_log;
mod sections;
mod signal;
mod watch;

pub use alarm_log::*;
pub use aside::*;
pub use codec::{decode, encode};
pub use instance::*;
pub use kinds::*;
pub use mirror::Mirror;
pub use portfolio::*;
pub use prediction_log::*;
pub(crate) use sections::sections;
pub use sections::{Section, Sections, Unfit};
pub use signal::*;
pub use watch::*;

/// The state format that this release writes.
pub const FORMAT: u32 = 3;
