mod clocks;
mod edits;
mod jumps;
mod freezes;
mod outages;
mod pauses;
mod undoing;
