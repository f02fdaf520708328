//! The demo's made-up plant: two boilers that cycle about once a minute, their log, and a freezer whose
//! door is left open.

use std::f64::consts::TAU;
use std::time::Duration;

use angd_math::random::Random;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::mqtt::{Client, Publish};

/// The models that read it.
pub const MODELS: &str = r#"
[model.boiler]
topic = "demo/boiler/+"
target = "temperature"
unit = "°C"
time = "time"
horizon = "15s"
step = "1s"
curve = true

[model.freezer]
topic = "demo/freezer"
watch = ["temperature"]
unit = "°C"
time = "time"

[model.log]
topic = "demo/log"
text = "message"
time = "time"
themes = 4
"#;

/// It starts with 1,200 seconds of its past, so that there is something to see at once.
const HISTORY: i64 = 1_200;
/// Each boiler's name, mean temperature, and seconds to a cycle.
const BOILERS: [(&str, f64, f64); 2] = [("east", 62.0, 60.0), ("west", 55.0, 47.0)];
/// Seconds between a boiler's glitches. The first comes soon after the start.
const GLITCH_EVERY: i64 = 150;
const FIRST_GLITCH: i64 = 12;

/// The freezer's door is open for these seconds after the start.
const DOOR_OPEN: std::ops::Range<i64> = 10..100;

/// Its temperature a second later, and whether it is cooling then.
fn freezer((degrees, cooling): (f64, bool), age: i64) -> (f64, bool) {
    let leak = if DOOR_OPEN.contains(&age) {
        0.02
    } else {
        0.003
    };
    let degrees = degrees + leak * (20.0 - degrees) - if cooling { 0.45 } else { 0.0 };
    (degrees, degrees > -17.5 || cooling && degrees > -20.0)
}

/// Publishes once a second, for ever.
pub async fn run(client: &Client) {
    let send = |topic: &str, payload: Value| {
        client.send(Publish::at_least_once(topic, payload.to_string()))
    };
    let mut random = Random::new(0);
    let start = Timestamp::now().as_second();
    let mut cold = (-19.0, false);
    for age in -HISTORY.. {
        let time = start + age;
        let wait = time * 1_000 - Timestamp::now().as_millisecond();
        if let Ok(wait) = u64::try_from(wait) {
            tokio::time::sleep(Duration::from_millis(wait)).await;
        }
        cold = freezer(cold, age);
        let reading = json!({ "time": time, "temperature": (10.0 * cold.0).round() / 10.0 });
        send("demo/freezer", reading).await;
        for (index, (name, mean, cycle)) in (0..).zip(BOILERS) {
            let phase = TAU * age as f64 / cycle;
            let glitch = age % GLITCH_EVERY == FIRST_GLITCH + index * GLITCH_EVERY / 2;
            let temperature = mean
                + 4.0 * phase.sin()
                + (2.0 * phase).sin()
                + 0.15 * random.normal()
                + if glitch { 5.0 } else { 0.0 };
            let reading =
                json!({ "time": time, "temperature": (100.0 * temperature).round() / 100.0 });
            let message = match random.below(10) {
                _ if glitch => "Probe reads implausibly high".into(),
                0 => "Controller heartbeat".into(),
                1..4 => format!("Pump pressure {} kPa", 180 + random.below(20)),
                _ if phase.cos() > 0.0 => format!("Burner firing at {}%", 60 + random.below(40)),
                _ => "Valve open, circulating water".into(),
            };
            send(&format!("demo/boiler/{name}"), reading).await;
            if index == 0 {
                send("demo/log", json!({ "time": time, "message": message })).await;
            }
        }
    }
}
