//! Finds what is worth predicting on a broker, and writes a starter config for it.

mod announced;
mod cold;
mod energy;
mod entities;
mod flows;
mod fold;
mod home;
mod listen;
mod listener;
mod machines;
mod names;
mod purpose;
mod report;
mod roles;
mod sensors;
mod shapes;
mod solar_service;
pub mod starter;
mod statestream;
mod survey;
mod tables;
#[cfg(test)]
mod tests;
mod tuning;

pub use energy::Dashboard;
pub use listen::listen;
pub use listener::Listener;
pub use survey::Survey;
