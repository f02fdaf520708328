//! Asks Home Assistant's Supervisor for the broker that another add-on provides.

use std::net::SocketAddr;

use angd_core::fault::printable;
use anyhow::{Context, Result};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use crate::config::Secret;

#[derive(Deserialize)]
#[serde(tag = "result", rename_all = "lowercase")]
enum SupervisorReply {
    Ok { data: Service },
    Error { message: String },
}

/// Its `protocol` is left unread: it never says 5, which angd finds out for itself.
#[derive(Deserialize)]
struct Service {
    host: String,
    port: u16,
    #[serde(default)]
    ssl: bool,
    #[serde(default)]
    username: String,
    #[serde(default)]
    password: String,
}

impl Service {
    fn url(&self) -> Secret {
        let Self { host, port, .. } = self;
        let scheme = if self.ssl { "mqtts" } else { "mqtt" };
        let [user, password] = [&self.username, &self.password]
            .map(|text| utf8_percent_encode(text, NON_ALPHANUMERIC));
        let login = match self.username.is_empty() {
            true => String::new(),
            false => format!("{user}:{password}@"),
        };
        Secret(match host.contains(':') {
            true => format!("{scheme}://{login}[{host}]:{port}"),
            false => format!("{scheme}://{login}{host}:{port}"),
        })
    }
}

/// The broker's URL, with its login.
pub fn broker(supervisor: SocketAddr, token: &str) -> Result<Secret> {
    let request = ureq::get(format!("http://{supervisor}/services/mqtt"))
        .header("Authorization", format!("Bearer {token}"));
    let mut response = super::request::send(request)
        .with_context(|| format!("no answer from the Supervisor at {supervisor}"))?;
    let status = response.status();
    // The parser's error is left out, because it may quote the password.
    let answer = response.body_mut().read_json().ok();
    match answer.with_context(|| format!("the Supervisor answers {status}, and names no broker"))? {
        SupervisorReply::Ok { data } => Ok(data.url()),
        SupervisorReply::Error { message } => anyhow::bail!(
            "the Supervisor names no broker ({}); install and start the Mosquitto broker add-on, \
             or write a config with your own broker's url",
            printable(&message, 200)
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Mqtt;

    fn broker_of(service: &str) -> Mqtt {
        let service: Service = serde_json::from_str(service).unwrap();
        Mqtt::from_url(&service.url().0).unwrap()
    }

    #[test]
    fn any_login_survives_the_url() {
        let service =
            r#"{"host": "::1", "port": 1, "ssl": true, "username": "a:b", "password": "/@%#? ü"}"#;
        let mqtt = broker_of(service);
        assert_eq!(mqtt.address.unwrap().to_string(), "mqtts://[::1]:1");
        let login = mqtt.login.unwrap();
        assert_eq!((&*login.user, &*login.password.0), ("a:b", "/@%#? ü"));
    }

    #[test]
    fn a_broker_may_have_no_login() {
        let mqtt = broker_of(r#"{"host": "core-mosquitto", "port": 1883}"#);
        assert_eq!(
            mqtt.address.unwrap().to_string(),
            "mqtt://core-mosquitto:1883"
        );
        assert_eq!(mqtt.login, None);
    }
}
