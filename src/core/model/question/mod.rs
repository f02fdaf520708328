//! What if, and why: the questions that an instance answers without changing.

mod explained;
mod names;
mod parts;
mod response;
mod supposition;
mod variation;

pub use explained::{Explained, Why};
pub use names::{InputKind, NamedInput, named_inputs};
pub use parts::{Cause, Part, Supposed, input_parts};
pub use response::{Direction, InputResponse, Sweep};
pub use supposition::{MAX_QUESTION_BYTES, Refusal, Supposition};
pub use variation::{Variation, is_far};
