//! What a person sees of angd: `status`, the API, the metrics and `scan`.

mod acting;
mod scan;
#[cfg(feature = "broker")]
mod server;
mod undelivered;

use std::process::{Command, Output};

fn angd(arguments: &[&str]) -> Command {
    let mut command = Command::new(crate::support::binary("angd"));
    command.args(arguments);
    command
        .env_remove("ANGD_HTTP_TOKEN")
        .env_remove("ANGD_MQTT_PASSWORD");
    command
}

/// The exit status, standard output and standard error.
fn outcome(output: Output) -> (i32, String, String) {
    let text = |bytes| String::from_utf8(bytes).unwrap();
    let status = output.status.code().unwrap();
    (status, text(output.stdout), text(output.stderr))
}

fn run(command: &mut Command) -> (i32, String, String) {
    outcome(command.output().unwrap())
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
