//! Forecasts: what the target will be, some steps or readings from now.

mod clock;
mod echo;

mod fleet;
mod grid;
mod horizon;
mod kind;
mod moment;
mod readings;
mod steps;
#[cfg(test)]
mod tests;
mod way;

pub use steps::Forecast;
