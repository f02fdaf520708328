//! An alarm's life above the watch that finds it: what is announced, the commands that answer it, and the log of both.

mod announcer;
mod commands;
mod export;
mod log;
#[cfg(test)]
mod tests;

pub(super) use announcer::Announcer;
