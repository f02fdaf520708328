use std::io::Write;
use std::net::TcpListener;
use std::process::{Command, Stdio};

use angd::mqtt::Publish;
use angd_math::random::Random;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{angd, assert_says, run};
use crate::support::{Angd, Broker, Mosquitto, free_port, wait_until};

const MODELS: &str = r#"
[model.line]
topic = "line/+"
target = "y"
inputs = ["x"]
unit = "bar"

[model."größe"]
topic = "flat"
horizon = 1

[model.lab]
topic = "lab"
target = "y"
inputs = [{ topic = "plc", field = "flow" }]

[model.brief]
topic = "brief"
horizon = 1
stale = "200ms"

[model.silent]
topic = "nothing/+"
target = "t"
horizon = "30m"
"#;

fn json(angd: &Angd, path: &str) -> Value {
    let (status, body) = angd.get(path);
    assert_eq!(status, 200, "{body}");
    serde_json::from_str(&body).unwrap()
}

/// Publishes, and waits until the engine has taken it all.
fn feed(angd: &Angd, messages: impl IntoIterator<Item = (String, String)>) {
    let received = || json(angd, "/api/models?limit=0")["health"]["messages_received"].as_u64();
    let (client, mut expected) = (angd.client(&[]), received().unwrap());
    for (topic, payload) in messages {
        client.inner.publish(Publish::at_least_once(topic, payload));
        expected += 1;
    }
    client.flush();
    wait_until("the readings", || received() >= Some(expected));
}

/// With an instance in every state.
fn busy() -> Angd {
    let angd = Angd::start(&Broker::Embedded, MODELS);
    let mut random = Random::new(1);
    let mut messages = Vec::new();
    for _ in 0..400 {
        let x = random.normal();
        let reading = json!({ "x": x, "y": 3.0 * x + 0.1 * random.normal() });
        messages.extend([("line/a", reading.to_string()), ("flat", "7".into())]);
    }
    let odd = [
        ("line/a", r#"{"x": 1, "y": "\u001b[2Jbroken"}"#),
        ("line/new", r#"{"x": 1, "y": 1}"#),
        ("lab", r#"{"y": 1}"#),
        ("brief", "1"),
    ];
    messages.extend(odd.map(|(topic, payload)| (topic, payload.into())));
    feed(&angd, messages.into_iter().map(|(t, p)| (t.into(), p)));
    wait_until("a stale sensor", || {
        json(&angd, "/api/models?model=brief")["models"][0]["stale"] == 1
    });
    angd
}

fn fleet(angd: &Angd, numbers: std::ops::Range<usize>) {
    let reading = |n| (format!("line/d{n:04}"), r#"{"x": 1, "y": 1}"#.to_owned());
    feed(angd, numbers.map(reading));
}

fn status(daemon: &Angd, options: &[&str]) -> String {
    let (code, text, errors) = run(angd(&["status", "--url", &daemon.http]).args(options));
    assert_eq!(code, 0, "{errors}");
    text
}

#[test]
fn status_says_whether_each_instance_works_and_is_any_good() {
    let angd = busy();
    let of = |model| status(&angd, &["--model", model]);
    let line = of("line");
    assert_says(&line, &["a: Predicting", "new: Warming up", "401 taken"]);
    assert_says(
        &line,
        &[
            "bar; the baseline's is 2.9",
            "% less error than the baseline, which takes the mean",
        ],
    );
    assert_says(&line, &["inside the 90% interval", "400 samples, pass"]);
    assert_says(&line, &["1 invalid, latest:", "broken"]);
    assert!(!line.contains('\x1b'));
    assert_says(&of("größe"), &["No better than the baseline"]);
    assert_says(&of("lab"), &["Waiting for flow on plc"]);
    assert_says(&of("brief"), &["Stale: nothing new from brief"]);
    assert_says(&of("silent"), &["Waiting for t on nothing/+"]);

    let printed: Value = serde_json::from_str(&status(&angd, &["--json"])).unwrap();
    let served = json(&angd, "/api/models");
    assert_eq!(printed["models"], served["models"]);
    assert_eq!(served["models"].as_array().unwrap().len(), 5);

    let close = json(&angd, "/api/instance?model=line&key=a");
    assert_eq!(close["detail"]["importance"], json!([["x", 1.0]]));
    assert_eq!(angd.get("/api/instance?model=line&key=b").0, 404);
    assert_says(
        &angd.get("/api/models?model=lime").1,
        &["angd has ", "line, "],
    );
}

#[test]
fn status_without_a_daemon_says_what_to_do() {
    let url = format!("127.0.0.1:{}", free_port());
    let (code, text, errors) = run(&mut angd(&["status", "--url", &url]));
    assert_eq!((code, &*text), (1, ""));
    assert_says(&errors, &[&url, "start angd"]);
    assert_eq!(run(&mut angd(&["status", "--url", "mqtt://a"])).0, 2);
}

#[test]
fn a_fleet_is_paged_and_searched_and_adds_no_metric() {
    let angd = Angd::start(&Broker::Embedded, MODELS);
    fleet(&angd, 0..1);
    let series = || angd.get("/metrics").1.lines().count();
    let before = series();
    fleet(&angd, 1..1200);
    assert_eq!(series(), before);

    for (query, matching, count, first) in [
        ("", 1200, 100, "d0000"),
        ("limit=5000", 1200, 1000, "d0000"),
        ("offset=1190", 1200, 10, "d1190"),
        ("search=D11&offset=3&limit=4", 100, 4, "d1103"),
        ("search=D11&offset=3&state=warming_up", 100, 97, "d1103"),
        ("state=stale", 0, 0, ""),
        ("sort=silence&limit=1", 1200, 1, "d0000"),
        ("offset=18446744073709551615", 1200, 0, ""),
    ] {
        let model = &json(&angd, &format!("/api/models?model=line&{query}"))["models"][0];
        let instances = model["instances"].as_array().unwrap();
        let key = instances.first().map_or("", |i| i["key"].as_str().unwrap());
        assert_eq!(model["matching"], matching, "{query}");
        assert_eq!((instances.len(), key), (count, first), "{query}");
    }
    assert_says(&status(&angd, &[]), &["and 1100 more"]);
    let all = status(&angd, &["--all"]);
    assert_eq!(all.matches(": Warming up").count(), 1200);
}

#[test]
fn the_status_lists_first_the_devices_that_need_a_look() {
    let angd = Angd::start(
        &Broker::Embedded,
        "[model.m]\ntopic = 'd/+'\ntarget = 'y'\ninputs = ['x']",
    );
    let (client, mut random) = (angd.client(&[]), angd_math::random::Random::new(1));
    for (round, key) in
        (0..150).flat_map(|round| ["a", "b", "noisy", "offset", "quiet"].map(|key| (round, key)))
    {
        let x = random.normal();
        let noise = if key == "noisy" { 0.5 } else { 0.1 } * random.normal();
        let y = x + noise + f64::from(key == "offset");
        if key != "quiet" || round < 50 {
            client.publish(&format!("d/{key}"), format!(r#"{{"x": {x}, "y": {y}}}"#));
        }
    }
    for (sort, first) in [
        ("error", "noisy"),
        ("fleet", "offset"),
        ("silence", "quiet"),
    ] {
        let text = status(&angd, &["--all", "--sort", sort]);
        let listed = text
            .lines()
            .find(|line| line.contains(": Predicting"))
            .unwrap();
        assert!(
            listed.starts_with(&format!("  {first}:"))
                && text.contains("times as far from it as is usual"),
            "{text}"
        );
    }
}

#[test]
fn a_token_and_a_known_host_name_are_needed_and_nothing_can_be_written() {
    let config = format!("[http]\ntoken = 'sesame'\nhosts = ['box.test']\n{MODELS}");
    let daemon = Angd::start(&Broker::Embedded, &config);
    let agent = ureq::Agent::config_builder().http_status_as_error(false);
    let agent: ureq::Agent = agent.proxy(None).build().into();
    let get = |path: &str, host: &str, token: &str| {
        let request = agent.get(format!("{}{path}", daemon.http));
        let request = request.header("Host", host).header("Authorization", token);
        request.call().unwrap()
    };
    let right = "Bearer sesame";
    for path in "/ /api/models /metrics".split(' ') {
        for wrong in ["", "Bearer ", "Bearer sesam", "Bearer sesame2", "sesame"] {
            assert_eq!(get(path, "localhost", wrong).status(), 401, "{path}");
        }
        assert_eq!(get(path, "other.test", right).status(), 403, "{path}");
        let answer = get(path, "box.test:80", right);
        assert_eq!(answer.status(), 200, "{path}");
        let policy = answer.headers()["content-security-policy"].to_str();
        assert!(policy.unwrap().starts_with("default-src 'none'"));
        let post = agent.post(format!("{}{path}", daemon.http));
        let post = post.header("Authorization", right).send_empty();
        assert_eq!(post.unwrap().status(), 405, "{path}");
    }
    assert_eq!(daemon.get("/api/instance?model=lab").0, 401);

    let mut status = angd(&["status", "--url", &daemon.http]);
    assert_says(&run(&mut status).2, &["ANGD_HTTP_TOKEN"]);
    let (code, text, _) = run(status.env("ANGD_HTTP_TOKEN", "sesame").arg("--json"));
    assert!(code == 0 && !text.contains("sesame"));
}

#[test]
fn a_refused_reload_is_shown() {
    let mut angd = Angd::start(&Broker::Embedded, MODELS);
    angd.configure(&MODELS.replace("horizon", "horizn"));
    angd.signal(Signal::HUP);
    angd.wait_for_log("horizn");
    wait_until("the problem", || status(&angd, &[]).contains("horizn"));
    assert_says(&status(&angd, &[]), &["PROBLEM: The last reload"]);
    let metrics = angd.get("/metrics").1;
    assert_says(&metrics, &["\nangd_config_last_reload_successful 0"]);
    assert_eq!(angd.get("/healthz").0, 200);
}

#[test]
fn a_taken_port_stops_no_learning_and_is_used_once_free() {
    let mut angd = Angd::prepare(&Broker::Embedded, MODELS);
    let taken = TcpListener::bind(angd.http.trim_start_matches("http://")).unwrap();
    angd.resume();
    let client = angd.client(&["angd/größe/prediction"]);
    client.publish("flat", "7");
    assert_eq!(client.next_json()["value"], 7.0);
    drop(taken);
    angd.wait_for_log("the status page is at");
    assert_eq!(angd.get("/healthz"), (200, "ok\n".into()));
}

#[test]
#[ignore = "needs Mosquitto"]
fn the_health_check_follows_the_broker() {
    let mut mosquitto = Mosquitto::start();
    let angd = Angd::start(&mosquitto.broker(), MODELS);
    assert_eq!(angd.get("/healthz").0, 200);
    mosquitto.stop();
    wait_until("a failing check", || angd.get("/healthz").0 == 503);
    assert_says(&status(&angd, &[]), &["PROBLEM: Cannot use the broker"]);
    assert_says(&angd.get("/metrics").1, &["\nangd_broker_connected 0"]);
    mosquitto.resume();
    wait_until("a passing check", || angd.get("/healthz").0 == 200);
}

#[test]
#[ignore = "needs promtool"]
fn the_metrics_pass_promtool_and_are_all_in_the_manual() {
    let metrics = busy().get("/metrics").1;
    let expected = [
        "\nangd_model_readings_total{model=\"größe\"} 400\n",
        "\nangd_model_dropped_total{model=\"line\",reason=\"invalid\"} 1\n",
        "\nangd_model_instances{model=\"brief\",state=\"stale\"} 1",
        "\nangd_model_instances_no_better{model=\"größe\"} 1",
        "\nangd_model_coverage_ratio{model=\"line\"} 0.",
    ];
    assert_says(&metrics, &expected);
    let mut promtool = Command::new("promtool");
    let promtool = promtool.args(["check", "metrics"]).stdin(Stdio::piped());
    let mut promtool = promtool.spawn().expect("this test needs promtool");
    let written = promtool.stdin.take().unwrap().write_all(metrics.as_bytes());
    assert!(promtool.wait().unwrap().success() && written.is_ok());

    for line in metrics.lines().filter(|line| line.starts_with("# TYPE ")) {
        let name = format!("`{}`", line.split(' ').nth(2).unwrap());
        assert_says(include_str!("../../../docs/monitoring.md"), &[&name]);
    }
}
