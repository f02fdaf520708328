//! Finds what is worth predicting on a broker, and writes a starter config for it.

mod fold;
mod listen;
mod names;
pub mod starter;
mod survey;
#[cfg(test)]
mod tests;

pub use listen::listen;
pub use survey::Survey;
