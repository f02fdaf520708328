mod clocks;
mod edits;
mod jumps;
mod outages;
mod pauses;
