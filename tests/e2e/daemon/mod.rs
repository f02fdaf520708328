//! The daemon as a service: nothing lost, real brokers, reloads, and years of running.

pub mod alarms;
pub mod answers;
mod backups;
pub mod brokers;
pub mod commands;
mod disk;
mod edits;
mod endurance;
mod fixture;
mod fleets;
mod kills;
mod losses;
mod outages;
pub mod plant;
mod power;
mod publishers;
mod rabbitmq;
mod reload;
mod retained;
mod running;
mod state;
mod systemd;
mod terms;
mod unused;
mod upgrade;
mod wear;
