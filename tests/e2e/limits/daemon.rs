//! The limits in docs/payloads.md and docs/monitoring.md, and those under `[limits]`.

use std::io::{Read, Write};
use std::net::TcpStream;

use rustix::process::Signal;
use serde_json::Value;

use super::{CAPPED, list};
use crate::support::{Angd, Broker, DEADLINE, wait_for, wait_until};

fn start(config: &str) -> Angd {
    let mut angd = Angd::prepare(&Broker::Embedded, &format!("threads = 1\n{config}"));
    angd.wrapper = CAPPED.into();
    // Each thread's stack counts, so the cores must not decide how many there are.
    angd.env.push(("TOKIO_WORKER_THREADS", "2".into()));
    angd.resume();
    angd
}

/// The model's status, once it has dropped this many messages for this reason and no others.
fn after_drops(angd: &Angd, reason: &str, count: usize) -> Value {
    wait_for(reason, || {
        let overview: Value = serde_json::from_str(&angd.get("/api/models").1).unwrap();
        let model = overview["models"][0].clone();
        let dropped = model["dropped"].as_array().unwrap();
        assert!(
            dropped.iter().all(|one| one["reason"] == reason),
            "{dropped:?}"
        );
        (dropped.first()?["count"] == count).then_some(model)
    })
}

/// A limit, the error text for a payload beyond it, and a function that makes a payload of a given size.
type Limit<'a> = (usize, &'a str, &'a dyn Fn(usize) -> String);

/// A payload at each limit is read, one just past it is counted, and the daemon goes on.
fn payloads(settings: &str, limits: &[Limit]) {
    let angd = start(&format!("[model.m]\ntopic = 't'\nhorizon = 1\n{settings}"));
    let client = angd.client(&[]);
    for (tried, (limit, words, payload)) in limits.iter().enumerate() {
        client.publish("t", payload(*limit));
        client.publish("t", payload(limit + 1));
        let model = after_drops(&angd, "too_large", tried + 1);
        let example = model["dropped"][0]["example"].as_str().unwrap();
        assert!(example.contains(words), "{example}");
        assert_eq!(model["readings"], tried + 1, "{words}");
    }
}

#[test]
fn a_json_payloads_size_depth_and_values() {
    let beside = |other: String| format!(r#"{{"v":1,"x":{other}}}"#);
    let size = |bytes: usize| beside(format!("\"{}\"", "x".repeat(bytes - 14)));
    let depth = |levels: usize| beside("[".repeat(levels - 1) + &"]".repeat(levels - 1));
    // The object, its field and its list are values too.
    let values = |count: usize| beside(format!("[{}]", list(count - 3, ",", |_| "0".into())));
    payloads(
        "target = 'v'",
        &[
            (1 << 20, "1048576", &size),
            (64, "more than 64 deep", &depth),
            (100_000, "more than 100000 values", &values),
        ],
    );
}

#[test]
fn the_values_of_csv_and_influx_payloads() {
    const WORDS: &str = "more than 100000 values";
    let cells = |count: usize| list(count, ",", |_| "1".into());
    payloads("target = '0'\nformat = 'csv'", &[(100_000, WORDS, &cells)]);
    // The measurement's name is a value too.
    let fields = |count: usize| format!("m {}", list(count - 1, ",", |n| format!("f{n}=1")));
    payloads(
        "target = 'f0'\nformat = 'influx'",
        &[(100_000, WORDS, &fields)],
    );
}

#[test]
fn the_instances_and_a_page_of_them() {
    let angd = start(
        "limits.instances = 1001\n[model.m]\ntopic = 't/+'\nhorizon = 1\nhidden = []\nwindow = 8",
    );
    let client = angd.client(&[]);
    for device in 0..1002 {
        let reading = angd::mqtt::Publish::at_least_once(format!("t/{device}"), "1");
        client.inner.publish(reading);
    }
    assert_eq!(after_drops(&angd, "limit", 1)["instance_count"], 1001);
    let page: Value = serde_json::from_str(&angd.get("/api/models?limit=1001").1).unwrap();
    assert_eq!(
        page["models"][0]["instances"].as_array().unwrap().len(),
        1000
    );
}

#[test]
fn a_refused_device_and_an_edit_past_the_limit_on_memory_are_problems_in_the_status() {
    const MODEL: &str = "[model.m]\ntopic = 'd/+'\nhorizon = 1";
    let config = |megabytes: u32, more: &str| {
        format!("threads = 1\nlimits.memory = '{megabytes}MB'\n{MODEL}\n{more}")
    };
    let larger = "inputs = [{ topic = 'a' }, { topic = 'b' }, { topic = 'c' }]";
    let mut angd = start(&format!("limits.memory = '5MB'\n{MODEL}"));
    let problems = |angd: &Angd| {
        serde_json::from_str::<Value>(&angd.get("/api/models").1).unwrap()["problems"].to_string()
    };
    let client = angd.client(&[]);
    (0..40).for_each(|device| client.publish(&format!("d/{device}"), "1"));
    wait_until("the refusal", || {
        problems(&angd).contains("Model m refuses new devices: no instance for d/39")
    });

    angd.configure(&config(5, larger));
    angd.signal(Signal::HUP);
    wait_until("the refused edit", || {
        problems(&angd).contains("MB of memory under the new settings")
    });
    angd.stop();
    let refused = angd.command("run").output().unwrap();
    let said = String::from_utf8_lossy(&refused.stderr);
    assert!(
        !refused.status.success() && said.contains("raise memory"),
        "{said}"
    );

    angd.configure(&config(50, larger));
    angd.resume();
    angd.client(&[]).publish("d/39", "1");
    wait_until("no problem", || problems(&angd) == "[]");
    let reset = angd
        .command("reset")
        .args(["m", "--stale"])
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&reset.stdout);
    assert_eq!(
        said.trim(),
        "no instance of model \"m\" has been silent for that long"
    );
}

#[test]
fn the_limits_on_a_payload_and_on_instances_after_an_edit() {
    let config = |limits: &str| format!("{limits}\n[model.m]\ntopic = 't/+'\nhorizon = 1");
    let mut angd = start(&config("limits.instances = 1"));
    let client = angd.client(&[]);
    client.publish("t/0", "1");
    let edit = |angd: &Angd, limits: &str, count: usize| {
        angd.configure(&format!("threads = 1\n{}", config(limits)));
        angd.signal(Signal::HUP);
        wait_until("the reload", || {
            angd.log().matches("reloaded the config").count() == count
        });
    };
    edit(&angd, "limits.instances = 3", 1);
    (1..4).for_each(|device| client.publish(&format!("t/{device}"), "1"));
    assert_eq!(after_drops(&angd, "limit", 1)["instance_count"], 3);

    assert!(
        angd.command("reset")
            .arg("m")
            .output()
            .unwrap()
            .status
            .success()
    );
    edit(&angd, "limits.payload = '2KB'", 2);
    for bytes in [2048, 2049] {
        client.publish("t/0", format!("{:bytes$}", 1));
    }
    assert_eq!(after_drops(&angd, "too_large", 1)["readings"], 1);
    angd.stop();
}

#[test]
fn idle_connections_give_way_to_the_health_check() {
    let angd = start("model.m = { topic = 't', horizon = 1 }");
    let connect = |number| {
        let mut stream = TcpStream::connect(&angd.http["http://".len()..]).unwrap();
        stream.set_read_timeout(Some(DEADLINE)).unwrap();
        if number % 2 == 1 {
            stream.write_all(b"GET /healthz HT").unwrap();
        }
        stream
    };
    let mut idle: Vec<TcpStream> = (0..400).map(connect).collect();
    let mut first_in_line = idle.remove(0);
    assert_eq!(angd.get("/healthz"), (200, "ok\n".into()));
    assert_eq!(first_in_line.read(&mut [0]).unwrap(), 0);

    // Had the check waited for places to time out, only the last few would still be open.
    let is_open = |stream: &&TcpStream| {
        stream.set_nonblocking(true).unwrap();
        (stream.peek(&mut [0])).is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock)
    };
    assert_eq!(idle.iter().filter(is_open).count(), 127);
}
