//! Passwords, certificates and refusals, and the words in which angd reports them.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;

use angd::config::Mqtt;
use angd::mqtt::ClientOptions;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustix::process::Signal;
use tempfile::TempDir;

use super::plant::{HEAT, PREDICTIONS, Plant};
use crate::support::{Angd, Broker, Mosquitto, TestClient};

/// Writes a CA as `NAME.pem`, and a certificate and key for 127.0.0.1 that it has signed.
pub fn authority(folder: &Path, name: &str) -> [PathBuf; 3] {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, name);
    let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let params = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    let certificate = params.signed_by(&key, &issuer).unwrap();
    [
        ("pem", issuer.pem()),
        ("crt", certificate.pem()),
        ("key", key.serialize_pem()),
    ]
    .map(|(extension, pem)| {
        let path = folder.join(name).with_extension(extension);
        fs::write(&path, pem).unwrap();
        path
    })
}

/// Runs angd with these lines under `[mqtt]` until it has logged `words`.
pub fn says(url: &str, mqtt: &str, words: &str) -> Angd {
    let mut angd = Angd::prepare(
        &Broker::Outside(url.into()),
        &format!("[mqtt]\n{mqtt}\n{HEAT}"),
    );
    angd.spawn();
    angd.wait_for_log(words);
    angd
}

pub fn predicts(client: &TestClient) {
    let plant = Plant::new();
    plant.publish(client, 0..50);
    plant.unbroken(HEAT, 50).receive(client, 0..50);
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_wrong_password_is_named_but_never_shown_and_a_reload_takes_the_right_one() {
    let folder = TempDir::new().unwrap();
    let (users, secret) = (folder.path().join("users"), folder.path().join("secret"));
    let mut create = Command::new("mosquitto_passwd");
    assert!(
        create
            .args(["-b", "-c"])
            .arg(&users)
            .args(["ada", "sesame"])
            .status()
            .unwrap()
            .success()
    );
    let mosquitto = Mosquitto::with(&format!("password_file {}", users.display()));
    says(&mosquitto.url(), "", "wants a user and password");

    for protocol in ["5", "3.1.1"] {
        fs::write(&secret, "barley\n").unwrap();
        let login = format!("protocol = {protocol:?}\nuser = 'ada'\npassword_file = {secret:?}");
        let mut angd = says(&mosquitto.url(), &login, "wrong user or password");
        let mut shown = angd.get("/api/models").1 + &angd.get("/healthz").1;
        assert!(shown.contains("wrong user or password"));
        fs::write(&secret, "sesame\n").unwrap();
        angd.signal(Signal::HUP);
        angd.wait_for_log("connected and subscribed");
        predicts(&TestClient::connect(
            &mosquitto.url().replace("//", "//ada:sesame@"),
            &[PREDICTIONS],
        ));
        shown += &(angd.log() + &angd.get("/api/models").1 + &angd.get("/metrics").1);
        assert!(!shown.contains("barley") && !shown.contains("sesame"));
        angd.stop();
    }

    let credentials = folder.path().display().to_string();
    for (source, variable) in [
        ("password_env = 'SECRET'", ("SECRET", "sesame".into())),
        (
            "password_credential = 'secret'",
            ("CREDENTIALS_DIRECTORY", credentials),
        ),
    ] {
        let config = format!("[mqtt]\nuser = 'ada'\n{source}\n{HEAT}");
        let mut angd = Angd::prepare(&mosquitto.broker(), &config);
        angd.env = vec![variable, ("ANGD_LOG", "trace".into())];
        angd.resume();
        angd.stop();
        assert!(!angd.log().contains("sesame"));
    }
}

#[test]
#[ignore = "needs Mosquitto"]
fn certificates_are_verified_both_ways() {
    let folder = TempDir::new().unwrap();
    let [ca, cert, key] = authority(folder.path(), "ours");
    let [other_ca, other_cert, other_key] = authority(folder.path(), "other");
    let mosquitto = Mosquitto::with(&format!(
        "allow_anonymous true\nrequire_certificate true\ncafile {}\ncertfile {}\nkeyfile {}",
        ca.display(),
        cert.display(),
        key.display()
    ));
    let url = mosquitto.url().replace("mqtt:", "mqtts:");
    let trusting = format!("ca_file = {ca:?}");
    let known = format!("cert_file = {cert:?}\nkey_file = {key:?}");
    let unknown = format!("cert_file = {other_cert:?}\nkey_file = {other_key:?}");
    says(&url, &known, "not signed by a trusted CA");
    says(
        &url,
        &format!("ca_file = {other_ca:?}\n{known}"),
        "not signed by a trusted CA",
    );
    says(
        &url.replace("127.0.0.1", "localhost"),
        &trusting,
        "not valid for name",
    );
    says(&url, &trusting, "client certificate");
    says(
        &url,
        &format!("{trusting}\n{unknown}"),
        "client certificate",
    );
    says(&mosquitto.url(), "", "need TLS");
    says(
        &url,
        &format!("{trusting}\n{known}"),
        "connected and subscribed",
    );

    // Without ca_file the system's roots count, and this variable says where they are.
    let mut angd = Angd::prepare(
        &Broker::Outside(url.clone()),
        &format!("[mqtt]\n{known}\n{HEAT}"),
    );
    angd.env.push(("SSL_CERT_FILE", ca.display().to_string()));
    angd.resume();
    let mqtt = Mqtt {
        ca_file: Some(ca),
        certificate: Some(angd::config::Certificate {
            cert_file: cert,
            key_file: key,
        }),
        ..Mqtt::from_url(&url).unwrap()
    };
    predicts(&TestClient::with(ClientOptions::new(mqtt, "test", &[PREDICTIONS])).unwrap());
}

#[test]
fn the_embedded_broker_takes_users_and_tls() {
    let folder = TempDir::new().unwrap();
    let [ca, cert, key] = authority(folder.path(), "ours");
    let secret = folder.path().join("secret");
    fs::write(&secret, "sesame").unwrap();
    let config = format!(
        "[broker]\ncert_file = {cert:?}\nkey_file = {key:?}\n\
         users = [{{ user = 'ada', password_file = {secret:?} }}]\n{HEAT}"
    );
    let angd = Angd::start(&Broker::Embedded, &config);
    let connect = |start: &str| {
        let mqtt = Mqtt::from_url(&angd.url.replace("mqtt://", start)).unwrap();
        let mqtt = Mqtt {
            ca_file: Some(ca.clone()),
            ..mqtt
        };
        TestClient::with(ClientOptions::new(mqtt, "test", &[PREDICTIONS]))
    };
    for refused in [
        "mqtt://ada:sesame@",
        "mqtts://",
        "mqtts://ada:barley@",
        "mqtts://bob:sesame@",
    ] {
        assert!(connect(refused).is_err(), "{refused}");
    }
    predicts(&connect("mqtts://ada:sesame@").unwrap());
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_second_client_with_the_same_id_is_named_as_the_cause() {
    for protocol in ["5", "3.1.1"] {
        let mosquitto = Mosquitto::start();
        let mqtt = format!("protocol = {protocol:?}\nclient_id = 'twin'");
        let mut first = says(&mosquitto.url(), &mqtt, "connected and subscribed");
        let _second = says(&mosquitto.url(), &mqtt, "connected and subscribed");
        first.wait_for_log("another client uses the client id \"twin\"");
    }
}

/// The first byte and the rest of a short packet.
pub fn read_packet(stream: &mut TcpStream) -> (u8, Vec<u8>) {
    let mut header = [0; 2];
    stream.read_exact(&mut header).unwrap();
    let mut rest = vec![0; header[1].into()];
    stream.read_exact(&mut rest).unwrap();
    (header[0], rest)
}

/// Mosquitto speaks MQTT 5, and grants even a subscription that its rules leave empty.
#[test]
fn an_old_broker_is_spoken_to_in_its_version_and_its_refusal_of_a_filter_is_named() {
    const VERSION_AT: usize = 6;
    const SUBSCRIBE: u8 = 0x82;
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("mqtt://{}", listener.local_addr().unwrap());
    let broker = std::thread::spawn(move || {
        loop {
            let mut stream = listener.accept().unwrap().0;
            let connect = read_packet(&mut stream).1;
            let (refused, clean) = (connect[VERSION_AT] != 4, connect[VERSION_AT + 1] & 2 != 0);
            stream.write_all(&[0x20, 2, 0, refused.into()]).unwrap();
            if refused || clean {
                continue;
            }
            let mut packets = std::iter::repeat_with(|| read_packet(&mut stream));
            let subscribe = packets.find(|packet| packet.0 == SUBSCRIBE).unwrap().1;
            stream
                .write_all(&[0x90, 3, subscribe[0], subscribe[1], 0x80])
                .unwrap();
            let mut packets = std::iter::repeat_with(|| read_packet(&mut stream));
            return (packets.find(|packet| packet.0 >> 4 == 3).unwrap().1, stream);
        }
    });
    let angd = says(&url, "", "refused the subscription to plant/+");
    let (status, _open) = broker.join().unwrap();
    assert!(status.ends_with(b"offline"));
    assert_eq!(angd.get("/healthz").0, 503);
}
