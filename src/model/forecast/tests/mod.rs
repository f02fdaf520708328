mod answers;
mod days;
mod shocks;
mod steps;
