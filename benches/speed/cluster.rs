//! Three nodes with three NATS servers, beside a lone daemon with the same fleet of estimates.

use std::fs;
use std::net::TcpListener;
use std::process::Command;
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::Bench;
use crate::contender::Stage;
use crate::fleet::{FILTER, connect, seed};
use crate::load::Load;
use crate::process::{self, Process};
use crate::report::{Targets, quantile};

const SESSION: &str = "holds the MQTT session";

struct Nats {
    servers: Vec<Process>,
    table: String,
    _folder: TempDir,
}

impl Nats {
    fn start() -> Result<Self> {
        let listeners: Vec<_> = (0..6)
            .map(|_| TcpListener::bind("127.0.0.1:0"))
            .collect::<Result<_, _>>()?;
        let places: Vec<_> = listeners
            .into_iter()
            .map(|listener| listener.local_addr())
            .collect::<Result<_, _>>()?;
        let urls = Vec::from_iter(places.iter().map(|place| format!("nats://{place}")));
        let (folder, mut servers) = (process::folder()?, Vec::new());
        for number in 0..3 {
            let store = folder.path().join(number.to_string());
            let config = folder.path().join(format!("{number}.conf"));
            let cluster = format!(
                "cluster {{ name: bench, listen: {}, routes: {:?} }}",
                places[3 + number],
                &urls[3..]
            );
            fs::write(
                &config,
                format!(
                    "server_name: s{number}\nlisten: {}\njetstream {{ store_dir: {store:?} }}\n{cluster}",
                    places[number]
                ),
            )?;
            let mut command = Command::new("nats-server");
            servers.push(Process::start(
                command
                    .env("PATH", std::env::var("PATH")? + ":/usr/sbin")
                    .arg("-c")
                    .arg(config),
                "ready",
            )?);
        }
        Ok(Self {
            servers,
            table: format!("[cluster]\nurl = {:?}", &urls[..3]),
            _folder: folder,
        })
    }

    /// Adds nodes without a folder until there are three, and waits until each has a third.
    fn fill(&self, stage: &Stage, nodes: &mut Vec<Process>) -> Result<()> {
        while nodes.len() < 3 {
            nodes.push(Process::spawn(&mut stage.daemon(
                FILTER,
                &format!("none{}", nodes.len()),
                &self.table,
            )?)?);
        }
        let has_a_third = |log: &String| {
            log.rsplit_once("serves ")
                .is_some_and(|(_, count)| count.starts_with("21") || count.starts_with("22"))
        };
        let start = Instant::now();
        loop {
            let logs: Vec<_> = nodes.iter().map(Process::log).collect::<Result<_>>()?;
            if logs.iter().all(has_a_third) && logs.concat().contains(SESSION) {
                // The one with the session comes first.
                nodes.swap(
                    0,
                    logs.iter()
                        .position(|log| log.contains(SESSION))
                        .context("no intake")?,
                );
                return Ok(());
            }
            ensure!(
                start.elapsed().as_secs() < 120,
                "the nodes do not settle:\n{}",
                logs.join("\n")
            );
            sleep(Duration::from_millis(100));
        }
    }
}

/// The microseconds that each process takes for a message, and the median wait for a prediction.
fn costs(
    processes: &[&Process],
    load: &mut Load,
    count: usize,
    rate: f64,
) -> Result<(Vec<f64>, f64)> {
    let times = || {
        processes
            .iter()
            .map(|process| process.cpu_seconds())
            .collect::<Result<Vec<_>>>()
    };
    let before = times()?;
    let waits = Vec::from_iter(
        load.pace(count, rate)?
            .into_iter()
            .map(|(_, wait)| 1e6 * wait),
    );
    let spent = times()?
        .into_iter()
        .zip(before)
        .map(|(after, before)| 1e6 * (after - before) / count as f64);
    Ok((spent.collect(), quantile(&waits, 0.5)))
}

/// The messages a second, over enough of them for the fleet model to be made.
fn flood(bench: &Bench, load: &mut Load) -> Result<f64> {
    let start = Instant::now();
    Ok(
        load.flood(bench.size(1 << 18, 10_000), f64::INFINITY)? as f64
            / start.elapsed().as_secs_f64(),
    )
}

pub fn run(bench: &Bench, targets: &mut Targets) -> Result<()> {
    let devices = bench.size(1000, 200);
    let seconds = bench.size(10.0, 1.0);
    let rates = [1000.0, 5000.0];
    let count = |rate: f64| (rate * seconds) as usize;
    let stage = Stage::new()?;
    seed(bench, &stage, devices)?;
    let (lone, mut load) = (stage.angd(FILTER)?, connect(bench, &stage, devices)?);
    let alone = rates.map(|rate| costs(&[&lone], &mut load, count(rate), rate));
    let lone_rate = flood(bench, &mut load)?;
    let lone_memory = [lone.resident()?, lone.peak_memory()?];
    lone.stop()?;

    let (nats, mut nodes) = (Nats::start()?, Vec::new());
    Process::start(
        &mut stage.daemon(FILTER, "state", &nats.table)?,
        "serves 64",
    )?
    .stop()?;
    nats.fill(&stage, &mut nodes)?;
    println!(
        "| Messages a second | Lone daemon, µs | Intake | Owner | NATS | Median wait, lone | In the cluster |"
    );
    println!("|{}", " ---: |".repeat(7));
    for (rate, alone) in rates.into_iter().zip(alone) {
        let (alone, lone_wait) = alone?;
        let (spent, wait) = costs(
            &Vec::from_iter(nodes.iter().chain(&nats.servers)),
            &mut load,
            count(rate),
            rate,
        )?;
        // Each node owns a third, and the first is the intake too.
        let (third, in_nats) = ((spent[1] + spent[2]) / 2.0, spent[3..].iter().sum::<f64>());
        let (intake, owner) = (spent[0] - third, 3.0 * third);
        println!(
            "| {rate} | {:.0} | {intake:.0} | {owner:.0} | {in_nats:.0} | {lone_wait:.0} | {wait:.0} |",
            alone[0]
        );
    }
    let rate = flood(bench, &mut load)?;
    println!("\nFlooded: {rate:.0} messages a second, and {lone_rate:.0} alone.");
    let measures = [Process::resident, Process::peak_memory];
    for ((when, measure), alone) in ["after the flood", "at the peak"]
        .into_iter()
        .zip(measures)
        .zip(lone_memory)
    {
        let memory = nodes
            .iter()
            .map(|node| Ok(measure(node)? / 1e6))
            .collect::<Result<Vec<_>>>()?;
        let alone = alone / 1e6;
        println!("Resident {when}: {memory:.0?} MB, and {alone:.0} alone.");
        targets.at_most(
            format!("The largest node's memory over a lone daemon's, {when}"),
            quantile(&memory, 1.0) / alone,
            0.45,
        );
    }

    // By then it has said what it has published, so that no prediction comes twice.
    sleep(Duration::from_secs(1));
    let killed = Instant::now();
    drop(nodes.remove(0));
    load.flood(devices, f64::INFINITY)?;
    targets.at_most(
        "Seconds from a kill until every device has a prediction",
        killed.elapsed().as_secs_f64(),
        15.0,
    );

    nats.fill(&stage, &mut nodes)?;
    let (stopped, waits) = scope(|threads| {
        let stop = threads.spawn(|| {
            sleep(Duration::from_secs(1));
            let told = Instant::now();
            nodes.remove(0).stop().map(|()| told.elapsed())
        });
        let waits = load.pace(6 * devices, devices as f64);
        (stop.join().expect("a stop does not panic"), waits)
    });
    let waits = Vec::from_iter(waits?.into_iter().map(|(_, wait)| wait));
    targets.at_most("Seconds for a clean stop", stopped?.as_secs_f64(), 3.0);
    targets.at_most(
        "The longest wait for a prediction meanwhile, in seconds",
        quantile(&waits, 1.0),
        3.0,
    );
    Ok(())
}
