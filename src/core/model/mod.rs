//! Trusted values to samples to predictions. Each group below imports only from those above it.

// What every kind of model takes and gives.
mod alarm;
mod alarm_message;
mod drops;
mod fleet_link;
mod json;
mod lookback;
mod outlook;
mod plan;
mod prediction;
mod prediction_log;
mod scoreboard;
mod sensors;
mod status;
mod tally;
mod unusual;

pub(crate) mod train;

mod question;

mod expected;
mod experts;

mod kind;

// One folder for each kind.
mod estimate;
mod forecast;
pub mod themes;
mod watch;

mod instance;

pub use alarm::*;
pub use alarm_message::{Acknowledgement, AlarmMessage};
pub use drops::{Drops, shown_example};
pub use fleet_link::FleetModel;
pub use instance::{AskableInput, Instance, RoutedMessage, SharedMessage};
pub use kind::Effects;
pub(crate) use lookback::mean;
pub use outlook::{CurveOutlook, days};
pub use plan::{Plan, Route, no_field};
pub use prediction::*;
pub use question::{Direction, Explained, InputResponse, MAX_QUESTION_BYTES, Refusal, Why};
pub use status::*;
pub use tally::{Guesser, Guesses, Scoring, Tallies};
