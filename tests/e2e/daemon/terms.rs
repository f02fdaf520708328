//! Brokers that offer less or something else: a prefix, WebSockets, no QoS 1, few filters, a bridge.

use std::io::Write;
use std::net::TcpListener;

use angd::config::Mqtt;
use angd::mqtt::{ClientOptions, Publish};
use tempfile::TempDir;

use super::brokers::{authority, predicts, read_packet, says};
use super::plant::{HEAT, PREDICTIONS, Plant};
use crate::support::{Angd, Broker, Mosquitto, TestClient, free_port, wait_until};

const READY: &str = "connected and subscribed";

#[test]
#[ignore = "needs Mosquitto"]
fn two_daemons_share_a_broker_by_their_prefixes_and_notice_if_they_have_one() {
    let mosquitto = Mosquitto::start();
    let client = TestClient::connect(&mosquitto.url(), &["site/#"]);
    let start = |prefix: &str| says(&mosquitto.url(), &format!("prefix = {prefix:?}"), READY);
    let (mut first, other) = (start("site/a"), start("site/b"));
    Plant::new().publish(&client, 0..50);
    let mut awaited = vec!["site/a/heat/d0/prediction", "site/b/heat/d0/prediction"];
    while !awaited.is_empty() {
        let topic = client.next().topic;
        awaited.retain(|other| *other != topic);
    }
    let mut second = start("site/a");
    first.wait_for_log("publishes under the same prefix");
    second.wait_for_log("publishes under the same prefix");
    let complains = |angd: &Angd| angd.get("/api/models").1.contains("Another angd");
    wait_until("the status to say so", || complains(&first));
    second.stop();
    wait_until("the rival to be forgotten", || !complains(&first));
    assert!(!other.log().contains("WARN"));
}

#[test]
#[ignore = "needs Mosquitto"]
fn it_speaks_websocket_with_and_without_tls_to_a_url_from_the_environment() {
    let folder = TempDir::new().unwrap();
    let [ca, cert, key] = authority(folder.path(), "ours");
    let [ws, wss] = [(); 2].map(|()| free_port());
    let mosquitto = Mosquitto::with(&format!(
        "allow_anonymous true\nlistener {ws} 127.0.0.1\nsocket_domain ipv4\nprotocol websockets\n\
         listener {wss} 127.0.0.1\nsocket_domain ipv4\nprotocol websockets\ncertfile {}\nkeyfile {}",
        cert.display(),
        key.display()
    ));
    wait_until("its last port", || {
        std::net::TcpStream::connect(("127.0.0.1", wss)).is_ok()
    });
    for (url, tls) in [
        (format!("ws://127.0.0.1:{ws}"), String::new()),
        (
            format!("wss://127.0.0.1:{wss}/mqtt?token=sesame"),
            format!("ca_file = {ca:?}"),
        ),
    ] {
        let mut angd = Angd::prepare(
            &Broker::Embedded,
            &format!("[mqtt]\nurl_env = 'BROKER'\n{tls}\n{HEAT}"),
        );
        assert!(angd.command("check").output().unwrap().status.success());
        angd.env.push(("BROKER", url));
        angd.resume();
        let client = TestClient::connect(&mosquitto.url(), &[PREDICTIONS]);
        let plant = Plant {
            padding: 5000,
            ..Plant::new()
        };
        plant.publish(&client, 0..30);
        plant.unbroken(HEAT, 30).receive(&client, 0..30);
        angd.stop();
        assert!(!angd.log().contains("sesame") && !angd.log().contains("WARN"));
    }
    says(
        &mosquitto.url().replace("mqtt:", "ws:"),
        "",
        "no WebSocket was opened",
    );
}

#[test]
#[ignore = "needs Mosquitto"]
fn it_asks_for_no_more_than_the_broker_has() {
    for (settings, words) in [
        ("retain_available false", "retains nothing"),
        ("max_qos 0", "only QoS 0"),
        ("max_qos 1", "session for 30 days"),
    ] {
        let mosquitto = Mosquitto::with(&format!("allow_anonymous true\n{settings}"));
        let client = TestClient::connect(&mosquitto.url(), &[PREDICTIONS]);
        let mut angd = Angd::start(&mosquitto.broker(), &format!("{HEAT}retain = true"));
        predicts(&client);
        angd.stop();
        assert!(angd.log().contains(words) && !angd.log().contains("WARN"));
    }
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_lost_session_is_logged() {
    let mosquitto = Mosquitto::start();
    let mut angd = says(&mosquitto.url(), "client_id = 'own'", READY);
    angd.stop();
    angd.resume();
    angd.stop();
    assert!(!angd.log().contains("no longer had"));
    let clean = ClientOptions {
        client_id: "own".into(),
        ..ClientOptions::new(Mqtt::from_url(&mosquitto.url()).unwrap(), "", &[])
    };
    drop(TestClient::with(clean).unwrap());
    angd.resume();
    assert!(angd.log().contains("no longer had angd's session"));
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_default_bridge_reaches_the_embedded_broker() {
    let angd = Angd::start(&Broker::Embedded, "[model.m]\ntopic = 't'\nhorizon = 1");
    let address = angd.url.trim_start_matches("mqtt://");
    let mosquitto = Mosquitto::with(&format!(
        "allow_anonymous true\nconnection angd\naddress {address}\ntopic t out 1\ntopic angd/# in 0"
    ));
    let client = TestClient::connect(&mosquitto.url(), &["angd/m/prediction"]);
    wait_until("a prediction", || {
        client.inner.publish(Publish::at_most_once("t", "1"));
        client
            .next_within(std::time::Duration::from_millis(200))
            .is_some()
    });
}

/// As AWS IoT, it hangs up on more than eight filters at once, and on a topic that it does not allow.
#[test]
fn a_strict_broker_is_asked_for_few_filters_at_a_time_and_not_twice_for_what_it_forbids() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("mqtt://{}", listener.local_addr().unwrap());
    let broker = std::thread::spawn(move || {
        let mut asked = Vec::new();
        loop {
            let mut stream = listener.accept().unwrap().0;
            let clean = read_packet(&mut stream).1[7] & 2 != 0;
            stream.write_all(&[0x20, 2, 0, 0]).unwrap();
            if clean {
                continue;
            }
            loop {
                match read_packet(&mut stream) {
                    (0x82, rest) if rest.ends_with(b"daemon\x01") => break asked.push(0),
                    (0x82, rest) => {
                        let count = rest.iter().filter(|byte| **byte == b't').count();
                        asked.push(count);
                        stream
                            .write_all(
                                &[&[0x90, 2 + count as u8], &rest[..2], &vec![1; count]].concat(),
                            )
                            .unwrap();
                    }
                    (0xc0, _) if asked.len() > 6 => return asked,
                    _ => {}
                }
            }
        }
    });
    let models: String = (0..20)
        .map(|n| format!("[model.m{n}]\ntopic = 't{n}'\nhorizon = 1\n"))
        .collect();
    let _angd = Angd::start(
        &Broker::Outside(url),
        &format!("mqtt.protocol = '3.1.1'\n{models}"),
    );
    assert_eq!(broker.join().unwrap(), [8, 8, 4, 0, 8, 8, 4]);
}
