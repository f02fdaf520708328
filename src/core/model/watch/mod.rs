//! A watch: what is normal for some sources, and one alarm for as long as any of them is not.

mod alarm_merger;
mod habits;
mod kind;
mod multi_scale;
mod norm;
mod relation;
mod routine;
mod silence;
mod source_monitor;
#[cfg(test)]
mod tests;
mod text;
mod watcher;

pub use kind::Watch;
