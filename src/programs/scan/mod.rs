//! Finds what is worth predicting on a broker, and writes a starter config for it.

mod announced;
mod cold;
mod energy;
mod entities;
mod fold;
mod listen;
mod listener;
mod names;
mod purpose;
mod report;
mod roles;
mod sensors;
mod shapes;
pub mod starter;
mod survey;
mod tables;
#[cfg(test)]
mod tests;
mod tuning;

pub use energy::Dashboard;
pub use listen::listen;
pub use listener::Listener;
pub use survey::Survey;
