mod shocks;
mod trust;
