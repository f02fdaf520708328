mod clocks;
mod edits;
mod outages;
mod pauses;
