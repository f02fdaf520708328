//! `angd demo`, run as a newcomer would: in an empty folder, and with its usual ports taken.

use std::fs::{self, File};
use std::net::TcpListener;
use std::process::{Child, Command};
use std::sync::LazyLock;

use rustix::process::Signal;
use tempfile::TempDir;

use crate::support::{TestClient, signal, wait_for, wait_until};

/// Whatever cannot be had here is held by another program, which is as good.
static TAKEN: LazyLock<[Option<TcpListener>; 2]> =
    LazyLock::new(|| [1883, 8383].map(|port| TcpListener::bind(("127.0.0.1", port)).ok()));

struct Demo {
    child: Child,
    /// Its working, home and temporary folder.
    home: TempDir,
    output: TempDir,
}

impl Demo {
    fn start(args: &[&str]) -> Self {
        LazyLock::force(&TAKEN);
        let (home, output) = (TempDir::new().unwrap(), TempDir::new().unwrap());
        let child = Command::new(crate::support::binary("angd"))
            .arg("demo")
            .args(args)
            .current_dir(&home)
            .envs([("HOME", home.path()), ("TMPDIR", home.path())])
            .stdout(File::create(output.path().join("out")).unwrap())
            .stderr(File::create(output.path().join("err")).unwrap())
            .spawn()
            .unwrap();
        Self {
            child,
            home,
            output,
        }
    }

    fn read(&self, stream: &str) -> String {
        fs::read_to_string(self.output.path().join(stream)).unwrap()
    }

    /// The rest of the line from `start` on.
    fn printed(&self, start: &str) -> String {
        wait_for(start, || {
            let text = self.read("out");
            Some(text[text.find(start)?..].split_once('\n')?.0.to_owned())
        })
    }

    fn assert_exits_cleanly(&mut self) {
        let status = wait_for("the demo's exit", || self.child.try_wait().unwrap());
        assert!(status.success(), "{}", self.read("err"));
        assert_eq!(fs::read_dir(&self.home).unwrap().count(), 0);
    }
}

impl Drop for Demo {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn once_it_shows_the_error_falling_and_a_score_that_beats_the_paper() {
    let mut demo = Demo::start(&["--once"]);
    demo.assert_exits_cleanly();
    let progress = demo.read("err");
    let second_column = |line: &str| line.split_whitespace().nth(1)?.parse::<f64>().ok();
    let errors: Vec<f64> = progress.lines().filter_map(second_column).collect();
    assert!(
        errors.len() >= 8 && errors[errors.len() - 1] < errors[0] / 100.0,
        "{progress}"
    );
    assert!(second_column(&demo.printed("  angd ")).unwrap() < 9.08e-7);
    assert_eq!(demo.printed("Missing"), "Missing predictions: 0");
}

#[test]
fn it_keeps_forecasting_a_sensor_and_answers_a_reading_of_your_own() {
    let mut demo = Demo::start(&[]);
    let url = demo.printed("mqtt://");
    let client = TestClient::connect(
        url.split_once(',').unwrap().0,
        &["angd/boiler/east/prediction"],
    );
    wait_until("a trained forecast", || {
        let prediction = client.next_json();
        prediction["curve"].as_array().unwrap().len() == 15 && prediction["lower"].is_number()
    });
    let mut page = ureq::get(demo.printed("http://") + "api/models")
        .call()
        .unwrap();
    assert!(page.body_mut().read_to_string().unwrap().contains("boiler"));

    client.publish("demo/mine", "21.5");
    assert!(
        demo.printed("angd/mine/prediction")
            .contains("\"value\":21.5")
    );
    signal(&demo.child, Signal::INT);
    demo.assert_exits_cleanly();
}

#[test]
#[ignore = "needs mosquitto_pub and curl"]
fn its_commands_work_as_printed_and_a_glitch_raises_an_alarm() {
    let demo = Demo::start(&[]);
    let url = demo.printed("mqtt://");
    let client = TestClient::connect(
        url.split_once(',').unwrap().0,
        &["angd/boiler/+/prediction"],
    );
    for (count, program) in [(1, "mosquitto_pub"), (2, "curl")] {
        let status = Command::new("sh")
            .args(["-c", &demo.printed(program)])
            .status();
        assert!(status.unwrap().success());
        demo.printed(&format!("\"reading\":{count},"));
    }
    wait_until("an alarm", || {
        client.next_json()["anomaly"].as_f64() >= Some(0.99)
    });
}
