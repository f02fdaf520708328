mod clocks;
mod edits;
