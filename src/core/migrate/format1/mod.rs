//! Format 1: one positional layout for a whole instance, and no history.

mod history;
mod layout;
mod learners;
mod meaning;
mod sections;
mod sources;

pub use meaning::meaning;
pub use sections::{instance, model};
