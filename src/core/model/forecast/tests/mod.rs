mod answers;
mod days;
mod drivers;
mod fleets;
mod shocks;
mod steps;
