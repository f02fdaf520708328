mod clocks;
mod edits;
mod outages;
