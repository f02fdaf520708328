mod answers;
mod days;
mod drivers;
mod fleets;
mod other;
mod past;
mod shocks;
mod steps;
