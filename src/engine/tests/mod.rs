mod fleets;
mod restarts;
