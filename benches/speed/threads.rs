//! A fleet in process: two threads beside one, and ten times the instances.

use std::time::Instant;

use angd_core::time::SECOND;
use angd_math::random::Random;
use anyhow::{Result, ensure};

use crate::Bench;
use crate::report::{Targets, median};
use crate::rig::{RUN, Rig, trained_instances};

/// Gives every device readings, in a new order each time, until there have been `count`. Returns
/// the microseconds for each, and a checksum of all that was published.
fn time(rig: &mut Rig, devices: usize, count: usize, seed: u64) -> Result<(f64, u32)> {
    let (mut random, mut order) = (Random::new(seed), Vec::from_iter(0..devices));
    let mut events = Vec::new();
    while events.len() < count {
        random.shuffle(&mut order);
        events.extend(rig.events(order.iter().copied(), SECOND));
    }
    let (mut seconds, mut checksum, before) = (0.0, crc32fast::Hasher::new(), rig.predictions);
    for run in events.chunks(RUN) {
        let start = Instant::now();
        let output = rig.apply(run);
        seconds += start.elapsed().as_secs_f64();
        output
            .predictions
            .iter()
            .for_each(|published| checksum.update(&published.json));
    }
    ensure!(
        rig.predictions - before == events.len(),
        "a prediction is missing"
    );
    Ok((1e6 * seconds / events.len() as f64, checksum.finalize()))
}

pub fn run(bench: &Bench, targets: &mut Targets) -> Result<()> {
    let sizes = bench.size([1000, 10_000], [200, 2000]);
    let fleet = trained_instances(&bench.plant, sizes[1])?;
    println!("| Instances | One thread, µs a message | Two threads | Times as fast |");
    println!("| ---: | ---: | ---: | ---: |");
    let mut costs = Vec::new();
    for devices in sizes {
        let rig = |threads| Rig::restored(&bench.plant, &fleet[..devices], threads);
        let (mut one, mut two) = (rig(1)?, rig(2)?);
        let (mut alone, mut shared) = (Vec::new(), Vec::new());
        for seed in 0..bench.size(9, 3) {
            let count = bench.size(160_000, 48_000);
            let first = time(&mut one, devices, count, seed)?;
            let second = time(&mut two, devices, count, seed)?;
            ensure!(
                first.1 == second.1,
                "two threads gave other predictions than one"
            );
            alone.push(first.0);
            shared.push(second.0);
        }
        let (alone, shared) = (median(&alone), median(&shared));
        println!(
            "| {devices} | {alone:.2} | {shared:.2} | {:.2} |",
            alone / shared
        );
        let name = format!("Two threads on {devices} instances, times one");
        targets.at_least(name, alone / shared, 1.7);
        costs.push(alone);
    }
    let name = format!(
        "Cost of a message with {} instances, times that with {}",
        sizes[1], sizes[0]
    );
    targets.at_most(name, costs[1] / costs[0], 1.5);
    Ok(())
}
