//! The prior: a small network, trained once on generated streams alone, that forecasts any signal from
//! its own past. It learns nothing while it runs. The trainer is in `examples/train-prior`.

mod blend;
mod days;
mod features;
mod kernels;
mod moves;
mod network;
mod profiles;
mod simple;
mod skill;
#[cfg(test)]
mod tests;
mod view;

pub use blend::Blend;
pub use features::{Outlook, PriorInput};
pub use network::{Prior, PriorForecast};
pub use simple::Simple;
pub use skill::Skill;
pub use view::{DAYS, View};
