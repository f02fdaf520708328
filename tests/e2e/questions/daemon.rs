//! Questions by HTTP and on the command line, and the reasons that the page and Home Assistant get.

use angd_core::engine::rig::{HOUR, Random, SECOND, START};
use serde_json::{Value, json};

use super::answers::assert_adds_up;
use crate::daemon::commands::command;
use crate::support::{Angd, Broker, TestClient, wait_for, wait_until};

pub const MODELS: &str = "[model.m]\ntopic = 'pump/+'\ntarget = 'y'\ninputs = ['a', 'b']\nstale = '1h'\n\
    [model.all]\ntopic = 'meter/+'\ntarget = 'kw'\ntime = 't'\nhorizon = '48h'\nstep = '1h'\ncurve = true\nsum = true\n";

pub fn post(angd: &Angd, query: &str, body: &str) -> (u16, String) {
    let request = ureq::post(format!("{}/api/ask?{query}", angd.http)).config();
    let request = request.http_status_as_error(false).proxy(None).build();
    let mut response = request.send(body).unwrap();
    (
        response.status().as_u16(),
        response.body_mut().read_to_string().unwrap(),
    )
}

pub fn instance(angd: &Angd, query: &str) -> Value {
    serde_json::from_str(&angd.get(&format!("/api/instance?{query}")).1).unwrap_or_default()
}

/// 400 readings of a pump, and 60 hours of five meters, of which the first falls silent.
pub fn feed(client: &TestClient) {
    let mut random = Random::new(1);
    for _ in 0..400 {
        let [a, b] = [(); 2].map(|()| random.normal());
        client.publish(
            "pump/A 1",
            json!({ "a": a, "b": b, "y": 10.0 + 3.0 * a - 2.0 * b }).to_string(),
        );
    }
    for (hour, meter) in
        (0..60).flat_map(|hour| (i64::from(hour > 50)..5).map(move |meter| (hour, meter)))
    {
        let reading =
            json!({ "t": (START + hour * HOUR) / SECOND, "kw": 2.0 + 0.01 * random.normal() });
        client.publish(&format!("meter/{meter}"), reading.to_string());
    }
}

/// Holds for a daemon that has been fed, and for any node of a cluster that has.
pub fn assert_answers(angd: &Angd) {
    let status = |query| instance(angd, query)["detail"]["status"].clone();
    wait_until("all readings", || {
        status("model=m&key=A%201")["readings"] == 400 && status("model=all")["readings"] == 60
    });
    let (code, body) = post(
        angd,
        "model=m&key=A%201",
        r#"{"inputs": {"a": 1, "b": -1}}"#,
    );
    assert_eq!(code, 200, "{body}");
    let answer: Value = serde_json::from_str(&body).unwrap();
    assert_adds_up(&answer);
    assert!(
        (answer["value"].as_f64().unwrap() - 15.0).abs() < 0.2,
        "{answer}"
    );
    for words in [&["m", "A 1", "a=1", "b=-1"][..], &["m", "a=1", "b=-1"]] {
        let printed = command(angd, "ask", words).unwrap();
        assert_eq!(serde_json::from_str::<Value>(&printed).unwrap(), answer);
    }
    assert!(
        command(angd, "ask", &["m", "c=1"])
            .unwrap_err()
            .contains("no input \"c\"; it has a, b")
    );
    assert!(
        command(angd, "ask", &["m", "A 1", "a"])
            .unwrap_err()
            .contains("NAME=VALUE")
    );
    for (query, body, code) in [
        ("model=m&key=B", "", 404),
        ("model=x", "", 404),
        ("model=m&key=A%201", "{", 400),
    ] {
        assert_eq!(post(angd, query, body).0, code, "{query}");
    }

    let total: Value = serde_json::from_str(&post(angd, "model=all", "").1).unwrap();
    assert_adds_up(&total);
    assert!(
        (total["totals"]["tomorrow"]["value"].as_f64().unwrap() - 240.0).abs() < 2.0,
        "{total}"
    );
    let activity = instance(angd, "model=all")["models"][0]["instances"][0]["activity"].to_string();
    assert!(
        activity.contains("5 members, of which 1 is silent and estimated: meter/0"),
        "{activity}"
    );
    assert_eq!(status("model=m&key=A%201")["readings"], 400);
}

#[test]
fn a_daemon_answers_and_publishes_nothing_for_it_and_does_the_same_after_a_kill() {
    let mut angd = Angd::start(&Broker::Embedded, MODELS);
    feed(&angd.client(&[]));
    assert_answers(&angd);
    let listener = angd.client(&["angd/m/#"]);
    assert_answers(&angd);
    listener.publish("pump/A 1", r#"{"y": 1, "a": 0, "b": 0}"#);
    assert_eq!(listener.next_json()["reading"], 401);

    let detail = instance(&angd, "model=m&key=A%201")["detail"].clone();
    assert_adds_up(&detail["answer"]);
    assert_eq!(detail["answer"]["value"], detail["latest"]["value"]);
    assert_eq!(
        detail["inputs"][1],
        json!({ "name": "b", "kind": "number", "ahead": false, "value": 0.0, "words": [] })
    );

    let before = command(&angd, "ask", &["all"]).unwrap();
    angd.kill();
    assert_eq!(command(&angd, "ask", &["all"]).unwrap(), before);
    angd.resume();
    assert_eq!(command(&angd, "ask", &["all"]).unwrap(), before);
}

#[test]
fn questions_need_the_token_and_have_a_limit_of_size() {
    let locked = Angd::start(
        &Broker::Embedded,
        &format!("[http]\ntoken = 'sesame'\n{MODELS}"),
    );
    assert_eq!(post(&locked, "model=all", "").0, 401);
    let open = Angd::start(&Broker::Embedded, MODELS);
    assert_eq!(post(&open, "model=all", &" ".repeat(128 << 10)).0, 409);
    assert_eq!(
        post(&open, "model=all", &" ".repeat((128 << 10) + 1)).0,
        413
    );
}

#[test]
fn home_assistant_gets_the_reasons_with_each_state() {
    let angd = Angd::start(
        &Broker::Embedded,
        &format!("home_assistant = true\n{MODELS}"),
    );
    let client = angd.client(&["angd/home-assistant/+/state"]);
    feed(&client);
    let is_last = |state: &Value| state["reading"] == 400;
    let state = wait_for("the last state", || {
        Some(client.next_json()).filter(is_last)
    });
    assert_adds_up(&state);
    assert!(state["why"]["a"].is_number(), "{state}");
}
