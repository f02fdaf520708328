mod clocks;
mod edits;
mod freezes;
mod jumps;
mod outages;
mod pauses;
mod undoing;
