//! Themes in text.

mod anomaly;
mod kind;
mod model;
mod secrets;
mod shares;
#[cfg(test)]
mod tests;
mod tuning;
mod vocabulary;
mod words;

pub(super) use kind::TextModel;
pub use model::Themes;
pub use secrets::end_of_first_name;
pub use tuning::SHARED_BY;
pub use words::words;
