mod dynamics;
mod fleets;
mod joining;
mod labs;
