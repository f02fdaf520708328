mod fleets;
mod payloads;
mod restarts;
mod sparkplug;
mod status;
