//! Checked settings for the edges: the outside broker, the embedded one, HTTP and a cluster.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

use angd_core::time::Micros;

/// Text that `Debug` does not show.
#[derive(Clone, PartialEq)]
pub struct Secret(pub String);

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("(secret)")
    }
}

/// The `[mqtt]` table.
#[derive(Clone, Debug, PartialEq)]
pub struct Mqtt {
    /// `None` runs the embedded broker.
    pub address: Option<Address>,
    /// `None`: an id that is made once and kept in the state folder.
    pub client_id: Option<String>,
    pub login: Option<Login>,
    pub protocol: Protocol,
    /// At least five seconds.
    pub keep_alive: Micros,
    /// A private CA in PEM, used in place of the system's roots.
    pub ca_file: Option<PathBuf>,
    pub certificate: Option<Certificate>,
}

impl Default for Mqtt {
    fn default() -> Self {
        Self {
            address: None,
            client_id: None,
            login: None,
            protocol: Protocol::Auto,
            keep_alive: 5 * angd_core::time::SECOND,
            ca_file: None,
            certificate: None,
        }
    }
}

impl Mqtt {
    /// From `mqtt://[user[:password]@]host[:port]` or `mqtts://…`, or `ws://…[/path]` or `wss://…`.
    /// An error never holds the password.
    pub fn from_url(text: &str) -> Result<Self, String> {
        /// Where most brokers have their WebSocket.
        const USUAL_PATH: &str = "/mqtt";
        let wrong = |why: &str| {
            format!(
                "the URL {why}; write it as mqtt://HOST:1883, or mqtts://USER:PASSWORD@HOST:8883 \
                 with / ? # and % in a password as %2F %3F %23 and %25"
            )
        };
        let url = url::Url::parse(text.trim()).map_err(|_| wrong("is not valid"))?;
        let (tls, usual_port) = match url.scheme() {
            "mqtt" | "tcp" => (false, 1883),
            "mqtts" | "ssl" => (true, 8883),
            "ws" => (false, 80),
            "wss" => (true, 443),
            _ => return Err(wrong("must start with mqtt://, mqtts://, ws:// or wss://")),
        };
        let path = &url[url::Position::BeforePath..];
        let websocket = url.scheme().starts_with("ws").then(|| match path {
            "/" if !text.trim().ends_with('/') => USUAL_PATH.to_owned(),
            path => path.to_owned(),
        });
        // A password with a bare `/` would otherwise be taken for a host, and be logged as one.
        if websocket.is_none() && !matches!(path, "" | "/") || path.contains(['@', '#']) {
            return Err(wrong("has something after the host and port"));
        }
        let host = url.host_str().ok_or_else(|| wrong("has no host"))?;
        let decode = |text| match percent_encoding::percent_decode_str(text).decode_utf8() {
            Ok(text) => Ok(text.into_owned()),
            Err(_) => Err(wrong("has a user or password that is not UTF-8")),
        };
        let login = Login {
            user: decode(url.username())?,
            password: Secret(decode(url.password().unwrap_or_default())?),
        };
        if login.user.is_empty() && !login.password.0.is_empty() {
            return Err(wrong("has a password but no user"));
        }
        Ok(Self {
            address: Some(Address {
                host: host.trim_matches(['[', ']']).to_owned(),
                port: url.port().unwrap_or(usual_port),
                tls,
                websocket: websocket.map(Secret),
            }),
            login: (!login.user.is_empty()).then_some(login),
            ..Self::default()
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    /// A name or an IP address; an IPv6 address has no brackets.
    pub host: String,
    pub port: u16,
    pub tls: bool,
    /// The path of a WebSocket, with any query, which may hold a token.
    pub websocket: Option<Secret>,
}

impl Address {
    fn url(&self, path: &str) -> String {
        let Self { host, port, .. } = self;
        let scheme = self.websocket.as_ref().map_or("mqtt", |_| "ws");
        let secure = if self.tls { "s" } else { "" };
        match host.contains(':') {
            true => format!("{scheme}{secure}://[{host}]:{port}{path}"),
            false => format!("{scheme}{secure}://{host}:{port}{path}"),
        }
    }

    /// For the request that opens a WebSocket.
    pub fn whole_url(&self) -> String {
        self.url(self.websocket.as_ref().map_or("", |path| &path.0))
    }
}

/// Its URL, without anything secret.
impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let path = self.websocket.as_ref().map_or("", |path| &path.0);
        f.write_str(&self.url(path.split('?').next().unwrap_or_default()))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Login {
    pub user: String,
    pub password: Secret,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// MQTT 5, or 3.1.1 with a broker that refuses it.
    Auto,
    V5,
    V311,
}

/// A certificate chain and its private key, in PEM.
#[derive(Clone, Debug, PartialEq)]
pub struct Certificate {
    pub cert_file: PathBuf,
    pub key_file: PathBuf,
}

/// The `[broker]` table. Beyond loopback it has users, or `allow_anonymous`.
#[derive(Clone, Debug, PartialEq)]
pub struct BrokerSettings {
    pub listen: SocketAddr,
    pub users: Vec<Login>,
    pub allow_anonymous: bool,
    /// With a certificate, `listen` speaks TLS.
    pub certificate: Option<Certificate>,
}

/// The `[http]` table. Beyond loopback it has a token or a proxy.
#[derive(Clone, Debug, PartialEq)]
pub struct Http {
    pub listen: SocketAddr,
    pub token: Option<Secret>,
    /// Names to accept in the Host header, beside `localhost` and IP addresses.
    pub hosts: Vec<String>,
    /// The only address that is answered: a reverse proxy, which decides who may see the page.
    pub proxy: Option<IpAddr>,
    /// Whether the page may give commands and edit models: `page` under `[control]`.
    pub takes_commands: bool,
}

/// The `[cluster]` table.
#[derive(Clone, Debug, PartialEq)]
pub struct Cluster {
    /// Each is `nats://HOST:PORT` or `tls://HOST:PORT`.
    pub urls: Vec<String>,
    /// What its streams and subjects start with: ASCII letters, digits and `-`.
    pub name: String,
    pub replicas: usize,
    /// What its streams may hold on each server, when they are made.
    pub max_bytes: Option<u64>,
    pub credential: Option<NatsCredential>,
    pub tls: bool,
    pub ca_file: Option<PathBuf>,
    pub certificate: Option<Certificate>,
}

/// What lets a client into NATS.
#[derive(Clone, Debug, PartialEq)]
pub enum NatsCredential {
    Login(Login),
    Token(Secret),
    /// The text of a `.creds` file.
    Creds(Secret),
}

impl NatsCredential {
    /// Whether its secret could not be read.
    pub fn is_unavailable(&self) -> bool {
        match self {
            Self::Login(login) => login.password.0.is_empty(),
            Self::Token(secret) | Self::Creds(secret) => secret.0.is_empty(),
        }
    }
}
