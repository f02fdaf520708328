//! All that users call, timed on a small and a large generated input.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};
use rumqttc::QoS;

use crate::Bench;
use crate::contender::Stage;
use crate::load::Load;
use crate::process::{self, Process};
use crate::report::Targets;
use crate::site::{self, CURVE, KINDS, WEATHER};

const TWO_YEARS: usize = 2 * 8760;
const TWO_WEEKS: usize = 14 * 24;

#[derive(Clone, Copy)]
struct Size {
    /// Of the first device. Any others have two weeks.
    hours: usize,
    devices: usize,
    /// For `scan`.
    topics: usize,
    /// How often a quick call is made.
    repeats: usize,
}

/// Milliseconds for one call.
#[derive(Clone, Copy)]
struct Cost {
    elapsed: f64,
    processor: f64,
}

type Costs = Vec<(String, Cost)>;

/// The mean of `count` calls. Its processor time is that of the `daemon`, and of the programs that end meanwhile.
fn cost(
    daemon: Option<&Process>,
    count: usize,
    mut call: impl FnMut() -> Result<()>,
) -> Result<Cost> {
    let used = || {
        anyhow::Ok(process::ended_cpu_seconds()? + daemon.map_or(Ok(0.0), Process::cpu_seconds)?)
    };
    let (start, before) = (Instant::now(), used()?);
    (0..count).try_for_each(|_| call())?;
    Ok(Cost {
        elapsed: 1e3 * start.elapsed().as_secs_f64() / count as f64,
        processor: 1e3 * (used()? - before) / count as f64,
    })
}

fn finish(command: &mut Command) -> Result<()> {
    Process::spawn(command)?.finish().map(drop)
}

/// A broker, and a config with one model for the site.
struct Setup {
    stage: Stage,
    daemon: Command,
}

impl Setup {
    fn new(settings: &str) -> Result<Self> {
        let stage = Stage::new()?;
        let daemon = stage.daemon("plant", "state", &site::model(settings))?;
        Ok(Self { stage, daemon })
    }

    fn file(&self, name: &str) -> PathBuf {
        self.stage.state_dir().with_file_name(name)
    }

    fn command(&self, mut angd: Command, name: &str) -> Command {
        angd.args([name, "--config"]).arg(self.file("state.toml"));
        angd
    }

    fn backtest(&self, angd: Command, table: &Path) -> Command {
        let mut command = self.command(angd, "backtest");
        command.arg(table).args(["--model", "site"]);
        command
    }

    fn seed(&self, angd: Command, table: &Path) -> Command {
        let mut command = self.backtest(angd, table);
        command.args(["--by", "device", "--seed-state", "--replace"]);
        command
    }

    fn start(&mut self) -> Result<Process> {
        Process::start(&mut self.daemon, "connected and subscribed")
    }

    fn load<'b>(&self, bench: &'b Bench) -> Result<Load<'b>> {
        Load::connect(
            self.stage.port,
            &bench.plant,
            vec!["plant".into()],
            QoS::AtLeastOnce,
        )
    }
}

fn models(bench: &Bench, size: Size, table: &Path, costs: &mut Costs) -> Result<()> {
    let messages = site::readings(0, size.hours).map(|reading| reading.message());
    let messages = messages.collect::<Result<Vec<_>>>()?;
    for (name, settings) in KINDS {
        let mut setup = Setup::new(settings)?;
        let angd = setup.start()?;
        let mut load = setup.load(bench)?;
        load.introduce()?;
        let sent = cost(Some(&angd), 1, || load.send_others(&messages, false))?;
        costs.push((format!("MQTT, {name}"), sent));
        let mut backtest = setup.backtest(process::angd(), table);
        backtest.arg("--out").arg(setup.file("out.csv"));
        let replayed = cost(None, size.repeats, || finish(&mut backtest))?;
        costs.push((format!("`backtest`, {name}"), replayed));
    }
    Ok(())
}

fn seeds(angd: impl Fn() -> Command, size: Size, table: &Path) -> Result<Costs> {
    let seed = |(name, inputs)| {
        let setup = Setup::new(&format!("{CURVE}\n{inputs}"))?;
        let mut command = setup.seed(angd(), table);
        let cost = cost(None, size.repeats, || finish(&mut command))?;
        Ok((format!("Seeding {name}"), cost))
    };
    let curves = [("a curve", ""), ("a curve with the weather", WEATHER)];
    curves.into_iter().map(seed).collect()
}

fn get(page: &str, path: &str) -> Result<String> {
    let request = ureq::get(format!("{page}{path}")).config().proxy(None);
    let response = request.build().call();
    let mut response = response.with_context(|| format!("cannot get /{path}"))?;
    Ok(response.body_mut().read_to_string()?)
}

/// Fetches the page, each file that it or its scripts name, and its first data.
fn load_page(page: &str) -> Result<()> {
    let (mut seen, mut texts) = (BTreeSet::new(), vec![get(page, "")?]);
    while let Some(text) = texts.pop() {
        let is_file = |quoted: &&str| {
            [".js", ".css", ".svg"]
                .iter()
                .any(|end| quoted.ends_with(end))
        };
        // Comments name a file of types, which no browser loads.
        let code = text
            .lines()
            .filter(|line| !line.trim_start().starts_with(['/', '*']));
        for file in code.flat_map(|line| line.split('"')).filter(is_file) {
            if seen.insert(file.to_owned()) {
                texts.push(get(page, file.trim_start_matches("./"))?);
            }
        }
    }
    get(page, "api/models?limit=5").map(drop)
}

/// The calls on a daemon with a fleet of curves.
fn operations(size: Size, costs: &mut Costs) -> Result<()> {
    let mut setup = Setup::new(CURVE)?;
    let (table, repeats) = (setup.file("fleet.csv"), size.repeats);
    let hours = |device| if device == 0 { size.hours } else { TWO_WEEKS };
    let readings = (0..size.devices).flat_map(|device| site::readings(device, hours(device)));
    site::write_table(&table, readings)?;
    let mut note = |name: &str, cost| costs.push((name.to_owned(), cost));
    let mut seed = setup.seed(process::angd(), &table);
    note("Seeding the fleet", cost(None, 1, || finish(&mut seed))?);
    // Each is killed once it is subscribed, which is when its processor time is counted.
    note("A start", cost(None, repeats, || setup.start().map(drop))?);

    let angd = setup.start()?;
    let log = angd.log()?;
    let page = log
        .split_whitespace()
        .find(|word| word.starts_with("http://"));
    let page = page.context("the log names no page")?;
    let daemon = Some(&angd);
    note(
        "The page's first load",
        cost(daemon, 10 * repeats, || load_page(page))?,
    );
    for path in ["api/models", "api/instance?model=site&key=0", "metrics"] {
        let asked = cost(daemon, 10 * repeats, || get(page, path).map(drop))?;
        note(
            &format!("`/{}`", path.split('?').next().unwrap_or(path)),
            asked,
        );
    }
    let mut export = setup.command(process::angd(), "export");
    export.args(["site", "0"]);
    note("`export`", cost(daemon, repeats, || finish(&mut export))?);
    let mut backups = 0;
    let backup = || {
        backups += 1;
        let folder = setup.file(&format!("backup-{backups}"));
        finish(setup.command(process::angd(), "backup").arg(folder))
    };
    note("`backup`", cost(daemon, repeats, backup)?);

    let mut reloads = 0;
    let reload = || {
        reloads += 1;
        let unit = site::model(&format!("{CURVE}\nunit = 'u{reloads}'"));
        setup.stage.daemon("plant", "state", &unit)?;
        angd.reload()
    };
    note("A reload", cost(daemon, repeats, reload)?);
    Ok(())
}

fn scan(bench: &Bench, size: Size) -> Result<Cost> {
    let mut setup = Setup::new(CURVE)?;
    let angd = setup.start()?;
    let mut load = setup.load(bench)?;
    load.introduce()?;
    let readings = (0..size.topics).flat_map(|device| site::readings(device, 1));
    let apart = |(topic, payload)| (format!("home/{topic}"), payload);
    let messages = readings.map(|reading| reading.message().map(apart));
    load.send_others(&messages.collect::<Result<Vec<_>>>()?, true)?;
    drop(angd);
    let mut scan = process::angd();
    let url = format!("mqtt://127.0.0.1:{}", setup.stage.port);
    scan.args(["scan", "--seconds", "1", "--url", &url]);
    cost(None, 1, || finish(&mut scan))
}

pub fn run(bench: &Bench, targets: &mut Targets) -> Result<()> {
    let small = Size {
        hours: TWO_WEEKS,
        devices: 1,
        topics: 100,
        repeats: 10,
    };
    let large = Size {
        hours: TWO_YEARS,
        devices: bench.size(500, 50),
        topics: 10_000,
        repeats: bench.size(3, 1),
    };
    let folder = process::folder()?;
    let table = folder.path().join("site.csv");
    let mut columns = [Costs::new(), Costs::new()];
    for (size, costs) in [small, large].into_iter().zip(&mut columns) {
        site::write_table(&table, site::readings(0, size.hours))?;
        models(bench, size, &table, costs)?;
        let seeded = seeds(process::angd, size, &table)?;
        if let Some(earlier) = bench.earlier.as_ref().filter(|_| size.hours == TWO_YEARS) {
            let before = seeds(|| Command::new(earlier), size, &table)?;
            for ((name, now), (_, before)) in seeded.iter().zip(before) {
                let name = format!("{name}, times the earlier release's processor time");
                targets.at_most(name, now.processor / before.processor, 0.2);
            }
        }
        costs.extend(seeded);
        operations(size, costs)?;
        costs.push(("`scan` for a second".to_owned(), scan(bench, size)?));
    }
    println!("| Call | Small: processor, ms | Elapsed | Large: processor, ms | Elapsed |");
    println!("| --- |{}", " ---: |".repeat(4));
    for ((name, small), (_, large)) in columns[0].iter().zip(&columns[1]) {
        let cells =
            [small, large].map(|cost| format!("{:.1} | {:.1}", cost.processor, cost.elapsed));
        println!("| {name} | {} |", cells.join(" | "));
    }
    Ok(())
}
