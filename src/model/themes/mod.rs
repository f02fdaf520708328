//! Themes in text.

mod anomaly;
mod kind;
mod model;
mod shares;
#[cfg(test)]
mod tests;
mod vocabulary;
mod words;

pub(super) use kind::Text;
pub use model::Themes;
pub use words::words;
