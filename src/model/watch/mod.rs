//! A watch: what is normal for some sources, and one alarm for as long as any of them is not.

mod board;
mod habits;
mod kind;
mod ladder;
mod norm;
mod relation;
mod routine;
mod sentry;
mod silence;
#[cfg(test)]
mod tests;
mod text;
mod watcher;

pub use kind::Watch;
