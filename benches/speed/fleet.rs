//! The daemon with a fleet of estimates whose windows are full, each sending once a second.

use std::time::{Instant, SystemTime};

use angd::control::{CommandChannel, Request};
use angd_core::config::Settings;
use angd_math::random::Random;
use anyhow::{Result, ensure};
use rumqttc::QoS;

use crate::Bench;
use crate::contender::Stage;
use crate::load::Load;
use crate::plant;
use crate::process::files;
use crate::report::{Targets, median, quantile};
use crate::rig::{topic, trained_instances};

pub const FILTER: &str = "plant/+";

/// The bytes of each instance's checkpoint that was written after `since`.
fn checkpoints(stage: &Stage, since: SystemTime) -> Result<Vec<f64>> {
    let mut sizes = Vec::new();
    for path in files(&stage.state_dir().join("models"))? {
        let (file, name) = (path.metadata()?, path.file_name().unwrap_or_default());
        let name = name.to_string_lossy();
        if name.starts_with("i-") && name.ends_with(".ckpt") && file.modified()? > since {
            sizes.push(file.len() as f64);
        }
    }
    Ok(sizes)
}

pub fn connect<'b>(bench: &'b Bench, stage: &Stage, devices: usize) -> Result<Load<'b>> {
    let mut topics: Vec<String> = (0..devices).map(topic).collect();
    Random::new(1).shuffle(&mut topics);
    Load::connect(stage.port, &bench.plant, topics, QoS::AtLeastOnce)
}

pub fn seed(bench: &Bench, stage: &Stage, devices: usize) -> Result<()> {
    let settings = Settings::from_toml(&format!(
        "timezone = 'UTC'\n{}",
        plant::model(FILTER, plant::ESTIMATE)
    ))?;
    let mut line = CommandChannel::open(&stage.state_dir(), Some(settings.into()))?;
    for trained in trained_instances(&bench.plant, devices)? {
        line.ask(Request::Seed {
            format: trained.format,
            checkpoint: angd::durable::encode_checkpoint(&trained),
        })?;
    }
    line.close(true)
}

/// The seconds from the start of the process until it is subscribed.
fn restart(bench: &Bench, stage: &Stage) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..bench.size(5, 1) {
        let start = Instant::now();
        let angd = stage.angd(FILTER)?;
        times.push(start.elapsed().as_secs_f64());
        angd.stop()?;
    }
    Ok(median(&times))
}

/// How many instances are stored after `active` of them have had a reading.
fn stored_after(bench: &Bench, stage: &Stage, active: usize) -> Result<usize> {
    let since = SystemTime::now();
    let angd = stage.angd(FILTER)?;
    connect(bench, stage, active)?.flood(active, f64::INFINITY)?;
    angd.stop()?;
    Ok(checkpoints(stage, since)?.len())
}

pub fn run(bench: &Bench, targets: &mut Targets) -> Result<()> {
    const ACTIVE: usize = 10;
    println!(
        "| Instances | State, MB | Restart, s | Resident, MB | Share of a core | Median wait, µs \
         | 99% | Slowest | Messages a second, flooded |"
    );
    println!("|{}", " ---: |".repeat(9));
    let mut restart_costs = Vec::new();
    for devices in bench.size([1000, 10_000], [200, 2000]) {
        let stage = Stage::new()?;
        seed(bench, &stage, devices)?;

        let state = checkpoints(&stage, SystemTime::UNIX_EPOCH)?
            .iter()
            .sum::<f64>()
            / 1e6;
        let restart = restart(bench, &stage)?;
        restart_costs.push(restart / state);
        let stored = stored_after(bench, &stage, ACTIVE)?;
        ensure!(stored >= ACTIVE, "an instance that changed was not stored");
        let name = format!("Instances stored after {ACTIVE} of {devices} changed");
        targets.at_most(name, stored as f64, ACTIVE as f64);

        let angd = stage.angd(FILTER)?;
        let mut load = connect(bench, &stage, devices)?;
        let (start, cpu) = (Instant::now(), angd.cpu_seconds()?);
        let waits = load.pace(devices * bench.size(16, 2), devices as f64)?;
        let share = (angd.cpu_seconds()? - cpu) / start.elapsed().as_secs_f64();
        let waits: Vec<f64> = waits.iter().map(|(_, wait)| 1e6 * wait).collect();
        let [a, b, c] = [0.5, 0.99, 1.0].map(|share| quantile(&waits, share));
        let start = Instant::now();
        let flooded = load.flood(usize::MAX, bench.size(3.0, 0.5))? as f64;
        let rate = flooded / start.elapsed().as_secs_f64();
        let resident = angd.peak_memory()? / 1e6;
        println!(
            "| {devices} | {state:.0} | {restart:.2} | {resident:.0} | {share:.3} | {a:.0} | {b:.0} \
             | {c:.0} | {rate:.0} |"
        );
        targets.at_most(format!("Cores for {devices} instances"), share, 1.0);
    }
    let name = "Restart time for each byte of state, the larger fleet over the smaller";
    targets.at_most(name, restart_costs[1] / restart_costs[0], 1.0);
    Ok(())
}
