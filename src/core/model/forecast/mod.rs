//! Forecasts: what the target will be, some steps or readings from now.

mod clock;
mod echo;

mod fleet;
mod grid;
mod horizon;
mod kind;
mod method;
mod moment;
mod readings;
mod steps;
#[cfg(test)]
mod tests;
mod what_if;

pub use steps::Forecast;
