//! Forecasts: what the target will be, some steps or readings from now.

mod clock;
mod echo;

mod grid;
mod horizon;
mod kind;
mod moment;
mod readings;
mod steps;
mod way;
#[cfg(test)]
mod tests;

pub use steps::Forecast;
