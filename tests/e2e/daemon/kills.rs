//! Kills and stops at random moments under load.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::sleep;
use std::time::Duration;

use angd_math::random::Random;
use rustix::process::Signal;

use super::plant::{DEVICES, MODELS, PREDICTIONS, Plant};
use crate::support::{Angd, Broker, Mosquitto, TestClient, count_from_env, wait_until};

fn pause(random: &mut Random, longest_millis: usize) {
    sleep(Duration::from_micros(
        random.below(1000 * longest_millis) as u64
    ));
}

/// Ends the daemon by `end` and starts it again, `times` times, while readings flow. Then every
/// prediction that came, and all of the last ones, must be those of an unbroken run.
fn under_load(angd: &mut Angd, times: u64, mut end: impl FnMut(&mut Angd, &mut Random)) {
    /// More than one turn takes, unless the machine is slow; the backlog must not snowball then.
    const TURN_READINGS: u64 = 1000;
    // Padded, so that the journal's segments fill.
    let plant = Plant {
        padding: 600,
        ..Plant::new()
    };
    let sensors = TestClient::connect(&angd.url, &[]);
    let watcher = angd.client(&[PREDICTIONS]);
    let (turns, next_turn) = mpsc::channel();
    let acknowledged = Arc::new(AtomicU64::new(0));
    let count = acknowledged.clone();
    let load = std::thread::spawn(move || {
        let (mut sent, mut until) = (0, TURN_READINGS);
        loop {
            plant.publish(&sensors, sent..sent + 20);
            sent += 20;
            count.store(sent, Relaxed);
            let pause = if sent < until {
                Duration::from_millis(5)
            } else {
                Duration::MAX
            };
            match next_turn.recv_timeout(pause) {
                Ok(()) => until = sent + TURN_READINGS,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return sent,
            }
        }
    });
    let (mut random, mut until_last_kill) = (Random::new(times), 0);
    for _ in 0..times {
        end(angd, &mut random);
        assert!(!angd.log().contains("damaged") && !angd.log().contains("missing;"));
        until_last_kill = acknowledged.load(Relaxed);
        angd.resume();
        turns.send(()).unwrap();
    }
    drop(turns);
    let sent = load.join().unwrap();
    let taken = format!("\"readings\":{sent},");
    wait_until("every reading, once", || {
        angd.get("/api/models").1.matches(&taken).count() >= 3
    });

    let last = sent..sent + 50 * DEVICES;
    let client = angd.client(&[PREDICTIONS]);
    plant.publish(&client, last.clone());
    plant
        .unbroken(MODELS, last.end)
        .receive(&client, last.clone());
    let (mut expected, mut seen) = (plant.unbroken(MODELS, last.end), 0);
    let mut between_kills = 0;
    while let Some(message) = watcher.next_within(Duration::ZERO) {
        between_kills += u64::from(expected.check(&message) < until_last_kill);
        seen += 1;
    }
    assert!(!angd.get("/api/models").1.contains("repeated"));
    assert!(between_kills > 0, "no prediction came between the kills");
    println!("{sent} readings, none lost or doubled; {seen} predictions checked on the way");
}

fn kill(angd: &mut Angd, random: &mut Random) {
    match random.below(10) {
        // While it recovers and connects.
        0 => {
            angd.kill();
            angd.spawn();
            pause(random, 50);
        }
        // While it writes checkpoints.
        1 | 2 => {
            pause(random, 100);
            angd.signal(Signal::TERM);
            pause(random, 25);
        }
        // Soon after a whole round of them.
        3 => {
            angd.stop();
            angd.resume();
            pause(random, 50);
        }
        _ => pause(random, 200),
    }
    angd.kill();
}

#[test]
#[ignore = "needs Mosquitto"]
fn kills_at_random_moments_lose_nothing_and_double_nothing() {
    let kills = count_from_env("ANGD_TEST_KILLS", 20);
    for (protocol, kills) in [("5", kills), ("3.1.1", kills.div_ceil(10))] {
        let mosquitto = Mosquitto::with("allow_anonymous true\nmax_queued_messages 1000000");
        let config = format!("mqtt.protocol = {protocol:?}\n{MODELS}");
        let mut angd = Angd::start(&mosquitto.broker(), &config);
        under_load(&mut angd, kills, kill);
    }
}

#[test]
fn kills_lose_nothing_that_the_embedded_broker_acknowledged() {
    let kills = count_from_env("ANGD_TEST_EMBEDDED_KILLS", 6);
    under_load(
        &mut Angd::start(&Broker::Embedded, MODELS),
        kills,
        |angd, random| {
            wait_for_readings(angd);
            pause(random, 50);
            angd.kill();
        },
    );
}

#[test]
fn a_clean_stop_loses_nothing_that_the_embedded_broker_acknowledged() {
    under_load(&mut Angd::start(&Broker::Embedded, MODELS), 2, |angd, _| {
        wait_for_readings(angd);
        angd.stop();
    });
}

/// The sensors take a moment to find the embedded broker again.
fn wait_for_readings(angd: &Angd) {
    let enough = |line: &str| {
        let count = line.strip_prefix("angd_messages_received_total ");
        count.is_some_and(|count| count.parse::<u64>().unwrap() >= 100)
    };
    wait_until("readings", || angd.get("/metrics").1.lines().any(enough));
}
