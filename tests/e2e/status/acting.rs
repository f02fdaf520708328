//! What the page may change, and who may make it.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::{Angd, Broker, wait_until};

const MODEL: &str = "[model.room]\ntopic = 'room/+'\nhorizon = 1\n";
const ALLOWED: &str = "[control]\npage = true\n";
const TOKEN: (&str, &str) = ("Authorization", "Bearer sesame");
const JSON: (&str, &str) = ("Content-Type", "application/json");
const COMMAND: &str = "/api/command?model=room&key=hall";

fn start(control: &str, http: &str) -> Angd {
    let angd = Angd::start(
        &Broker::Embedded,
        &format!("{control}[http]\n{http}\n{MODEL}"),
    );
    angd.client(&[]).publish("room/hall", "21");
    wait_until("the instance", || !instances(&angd).is_empty());
    angd
}

fn instances(angd: &Angd) -> Vec<Value> {
    let request = ureq::get(format!("{}/api/models", angd.http)).config();
    let request = request.proxy(None).build().header(TOKEN.0, TOKEN.1);
    let overview: Value = request.call().unwrap().body_mut().read_json().unwrap();
    overview["models"][0]["instances"]
        .as_array()
        .unwrap()
        .clone()
}

fn post(angd: &Angd, path: &str, headers: &[(&str, &str)], body: &Value) -> (u16, String) {
    let request = ureq::post(format!("{}{path}", angd.http)).config();
    let request = request.http_status_as_error(false).proxy(None).build();
    let request = (headers.iter()).fold(request, |request, (name, value)| {
        request.header(*name, *value)
    });
    let mut response = request.send(body.to_string()).unwrap();
    let text = response.body_mut().read_to_string().unwrap();
    (response.status().as_u16(), text)
}

fn edit(angd: &Angd, body: Value) -> (u16, String) {
    post(angd, "/api/config", &[TOKEN, JSON], &body)
}

fn version(angd: &Angd) -> Value {
    let (_, file) = edit(angd, json!({"do": "read"}));
    serde_json::from_str::<Value>(&file).unwrap()["version"].take()
}

fn config(angd: &Angd) -> String {
    std::fs::read_to_string(angd.config_file()).unwrap()
}

#[test]
fn nothing_changes_without_the_setting_or_the_token_or_from_another_site() {
    let refuses = |angd: &Angd, version: &Value, headers: &[(&str, &str)], status| {
        let before = config(angd);
        let table = "[model.new]\ntopic = 'n'\nhorizon = 1";
        for (path, body) in [
            (COMMAND, json!({"do": "reset"})),
            (COMMAND, json!({"do": "freeze"})),
            (COMMAND, json!({"do": "rename", "to": "attic"})),
            ("/api/config", json!({"do": "read", "model": "room"})),
            ("/api/config", json!({"do": "listen"})),
            (
                "/api/config",
                json!({"do": "apply", "version": version, "table": table}),
            ),
            (
                "/api/config",
                json!({"do": "apply", "version": version, "model": "room"}),
            ),
        ] {
            assert_eq!(
                post(angd, path, headers, &body).0,
                status,
                "{body} {headers:?}"
            );
        }
        let instance = &instances(angd)[0];
        assert!(instance["key"] == "hall" && instance["is_frozen"] == false);
        assert_eq!(config(angd), before);
    };
    refuses(
        &start("", "token = 'sesame'"),
        &json!(""),
        &[TOKEN, JSON],
        403,
    );
    let angd = start(ALLOWED, "token = 'sesame'");
    let version = version(&angd);
    for (headers, status) in [
        (&[JSON][..], 401),
        (&[JSON, ("Authorization", "Bearer wrong")], 401),
        (&[TOKEN, ("Content-Type", "text/plain")], 403),
        (&[TOKEN, JSON, ("Sec-Fetch-Site", "cross-site")], 403),
        (&[TOKEN, JSON, ("Sec-Fetch-Site", "same-site")], 403),
        (&[TOKEN, JSON, ("Origin", "http://example.test")], 403),
        (&[TOKEN, JSON, ("Origin", "http://127.0.0.1:1")], 403),
        (&[TOKEN, JSON, ("Origin", "null")], 403),
    ] {
        refuses(&angd, &version, headers, status);
    }
    let pattern = "/api/command?model=room&key=h*";
    assert_eq!(
        post(&angd, pattern, &[TOKEN, JSON], &json!({"do": "reset"})).0,
        400
    );
    assert_eq!(instances(&angd).len(), 1);
}

#[test]
fn the_log_names_the_user_of_a_proxy_and_else_whom_the_request_names() {
    let headers = [TOKEN, JSON, ("X-Remote-User-Name", "ann")];
    for (http, who) in [
        ("proxy = '127.0.0.1'", "ann"),
        ("token = 'sesame'", "Bob\\nX"),
    ] {
        let mut angd = start(ALLOWED, http);
        let answer = post(
            &angd,
            COMMAND,
            &headers,
            &json!({"do": "freeze", "by": "Bob\nX"}),
        );
        assert_eq!(answer.0, 200, "{answer:?}");
        angd.wait_for_log(&format!(
            "by \"{who}\" on the page, from 127.0.0.1: froze instance \"hall\""
        ));
    }
}

#[test]
fn an_edit_changes_one_table_of_the_file_as_it_was_read() {
    let mut angd = start(ALLOWED, "token = 'sesame'");
    let (real, link) = (
        angd.config_file().with_extension("real"),
        angd.config_file(),
    );
    std::fs::rename(&link, &real).unwrap();
    std::os::unix::fs::symlink(&real, &link).unwrap();
    std::fs::set_permissions(&real, PermissionsExt::from_mode(0o640)).unwrap();
    let rest = config(&angd)
        .split("[model.room]")
        .next()
        .unwrap()
        .to_owned();
    std::fs::write(&real, format!("{rest}# The hall\n{MODEL}# The end\n")).unwrap();
    let (before, first) = (config(&angd), version(&angd));
    let apply = |angd: &Angd, version: &Value, table: &str| {
        let body = json!({"do": "apply", "version": version, "model": "room", "table": table, "by": "Ann"});
        edit(angd, body)
    };
    let table = "[model.room] # downstairs\ntopic = 'room/+'\nhorizon = 2\n";
    for (wrong, why) in [
        (
            table.replace("horizon", "horizn"),
            "line 3: unknown setting",
        ),
        (format!("{table}[limits]\ninstances = 1"), "nothing else"),
    ] {
        let (status, text) = apply(&angd, &first, &wrong);
        assert!(status == 400 && text.contains(why), "{text}");
    }
    assert_eq!(config(&angd), before);

    assert_eq!(apply(&angd, &first, table).0, 200);
    let after = before.replace(MODEL, table);
    assert_eq!(config(&angd), after);
    assert!(link.is_symlink() && real.metadata().unwrap().permissions().mode() & 0o777 == 0o640);
    angd.wait_for_log("by \"Ann\" on the page, from 127.0.0.1: edited model \"room\"");
    assert_eq!(apply(&angd, &first, table).0, 409);

    // A change by hand that nobody has asked angd to load must not come in with a model.
    for changed in [
        after.replace("sesame", "other"),
        format!("{after}[model.new]\ntopic = 'n'\nhorizon = 1\n"),
        format!("{after}[limits]\ninstances = 7\n"),
    ] {
        std::fs::write(&real, changed).unwrap();
        let (status, why) = apply(&angd, &version(&angd), table);
        assert!(status == 400 && why.contains("has not loaded"), "{why}");
    }
}
