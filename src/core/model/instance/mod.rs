//! One running model: its state, its score and what it publishes.

mod ahead;
mod alarms;
mod burst;
mod export;
mod fields;
mod fleet;
mod held;
mod intake;
mod kinds;
mod portfolio;
mod questions;
mod report;
mod retraining;
mod shared;
mod state;
mod storing;
mod sums;
#[cfg(test)]
mod tests;
mod timing;
mod tuning;

pub use intake::RoutedMessage;
pub use questions::AskableInput;
pub use shared::SharedMessage;
pub use state::Instance;
