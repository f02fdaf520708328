mod answers;
mod days;
mod fleets;
mod shocks;
mod steps;
