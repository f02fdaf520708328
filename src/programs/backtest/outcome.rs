//! How a replay ends.

use angd_core::engine::Engine;

/// What one replay gave.
pub struct ReplayOutcome {
    pub text: String,
    /// One line, for the list of a fleet.
    pub summary: String,
    /// The engine after the last row.
    pub engine: Engine,
}

/// The rows are too few to say anything. One device of a fleet may be like that.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct TooLittle(pub String);
