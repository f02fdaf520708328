//! A watch: what is normal for some sources, and one alarm for as long as any of them is not.

mod alarm_merger;
mod charts;
mod conditions;
mod daily_peak;
mod episodes;
mod given;
mod habits;
mod hours;
mod kind;
mod limit;
mod loss;
mod multi_scale;
mod norm;
mod relation;
mod routine;
mod silence;
mod source_monitor;
#[cfg(test)]
mod tests;
mod text;
mod trouble;
mod tuning;
mod values;
mod watched_source;
mod watcher;

pub use kind::Watch;
