//! The models and limits of a config, from TOML text to checked settings.

pub mod document;
pub mod feed;
pub mod keys;
mod model;
mod print;
mod read;
mod settings;
mod source;
mod sum;
mod task;
mod tuning;
mod watch;

pub use document::{Problem, parse_zone, spell};
pub use feed::Feed;
pub use keys::closest;
pub use read::Defaults;
pub use settings::*;
pub use source::MAX_INPUTS;
pub use sum::Sum;
pub use task::{MAX_CURVE_STEPS, Task};
