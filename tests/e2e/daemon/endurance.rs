//! A long stream of messages, some of them garbage, and a flood of topics.
#![cfg(target_os = "linux")]

use std::time::Instant;

use angd::durable::ROUND_JOURNAL_BYTES;
use angd::mqtt::Publish;
use angd_math::random::Random;

use super::plant::{HEAT, PREDICTIONS, Plant, files};
use crate::support::{Angd, Mosquitto, count_from_env};

fn garbage(random: &mut Random, reading: &str) -> Vec<u8> {
    let with = |value: &str| format!(r#"{{"load":{value},"air":15,"heat":{value}}}"#).into();
    match random.below(10) {
        0 => (0..random.below(300))
            .map(|_| random.word() as u8)
            .collect(),
        1 => reading.as_bytes()[..random.below(reading.len())].into(),
        2 => "[".repeat(2000).into(),
        3 => format!(r#"{{"field{}":1}}"#, random.word()).into(),
        4 => with(&format!("\"word{}\"", random.word())),
        5 => with("NaN"),
        6 => with("1e999"),
        7 => with("-1.7e308"),
        8 => with("1e30"),
        _ => with("null"),
    }
}

fn resident_kib(angd: &Angd) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", angd.child().id())).unwrap();
    let line = status
        .lines()
        .find(|line| line.starts_with("VmRSS:"))
        .unwrap();
    line.split_whitespace().nth(1).unwrap().parse().unwrap()
}

/// JSON has no word for a number that is not finite, so one would show as `null`.
#[derive(serde::Deserialize)]
struct Finite {
    value: f64,
    lower: Option<f64>,
    upper: Option<f64>,
    learned: u64,
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_long_stream_with_garbage_leaves_memory_flat_and_every_prediction_finite() {
    /// Readings that may be without their prediction yet.
    const AHEAD: u64 = 4000;
    /// Readings are made once and sent over and over, to leave the processor to the daemon.
    const DISTINCT: u64 = 100_000;
    /// By then the windows are full, and a round of checkpoints has come.
    const WARM_UP: u64 = 300_000;
    let total = count_from_env("ANGD_TEST_MESSAGES", 400_000);
    let mosquitto = Mosquitto::with("allow_anonymous true\nmax_queued_messages 100000");
    let mut angd = Angd::start(&mosquitto.broker(), HEAT);
    let (plant, client, mut random) = (Plant::new(), angd.client(&[PREDICTIONS]), Random::new(1));
    let readings = (0..DISTINCT)
        .map(|number| plant.reading(number))
        .collect::<Vec<_>>();
    let (mut good, mut predicted, started) = (0, 0, Instant::now());
    let mut receive_up_to = |count: u64| {
        while predicted < count {
            let message = client.next();
            let p: Finite = serde_json::from_slice(&message.payload).expect("a finite value");
            let bounded = p
                .lower
                .zip(p.upper)
                .is_some_and(|(lower, upper)| lower <= upper);
            assert!(
                p.value.is_finite() && (bounded || p.learned < 100),
                "{message:?}"
            );
            predicted += 1;
        }
    };
    let (mut memory, mut largest_folder) = (Vec::new(), 0);
    for number in 0..total {
        let (topic, reading) = &readings[(number % DISTINCT) as usize];
        let payload = match random.below(100) {
            0 => garbage(&mut random, reading),
            _ => {
                good += 1;
                reading.clone().into()
            }
        };
        client.inner.publish(Publish::at_most_once(topic, payload));
        if number % 1000 == 0 {
            receive_up_to(u64::saturating_sub(good, AHEAD));
        }
        if (number + 1) % (total / 100) == 0 {
            memory.push(resident_kib(&angd));
            largest_folder = largest_folder.max(files(&angd.state_dir()).values().sum());
        }
    }
    let all = format!("messages_received_total {total}\n");
    crate::support::wait_until("every message", || angd.get("/metrics").1.contains(&all));
    let (early, late) = memory.split_at((100 * WARM_UP / total).clamp(30, 90) as usize);
    let [early, late] = [early, late].map(|part| *part.iter().max().unwrap());
    println!(
        "{total} messages in {:.0?}; resident {early} KiB early and {late} KiB later; \
         the state folder reached {largest_folder} bytes",
        started.elapsed()
    );
    assert!(late <= early + 2048, "{memory:?}");
    assert!(largest_folder < 3 * ROUND_JOURNAL_BYTES);
    assert!(angd.log().lines().count() < 100);
    angd.stop();
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_flood_of_new_topics_stays_within_the_memory_limit_and_pushes_out_no_instance() {
    const FLOOD: u64 = 200_000;
    const LIMIT_MB: u64 = 50;
    let mosquitto = Mosquitto::with("allow_anonymous true\nmax_queued_messages 1000000");
    let model = format!("{HEAT}fleet = false");
    let config = format!("limits.memory = '{LIMIT_MB}MB'\n{model}");
    let (plant, angd) = (Plant::new(), Angd::start(&mosquitto.broker(), &config));
    let client = angd.client(&["angd/heat/d0/prediction", "angd/heat/d1/prediction"]);
    let mut expected = plant.unbroken(&model, 400);
    plant.publish(&client, 0..200);
    expected.receive(&client, 0..200);
    let (before, reading) = (resident_kib(&angd), plant.reading(0).1);
    for number in 0..FLOOD {
        let topic = format!("plant/flood{number}");
        client
            .inner
            .publish(Publish::at_most_once(topic, reading.clone()));
    }
    plant.publish(&client, 200..400);
    expected.receive(&client, 200..400);

    let after = resident_kib(&angd);
    println!("{FLOOD} new topics: resident {before} KiB before and {after} KiB after");
    assert!(after < before + LIMIT_MB * 1000);
    assert!(angd.get("/api/models").1.contains(r#""reason":"limit""#));
    assert!(angd.log().lines().count() < 20);
}
