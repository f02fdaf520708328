//! Resident memory: the daemon's with one model, and what each instance of a fleet adds.

use std::process::Command;

use angd_core::time::{HOUR, MINUTE, Micros, SECOND};
use anyhow::{Result, ensure};
use rumqttc::QoS;

use crate::Bench;
use crate::contender::Stage;
use crate::load::Load;
use crate::plant::{
    BARE_CURVE, CURVE, DRIVEN_CURVE, ESTIMATE, FORECAST, GIVEN_WATCH, NEXT_READING, Plant,
    SOFT_SENSOR, WATCH, WIDE_WATCH,
};
use crate::process::{Process, memory};
use crate::report::Targets;
use crate::rig::{FULL, Rig};

/// The model, the time between readings, the readings, the instances, and the most KB for each.
const CASES: [(&str, &str, Micros, usize, usize, f64); 12] = [
    ("Estimate", ESTIMATE, SECOND, 100, 1000, 100.0),
    ("Estimate", ESTIMATE, SECOND, 1000, 200, 130.0),
    ("Estimate", ESTIMATE, SECOND, FULL, 50, 190.0),
    (
        "Forecast of the next reading",
        NEXT_READING,
        SECOND,
        FULL,
        16,
        1000.0,
    ),
    (
        "Forecast of 30 minutes",
        FORECAST,
        5 * MINUTE,
        FULL,
        64,
        // The history's hourly means go on to 400 days.
        1100.0,
    ),
    (
        "Curve of 24 hours, four inputs",
        CURVE,
        HOUR,
        FULL,
        32,
        600.0,
    ),
    (
        "Curve of 24 hours, no inputs",
        BARE_CURVE,
        HOUR,
        FULL,
        32,
        250.0,
    ),
    (
        "Curve of 24 hours, three inputs ahead and holidays",
        DRIVEN_CURVE,
        HOUR,
        FULL,
        32,
        600.0,
    ),
    (
        "Soft sensor of 50 tags at 1 Hz",
        SOFT_SENSOR,
        SECOND,
        10 * 86_400,
        1,
        63_000.0,
    ),
    ("Watch of one source", WATCH, 5 * MINUTE, FULL, 50, 150.0),
    (
        "Watch of one source, given three",
        GIVEN_WATCH,
        HOUR,
        FULL,
        32,
        400.0,
    ),
    (
        "Watch of 50 tags",
        WIDE_WATCH,
        5 * MINUTE,
        FULL,
        4,
        50.0 * 150.0,
    ),
];

/// Trains a fleet from nothing, and prints the KB that each instance added. To be called in a new
/// process, where there is no freed memory to hide in.
pub fn grow(plant: &Plant, case: usize) -> Result<()> {
    let (_, kind, interval, readings, devices, _) = CASES[case];
    let mut rig = Rig::new(plant, kind, 1)?;
    let before = memory("self", "RssAnon")?;
    for _ in 0..readings {
        let events = rig.events(0..devices, interval);
        rig.apply(&events);
    }
    ensure!(
        rig.answers() > readings * devices / 2,
        "most readings had no prediction"
    );
    println!(
        "{}",
        (memory("self", "RssAnon")? - before) / 1e3 / devices as f64
    );
    Ok(())
}

pub fn run(bench: &Bench, targets: &mut Targets) -> Result<()> {
    let stage = Stage::new()?;
    let angd = stage.angd("plant")?;
    let mut load = Load::connect(
        stage.port,
        &bench.plant,
        vec!["plant".into()],
        QoS::AtLeastOnce,
    )?;
    load.introduce()?;
    let count = load.flood(bench.size(500_000, 2 * FULL), f64::INFINITY)?;
    let peak = angd.peak_memory()? / 1e6;
    println!("The daemon with one estimate, at its peak over {count} messages: {peak:.1} MB\n");
    targets.at_most("The daemon with one model, MB", peak, 20.0);

    println!("| Model | Readings | KB for each instance |\n| --- | ---: | ---: |");
    for (case, (name, _, _, readings, _, most)) in CASES.into_iter().enumerate() {
        let mut command = Command::new(std::env::current_exe()?);
        let mut child = Process::spawn(command.arg("grow").arg(&bench.data).arg(case.to_string()))?;
        child.finish()?;
        let each: f64 = child.log()?.trim().parse()?;
        println!("| {name} | {readings} | {each:.0} |");
        targets.at_most(format!("{name} after {readings} readings, KB"), each, most);
    }
    Ok(())
}
