//! Fleets of hourly 24-hour curves, with eight weeks of history and one weather forecast for all.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use angd::config::Mqtt;
use angd::durable::{ArrivedMessage, Durable, Receipts, Recorder, SYNC_INTERVAL, save_checkpoint};
use angd::mqtt::{Client, ClientEvent, ClientEvents, ClientOptions, Publish};
use angd::store::{Disk, Store};
use angd_core::config::Settings;
use angd_core::engine::{Checkpoint, Engine, Event, EventKind, Output};
use angd_core::time::{DAY, HOUR, Micros, SECOND};
use angd_math::random::Random;
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::Bench;
use crate::contender::Stage;
use crate::process::{self, Process};
use crate::report::Targets;

const TABLES: &str = "
[limits]
instances = 200_000
memory = '64GB'
[model.curve]
topic = 'meters'
instance = 'id'
target = 'kw'
time = 't'
horizon = '24h'
step = '1h'
curve = true
inputs = [{ topic = 'weather', field = 'air', time = 't', ahead = true }]
[model.other]
topic = 'other'
horizon = 1
";
/// In 2020. The fleet goes on from the hour `GROWN`.
const START: Micros = 18_300 * DAY;
const GROWN: i64 = 8 * 7 * 24;
/// The instances are copies of this many, which began at different hours and so are fitted at different steps.
const ORIGINALS: usize = 72;
/// The meters in one message.
const BATCH: usize = 5000;
const PATIENCE: Duration = Duration::from_secs(120);

fn settings() -> Result<Arc<Settings>> {
    Ok(Settings::from_toml(&format!("timezone = 'UTC'\n{TABLES}"))?.into())
}

fn seconds(hour: i64) -> i64 {
    (START + hour * HOUR) / SECOND
}

fn air(hour: i64) -> f64 {
    10.0 + 5.0 * (hour as f64 / 3.82).sin() + 4.0 * (hour as f64 / 41.0).sin()
}

/// The forecast that is sent at this hour, which differs a little from the one before.
fn weather(hour: i64) -> String {
    let (hours, error) = (hour..hour + 48, 0.1 * (hour as f64).sin());
    let times = Vec::from_iter(hours.clone().map(seconds));
    json!({ "t": times, "air": Vec::from_iter(hours.map(|hour| air(hour) + error)) }).to_string()
}

fn reading(meter: usize, hour: i64) -> Value {
    let noise = Random::new((meter as u64) << 32 | hour as u64).normal();
    let kw = 3.0 + (hour as f64 / 3.82 + (meter % ORIGINALS) as f64).sin() - 0.1 * air(hour)
        + 0.2 * noise;
    json!({ "id": meter, "t": seconds(hour), "kw": (1000.0 * kw).round() / 1000.0 })
}

fn batch(meters: impl Iterator<Item = usize>, hour: i64) -> String {
    Value::from_iter(meters.map(|meter| reading(meter, hour))).to_string()
}

/// Trained on a recording that came at the gateway's time `at`.
fn originals(at: impl Fn(i64) -> Micros) -> Result<Vec<Checkpoint>> {
    let (mut engine, mut number) = (Engine::new(settings()?, 2), 0);
    for hour in -(ORIGINALS as i64)..GROWN {
        let meters = (0..ORIGINALS).filter(|meter| hour >= -(*meter as i64));
        let forecast = (hour % 6 == 0).then(|| ("weather", weather(hour)));
        for (topic, payload) in forecast
            .into_iter()
            .chain([("meters", batch(meters, hour))])
        {
            number += 1;
            let kind = EventKind::Message {
                topic: topic.into(),
                payload: payload.into(),
                retained: false,
            };
            engine.apply(
                &[Event {
                    number,
                    at: at(hour),
                    kind,
                }],
                &mut Output::default(),
            );
        }
    }
    let ids = (0..ORIGINALS).flat_map(|meter| engine.states_of("curve", &meter.to_string()));
    let states = Vec::from_iter(ids)
        .into_iter()
        .map(|id| engine.checkpoint(&id));
    states
        .collect::<Option<_>>()
        .context("an instance is missing")
}

fn open(folder: &Path) -> Result<Durable> {
    Durable::open(
        Disk::open(folder, || ())?,
        Some(settings()?),
        2,
        Arc::new(|| true),
    )
}

fn write_fleet(folder: &Path, originals: &[Checkpoint], count: usize) -> Result<()> {
    open(folder)?.checkpoint_all(PATIENCE)?;
    let mut disk = Disk::open(folder, || ())?;
    for meter in 0..count {
        let mut state = originals[meter % ORIGINALS].clone();
        (state.id.key, state.last_event) = (Some(meter.to_string()), 0);
        disk.submit(save_checkpoint(&state).into());
        if meter % 500 == 499 || meter + 1 == count {
            disk.wait(PATIENCE);
        }
    }
    ensure!(
        disk.status().changes == count as u64,
        "the fleet was not stored"
    );
    Ok(())
}

async fn connect(stage: &Stage, name: &str, filter: &str) -> Result<(Client, ClientEvents)> {
    let mqtt =
        Mqtt::from_url(&format!("mqtt://127.0.0.1:{}", stage.port)).map_err(anyhow::Error::msg)?;
    Client::connect(ClientOptions::new(mqtt, name, &[filter])).await
}

async fn receive(events: &mut ClientEvents, mut count: usize) -> Result<()> {
    while count > 0 {
        let event = tokio::time::timeout(PATIENCE / 4, events.recv()).await;
        if let Some(ClientEvent::Messages(messages)) =
            event.with_context(|| format!("{count} predictions are missing"))?
        {
            count = count
                .checked_sub(messages.len())
                .context("there are too many predictions")?;
        }
    }
    Ok(())
}

/// Sends messages that call for a prediction from each of `count` curves. Returns the seconds until all have come,
/// and the longest that another model's prediction took meanwhile.
async fn burst(
    stage: &Stage,
    topic: &str,
    payloads: Vec<String>,
    count: usize,
) -> Result<[f64; 2]> {
    let (sender, mut curves) = connect(stage, "curves", "angd/curve/+/prediction").await?;
    let (other, mut answers) = connect(stage, "other", "angd/other/prediction").await?;
    let (began, mut longest) = (Instant::now(), 0.0_f64);
    payloads
        .into_iter()
        .for_each(|payload| sender.publish(Publish::at_least_once(topic, payload)));
    let all =
        tokio::spawn(async move { receive(&mut curves, count).await.map(|()| began.elapsed()) });
    while !all.is_finished() {
        let sent = Instant::now();
        other.publish(Publish::at_least_once("other", "1"));
        receive(&mut answers, 1).await?;
        longest = longest.max(sent.elapsed().as_secs_f64());
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    Ok([all.await??.as_secs_f64(), longest])
}

pub fn run(bench: &Bench, targets: &mut Targets) -> Result<()> {
    const STEPS: i64 = 3;
    let now = jiff::Timestamp::now().as_microsecond();
    let (originals, runtime) = (originals(|_| now)?, tokio::runtime::Runtime::new()?);
    println!(
        "| Curves | Memory, MB | Start, s | Step, s | New weather, s | Round of checkpoints, s | Another model's longest wait, ms |"
    );
    println!("|{}", " ---: |".repeat(7));
    let mut costs = Vec::new();
    for count in bench.size([500, 5000, 50_000], [50, 500, 5000]) {
        let stage = Stage::new()?;
        write_fleet(&stage.state_dir(), &originals, count)?;
        let began = Instant::now();
        let angd = Process::start(
            &mut stage.daemon_with("state", TABLES)?,
            "connected and subscribed",
        )?;
        let (start, mut step, mut wait) = (began.elapsed().as_secs_f64(), 0.0, 0.0_f64);
        for hour in GROWN..GROWN + STEPS {
            let batches = (0..count)
                .step_by(BATCH)
                .map(|first| batch(first..count.min(first + BATCH), hour));
            let [took, longest] =
                runtime.block_on(burst(&stage, "meters", batches.collect(), count))?;
            (step, wait) = (step + took / STEPS as f64, wait.max(longest));
        }
        let forecast = vec![weather(GROWN + STEPS)];
        let [revision, longest] = runtime.block_on(burst(&stage, "weather", forecast, count))?;
        let (wait, memory, began) = (
            1e3 * wait.max(longest),
            angd.peak_memory()? / 1e6,
            Instant::now(),
        );
        angd.stop()?;
        let round = began.elapsed().as_secs_f64();
        println!(
            "| {count} | {memory:.0} | {start:.2} | {step:.2} | {revision:.2} | {round:.2} | {wait:.0} |"
        );
        targets.at_most(
            format!("Another model's wait beside {count} curves, ms"),
            wait,
            250.0,
        );
        targets.at_most(format!("Memory for {count} curves, GB"), memory / 1e3, 16.0);
        costs.push([step, start, round].map(|seconds| seconds / count as f64));
    }
    for (index, what) in ["step", "start", "round"].into_iter().enumerate() {
        let name = format!("A {what}'s time for each curve, the largest fleet over the middle one");
        targets.at_most(name, costs[2][index] / costs[1][index], 1.5);
    }
    Ok(())
}

/// What this process has had the kernel write to a device.
fn bytes_written() -> Result<f64> {
    let text = fs::read_to_string("/proc/self/io")?;
    let line = text
        .lines()
        .find_map(|line| line.strip_prefix("write_bytes: "));
    Ok(line.context("the kernel does not count writes")?.parse()?)
}

/// On a simulated clock and a real disk. The meters' readings come at QoS 1, spread evenly over each hour, which
/// takes the most syncs. It counts from the end of one round of checkpoints to the end of the next.
pub fn wear(_: &Bench, targets: &mut Targets) -> Result<()> {
    const COUNT: usize = 1000;
    const SPACING: Micros = HOUR / COUNT as Micros;
    let folder = process::folder()?;
    write_fleet(
        folder.path(),
        &originals(|hour| START + hour * HOUR)?,
        COUNT,
    )?;
    let (mut durable, mut receipts) = (open(folder.path())?, Receipts::new(false));
    // A round ends by retiring segments.
    let last_retired = || {
        let segments = process::files(&folder.path().join("journal"))?.into_iter();
        anyhow::Ok(
            segments
                .filter(|path| path.extension().is_some_and(|ending| ending == "old"))
                .max(),
        )
    };
    let (mut retired, mut rounds) = (last_retired()?, Vec::new());
    for hour in GROWN.. {
        let forecast = (hour % 6 == 0).then(|| (0, "weather", weather(hour)));
        let readings = (0..COUNT).map(|meter| (meter, "meters", reading(meter, hour).to_string()));
        for (meter, topic, payload) in forecast.into_iter().chain(readings) {
            let now = (hour - GROWN) * HOUR + meter as Micros * SPACING;
            let at = START + GROWN * HOUR + now;
            // The daemon's timer syncs the journal, and takes a round forward.
            let mut is_busy = true;
            while is_busy {
                is_busy = durable.maintain(now) < now + SYNC_INTERVAL / 1000;
                ensure!(durable.flush(PATIENCE), "the disk does not answer");
            }
            receipts.release(&mut durable, now, &mut Vec::new());
            let packet_id = 1 + meter as u16;
            let message = ArrivedMessage {
                topic: topic.into(),
                payload: payload.into(),
                retained: false,
                dup: false,
                packet_id,
            };
            durable.record(at, message);
            if durable.engine().next_tick().is_some_and(|due| due <= at) {
                durable.record_event(at, EventKind::Tick);
            }
            durable.commit(now);
            durable.apply(&mut Output::default());
            receipts.hold((), &durable, now);
        }
        if std::mem::replace(&mut retired, last_retired()?) != retired {
            rounds.push((hour, bytes_written()?));
        }
        if let [(first, before), (second, after)] = rounds[..] {
            let days = (second - first) as f64 / 24.0;
            let written = (after - before) / 1e6 / days;
            println!(
                "{COUNT} curves write {written:.0} MB a day, with a round of checkpoints every {days:.1} days."
            );
            targets.at_most(
                format!("MB that {COUNT} curves write a day"),
                written,
                200.0,
            );
            break;
        }
    }
    Ok(())
}
