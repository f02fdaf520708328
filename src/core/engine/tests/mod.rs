mod boots;
mod fleets;
mod leaks;
mod orders;
mod payloads;
mod restarts;
mod sparkplug;
mod status;
