//! Forecasts: what the target will be, some steps or readings from now.

mod bands;
mod calendar;
mod echo;
mod features;
mod grid;
mod horizon;
mod kind;
mod steps;
#[cfg(test)]
mod tests;

pub use steps::Forecast;
