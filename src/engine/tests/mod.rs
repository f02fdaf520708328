mod boots;
mod fleets;
mod orders;
mod payloads;
mod restarts;
mod sparkplug;
mod status;
