//! Every optimizer in the daemon: across a restart, and when its training diverges.

use std::ops::Range;

use angd::mqtt::Publish;
use angd_math::Method;
use angd_math::random::Random;
use serde_json::{Value, json};

use crate::support::{Angd, Broker};

/// The first answer comes with the reading after the first mini-batch.
const SILENT: usize = 8;

/// An estimate for each optimizer, named after it.
fn config(settings: &str) -> String {
    let model = |name| {
        format!(
            "[model.{name}]\ntopic = 'in/{name}/+'\ntarget = 'y'\ninputs = ['x']\n\
             optimizer = '{name}'\n{settings}\n"
        )
    };
    Method::ALL.map(Method::name).map(model).concat()
}

/// Sends these readings of y = sin 2x to one instance, and returns the predicted values.
fn predict(angd: &Angd, method: Method, key: &str, readings: Range<usize>) -> Vec<f64> {
    let name = method.name();
    let client = angd.client(&[&format!("angd/{name}/{key}/prediction")]);
    for reading in readings.clone() {
        let x = 2.0 * Random::new(reading as u64).uniform() - 1.0;
        let payload = json!({ "x": x, "y": (2.0 * x).sin() }).to_string();
        (client.inner).publish(Publish::at_least_once(format!("in/{name}/{key}"), payload));
    }
    let answered = readings.start.max(SILENT)..readings.end;
    let value = |_| client.next_json()["value"].as_f64().unwrap();
    answered.map(value).collect()
}

#[test]
fn every_optimizer_goes_on_after_a_restart_as_if_it_had_never_stopped() {
    let mut angd = Angd::start(&Broker::Embedded, &config("fleet = false"));
    let unbroken = Method::ALL.map(|method| predict(&angd, method, "a", 0..300));
    let before = Method::ALL.map(|method| predict(&angd, method, "b", 0..123));
    angd.stop();
    angd.resume();
    for ((method, unbroken), mut broken) in Method::ALL.into_iter().zip(unbroken).zip(before) {
        broken.extend(predict(&angd, method, "b", 123..300));
        assert_eq!(broken, unbroken, "{method:?}");
    }
}

#[test]
fn an_optimizer_that_diverges_says_so_and_publishes_no_damage() {
    let mut angd = Angd::start(&Broker::Embedded, &config("rate = 1e6"));
    for method in Method::ALL {
        let values = predict(&angd, method, "a", 0..200);
        assert!(
            values.iter().all(|value| value.abs() < 5.0),
            "{method:?}: {values:?}"
        );
        let (_, body) = angd.get(&format!("/api/models?model={}", method.name()));
        let status: Value = serde_json::from_str(&body).unwrap();
        assert!(
            status["models"][0]["fallbacks"].as_u64() > Some(0),
            "{body}"
        );
    }
    angd.wait_for_log("diverged");
}
