//! The time from a reading to its prediction, and what the slowest readings cost.

use std::time::{Duration, Instant, SystemTime};

use angd::durable::ROUND_JOURNAL_BYTES;
use angd_core::time::{HOUR, MINUTE, SECOND};
use anyhow::{Context, Result, ensure};
use rumqttc::QoS;

use crate::Bench;
use crate::contender::{Contender, Stage};
use crate::load::Load;
use crate::plant::{CURVE, ESTIMATE, FORECAST, NEXT_READING, WATCH, WIDE_WATCH};
use crate::process::files;
use crate::report::{Targets, median, quantile};
use crate::rig::{FULL, Rig};

const RATE: f64 = 1000.0;
/// A reading has stalled the stream if the next one has to wait for it.
const STALL_MICROS: f64 = 1e6 / RATE;

/// Floods the daemon until `readings` more will bring a round of checkpoints.
fn approach_checkpoint(stage: &Stage, load: &mut Load, readings: usize) -> Result<()> {
    let journal = || -> Result<f64> {
        let files = files(&stage.state_dir().join("journal"))?;
        // A segment ends in zeros, which are room for more records.
        let written = |bytes: Vec<u8>| bytes.iter().rposition(|&byte| byte != 0).unwrap_or(0);
        (files.iter())
            .map(|file| Ok(written(std::fs::read(file)?) as f64))
            .sum()
    };
    loop {
        const PROBE: usize = 1000;
        let before = journal()?;
        load.flood(PROBE, f64::INFINITY)?;
        let each = (journal()? - before) / PROBE as f64;
        let left = (ROUND_JOURNAL_BYTES as f64 - journal()?) / each - readings as f64;
        if left < PROBE as f64 {
            return Ok(());
        }
        load.flood((left / 2.0) as usize, f64::INFINITY)?;
    }
}

/// The waits, in microseconds, of the readings from just before a checkpoint to just after.
fn around_checkpoint(stage: &Stage, waits: &[(Instant, f64)]) -> Result<Vec<f64>> {
    const NEAR: Duration = Duration::from_millis(100);
    let stored = files(&stage.state_dir().join("models")).context("no checkpoint came")?;
    let written = stored
        .first()
        .context("no checkpoint came")?
        .metadata()?
        .modified()?;
    let written = Instant::now() - SystemTime::now().duration_since(written)?;
    let near = waits
        .iter()
        .filter(|(sent, _)| (written - NEAR..written + NEAR).contains(sent));
    let near: Vec<f64> = near.map(|(_, wait)| 1e6 * wait).collect();
    ensure!(!near.is_empty(), "the checkpoint came outside the run");
    Ok(near)
}

pub fn through_broker(bench: &Bench, targets: &mut Targets) -> Result<()> {
    let count = bench.size(10_000, 5000);
    println!("| QoS | Client | Median, µs | 99% | 99.9% | Slowest | Slowest at a checkpoint |");
    println!("| ---: | --- | ---: | ---: | ---: | ---: | ---: |");
    for qos in [QoS::AtMostOnce, QoS::AtLeastOnce] {
        let (mut ours, mut theirs, mut checkpoints) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..bench.size(3, 1) {
            for (contender, all) in [(Contender::Angd, &mut ours), (Contender::Echo, &mut theirs)] {
                let stage = Stage::new()?;
                let _process = stage.start(bench, contender, false)?;
                let mut load = Load::connect(stage.port, &bench.plant, vec!["plant".into()], qos)?;
                load.introduce()?;
                match contender {
                    Contender::Angd => approach_checkpoint(&stage, &mut load, count / 2)?,
                    _ => drop(load.flood(FULL, f64::INFINITY)?),
                }
                let mut waits = load.pace(count, RATE)?;
                // The journal's files hold a little more than what counts toward a round.
                while contender == Contender::Angd && !stage.state_dir().join("models").exists() {
                    ensure!(waits.len() < 10 * count, "no checkpoint came");
                    waits.extend(load.pace(count / 5, RATE)?);
                }
                all.extend(waits.iter().map(|(_, wait)| 1e6 * wait));
                if contender == Contender::Angd {
                    checkpoints.push(quantile(&around_checkpoint(&stage, &waits)?, 1.0));
                }
            }
        }
        let (qos, checkpoint) = (qos as u8, median(&checkpoints));
        for (contender, waits, last) in [
            (Contender::Angd, &ours, format!("{checkpoint:.0}")),
            (Contender::Echo, &theirs, String::new()),
        ] {
            let [a, b, c, d] = [0.5, 0.99, 0.999, 1.0].map(|share| quantile(waits, share));
            let name = contender.name();
            println!("| {qos} | {name} | {a:.0} | {b:.0} | {c:.0} | {d:.0} | {last} |");
        }
        let ratio = quantile(&ours, 0.99) / quantile(&theirs, 0.99);
        targets.at_most(
            format!("99th percentile at QoS {qos}, times the echo's"),
            ratio,
            2.0,
        );
        let name = format!("Slowest answer at a checkpoint at QoS {qos}, µs");
        targets.at_most(name, checkpoint, STALL_MICROS);
    }
    Ok(())
}

/// Times each reading of a model's life by itself, over several passes. The engine does the same
/// work in every run, so each reading's least time leaves out what interrupted it.
pub fn in_process(bench: &Bench, targets: &mut Targets) -> Result<()> {
    println!("| Model | Mean for a reading, µs | Slowest reading, µs |\n| --- | ---: | ---: |");
    let mut estimate = f64::NAN;
    for (name, kind, interval) in [
        ("Estimate", ESTIMATE, SECOND),
        ("Forecast of the next reading", NEXT_READING, SECOND),
        (
            "Forecast of 30 minutes, a reading each step",
            FORECAST,
            5 * MINUTE,
        ),
        ("Curve of 24 hours, a reading each step", CURVE, HOUR),
        ("Watch of one source", WATCH, 5 * MINUTE),
        ("Watch of 50 tags", WIDE_WATCH, 5 * MINUTE),
    ] {
        let mut least = vec![f64::INFINITY; 2 * FULL];
        for _ in 0..bench.size(3, 2) {
            let mut rig = Rig::new(&bench.plant, kind, 1)?;
            for least in &mut least {
                let events = rig.events([0], interval);
                let start = Instant::now();
                rig.apply(&events);
                *least = least.min(1e6 * start.elapsed().as_secs_f64());
            }
            ensure!(
                rig.answers() > FULL,
                "{name}: most readings had no prediction"
            );
        }
        let mean = least.iter().sum::<f64>() / least.len() as f64;
        let slowest = quantile(&least, 1.0);
        println!("| {name} | {mean:.1} | {slowest:.0} |");
        if kind == WATCH {
            targets.at_most(
                "A watch's reading, times an estimate's",
                mean / estimate,
                2.0,
            );
        }
        if kind == ESTIMATE {
            estimate = mean;
            targets.at_most("An estimate's slowest reading, µs", slowest, STALL_MICROS);
        }
    }
    Ok(())
}
