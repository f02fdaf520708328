//! Predictions that do not get through the broker are counted, and shown as a problem.

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{angd, assert_says, run};
use crate::support::{Angd, Mosquitto, wait_until};

/// A prediction of `curve` has thousands of bytes, and one of `next` a few hundred.
const MODELS: &str = r#"
model.curve = { topic = "s", target = "v", time = "t", horizon = "24h", step = "15m", curve = true }
model.next = { topic = "s", target = "v", horizon = 1 }
"#;

fn overview(daemon: &Angd) -> Value {
    serde_json::from_str(&daemon.get("/api/models").1).unwrap()
}

/// Sends readings a step apart, and sees that the other model's predictions all arrive.
fn only_the_curves_are_lost(settings: &str, reason: &str, words: &str) {
    let mosquitto = Mosquitto::with(&format!("allow_anonymous true\n{settings}"));
    let mut daemon = Angd::start(&mosquitto.broker(), MODELS);
    assert_eq!(overview(&daemon)["problems"], json!([]));
    let client = daemon.client(&["angd/+/prediction"]);
    for step in 0..20 {
        let reading = json!({ "t": 1_772_360_100 + 900 * step, "v": step });
        client.publish("s", reading.to_string());
        assert_eq!(client.next().topic, "angd/next/prediction");
    }
    let made = || overview(&daemon)["models"][0]["predictions"].clone();
    wait_until("every curve to be counted", || {
        overview(&daemon)["health"]["predictions_dropped"] == made()
    });
    let made = made().as_u64().unwrap();
    assert!(made >= 19);

    let problem = format!("PROBLEM: {made} predictions were not delivered");
    let status = run(&mut angd(&["status", "--url", &daemon.http])).1;
    assert_says(&status, &[&problem, "angd/curve/prediction", words]);
    let metric = format!("\nangd_predictions_undelivered_total{{reason=\"{reason}\"}} {made}\n");
    let metrics = daemon.get("/metrics").1;
    assert_says(&metrics, &[&metric, "\nangd_broker_reconnects_total 0\n"]);
    let (code, health) = daemon.get("/healthz");
    assert!(code == 200 && health.contains(words), "{health}");
    daemon.wait_for_log(words);
    assert_eq!(daemon.log().matches("not delivered").count(), 1);
}

#[test]
#[ignore = "needs Mosquitto"]
fn predictions_past_the_brokers_largest_packet_are_a_problem() {
    only_the_curves_are_lost("max_packet_size 2000", "too_large", "no packet over 2000");
}

#[test]
#[ignore = "needs Mosquitto"]
fn predictions_past_a_limit_that_the_broker_did_not_announce_are_a_problem() {
    only_the_curves_are_lost("message_size_limit 2000", "refused", "(too large)");
}

#[test]
#[ignore = "needs Mosquitto"]
fn predictions_that_the_access_rules_forbid_are_a_problem() {
    let folder = TempDir::new().unwrap();
    let rules = folder.path().join("rules");
    std::fs::write(
        &rules,
        "topic s\ntopic angd/status\ntopic angd/next/#\ntopic read angd/#\n",
    )
    .unwrap();
    let settings = format!("acl_file {}", rules.display());
    only_the_curves_are_lost(&settings, "refused", "(not authorised)");
}
