//! The window, the passes, the scales and the mini-batches around one network.

mod fit;
mod learner;
mod pass;
mod scales;
mod tuning;
mod window;

pub use fit::Fit;
pub use learner::{FeatureRow, Learner};
pub use scales::Scale;
pub use window::Window;
