//! The `[mqtt]`, `[broker]`, `[http]` and `[control]` tables, with the secrets and files that they name.

use std::io::{ErrorKind, Read};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use angd_core::config::document::{Checked, ConfigItem, ConfigTable, Problem};
use angd_core::config::keys;
use angd_core::time::{HOUR, SECOND};

use super::{BrokerSettings, Certificate, Http, Login, Mqtt, Protocol, Secret};

const BROKER_PORT: u16 = 1883;
const HTTP_PORT: u16 = 8383;
pub(super) const TLS_KEYS: &[&str] = &["ca_file", "cert_file", "key_file"];
/// Stands in for a URL that cannot be read here. No other setting conflicts with it.
const UNAVAILABLE_URL: &str = "mqtts://unknown.invalid";

/// A secret or a file that a config names, and that could not be read.
#[derive(Clone, Debug, PartialEq)]
pub struct Unavailable {
    pub problem: Problem,
    /// The daemon may still have it, with its own user, environment and credentials.
    pub only_here: bool,
}

pub(super) struct Edges<'a> {
    /// Where relative paths start.
    pub folder: &'a Path,
    pub unavailable: Vec<Unavailable>,
}

impl Edges<'_> {
    pub fn path(&self, item: &ConfigItem) -> Checked<PathBuf> {
        let path = PathBuf::from(item.name()?);
        Ok(match (path.strip_prefix("~"), dirs::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.folder.join(path),
        })
    }

    fn note(&mut self, item: &ConfigItem, why: &str, only_here: bool) {
        let problem = item.fail(format!("{}: {why}", item.key));
        self.unavailable.push(Unavailable { problem, only_here });
    }

    /// The message leaves out the path, in case a password was written in its place.
    fn contents(&mut self, item: &ConfigItem, path: &Path) -> Option<String> {
        let error = match read_text(path) {
            Ok(text) => return Some(text),
            Err(error) => error,
        };
        let why = format!(
            "cannot read the file ({error}); a relative path starts at {}",
            self.folder.display()
        );
        self.note(item, &why, error.kind() == ErrorKind::PermissionDenied);
        None
    }

    pub fn file(&mut self, table: &ConfigTable, key: &str) -> Checked<Option<PathBuf>> {
        table.read(key, |item| {
            let path = self.path(item)?;
            self.contents(item, &path);
            Ok(path)
        })
    }

    /// From `NAME`, `NAME_file`, `NAME_env` or `NAME_credential`. Empty if it is unavailable.
    pub fn secret(&mut self, table: &ConfigTable, name: &str) -> Checked<Option<Secret>> {
        let mut given = table.items();
        given.retain(|item| item.key.starts_with(name));
        let item = match &given[..] {
            [] => return Ok(None),
            [item] => item,
            [first, second, ..] => {
                return Err(second.fail(format!("give {} or {}, not both", first.key, second.key)));
            }
        };
        let secret = match &item.key[name.len()..] {
            "_file" => self.contents(item, &self.path(item)?),
            "_env" => std::env::var(item.name()?).ok().or_else(|| {
                self.note(item, "that environment variable is not set", true);
                None
            }),
            "_credential" => match std::env::var_os("CREDENTIALS_DIRECTORY") {
                Some(folder) => self.contents(item, &Path::new(&folder).join(item.name()?)),
                None => {
                    let why = "systemd gave no credentials; add LoadCredential= to the unit";
                    self.note(item, why, true);
                    None
                }
            },
            _ => Some(item.text()?),
        };
        match secret.as_deref().map(|s| s.trim_end_matches(['\r', '\n'])) {
            Some("") => Err(item.fail(format!("the {name} is empty; give one, or leave it out"))),
            secret => Ok(Some(Secret(secret.unwrap_or_default().to_owned()))),
        }
    }

    pub fn certificate(&mut self, table: &ConfigTable) -> Checked<Option<Certificate>> {
        let cert_file = self.file(table, "cert_file")?;
        match (cert_file, self.file(table, "key_file")?) {
            (Some(cert_file), Some(key_file)) => Ok(Some(Certificate {
                cert_file,
                key_file,
            })),
            (None, None) => Ok(None),
            (Some(_), None) => Err(table.fail("cert_file", "cert_file needs its key_file")),
            (None, Some(_)) => Err(table.fail("key_file", "key_file needs its cert_file")),
        }
    }

    pub fn mqtt(&mut self, root: &ConfigTable) -> Checked<Mqtt> {
        let table = root.section("mqtt", keys::MQTT)?;
        let mut mqtt = match self.secret(&table, "url")? {
            None => Mqtt::default(),
            Some(Secret(url)) => {
                let mut keys = table.items().into_iter().map(|item| item.key);
                let key = keys.find(|key| key.starts_with("url"));
                let url = match url.as_str() {
                    "" => UNAVAILABLE_URL,
                    url => url,
                };
                Mqtt::from_url(url).map_err(|why| table.fail(key.unwrap_or_default(), why))?
            }
        };
        if mqtt.address.is_none() {
            let why = "is for an outside broker; add its url, such as \"mqtt://localhost:1883\"";
            table.refuse(keys::USER, why)?;
        }
        if !mqtt.address.as_ref().is_some_and(|address| address.tls) {
            let why = "is for TLS; start the url with mqtts:// or wss://";
            table.refuse(TLS_KEYS, why)?;
        }
        if let Some(user) = table.read("user", ConfigItem::name)? {
            if mqtt.login.is_some() {
                return Err(table.fail("user", "the url has a user too; give only one"));
            }
            let password = Secret(String::new());
            mqtt.login = Some(Login { user, password });
        }
        if let Some(password) = self.secret(&table, "password")? {
            let passwords = &keys::USER[1..];
            let is_url = |one: &Unavailable| one.problem.message.starts_with("url");
            match &mut mqtt.login {
                Some(login) if login.password.0.is_empty() => login.password = password,
                Some(_) => table.refuse(passwords, "is in the url too; give only one")?,
                None if self.unavailable.iter().any(is_url) => {}
                None => table.refuse(passwords, "needs a user; add user = \"…\"")?,
            }
        }
        let protocols = [
            ("auto", Protocol::Auto),
            ("5", Protocol::V5),
            ("3.1.1", Protocol::V311),
        ];
        let keep_alive = table.read("keep_alive", |i| i.duration(5 * SECOND..=12 * HOUR))?;
        Ok(Mqtt {
            client_id: table.read("client_id", ConfigItem::name)?,
            protocol: (table.read("protocol", |i| i.choice(&protocols))?).unwrap_or(mqtt.protocol),
            keep_alive: keep_alive.unwrap_or(mqtt.keep_alive),
            ca_file: self.file(&table, "ca_file")?,
            certificate: self.certificate(&table)?,
            ..mqtt
        })
    }

    fn user(&mut self, item: &ConfigItem) -> Checked<Login> {
        let wrong = || item.must_be("a list of { user = \"…\", password_file = \"…\" }");
        let table = item.table().map_err(|_| wrong())?;
        table.allow(keys::USER)?;
        Ok(Login {
            user: table.read("user", ConfigItem::name)?.ok_or_else(wrong)?,
            password: self.secret(&table, "password")?.ok_or_else(wrong)?,
        })
    }

    pub fn broker(&mut self, root: &ConfigTable) -> Checked<BrokerSettings> {
        let table = root.section("broker", keys::BROKER)?;
        let broker = BrokerSettings {
            listen: listen(&table, BROKER_PORT)?,
            users: (table.read("users", |i| i.list(|user| self.user(user)))?).unwrap_or_default(),
            allow_anonymous: table
                .read("allow_anonymous", ConfigItem::flag)?
                .unwrap_or(false),
            certificate: self.certificate(&table)?,
        };
        let names: std::collections::HashSet<_> = broker.users.iter().map(|u| &u.user).collect();
        if names.len() < broker.users.len() {
            return Err(table.fail("users", "a user is listed twice; leave one out"));
        }
        if !broker.listen.ip().is_loopback() && broker.users.is_empty() && !broker.allow_anonymous {
            let message = "anyone on the network could read and publish; add users = \
                [{ user = \"…\", password_file = \"…\" }], or set allow_anonymous = true";
            return Err(table.fail("listen", message));
        }
        Ok(broker)
    }

    pub fn http(&mut self, root: &ConfigTable) -> Checked<Http> {
        let table = root.section("http", keys::HTTP)?;
        let http = Http {
            listen: listen(&table, HTTP_PORT)?,
            token: self.secret(&table, "token")?,
            hosts: (table.read("hosts", |i| i.list(ConfigItem::name))?).unwrap_or_default(),
            proxy: table.read("proxy", |item| {
                let address = item.value().as_str().unwrap_or_default().parse();
                address.map_err(|_| item.must_be("an IP address, such as \"192.168.1.2\""))
            })?,
            takes_commands: is_control_on(root, "page")?,
        };
        if http.takes_commands && http.token.is_none() && http.proxy.is_none() {
            let message = "any user of this machine could silence the alarms and edit the models; add a \
                token or a proxy under [http]";
            return Err(root
                .section("control", keys::CONTROL)?
                .fail("page", message));
        }
        if !http.listen.ip().is_loopback() && http.token.is_none() && http.proxy.is_none() {
            let message = "anyone on the network could see the readings; add token, token_file, \
                token_env or token_credential";
            return Err(table.fail("listen", message));
        }
        Ok(http)
    }
}

/// Whether `[control]` allows commands by this way.
pub(super) fn is_control_on(root: &ConfigTable, way: &str) -> Checked<bool> {
    let table = root.section("control", keys::CONTROL)?;
    Ok(table.read(way, ConfigItem::flag)?.unwrap_or(false))
}

fn listen(table: &ConfigTable, usual_port: u16) -> Checked<SocketAddr> {
    let usual = SocketAddr::from((Ipv4Addr::LOCALHOST, usual_port));
    let address = table.read("listen", |item| {
        let text = item.value().as_str().unwrap_or_default();
        let address = text.replacen("localhost:", "127.0.0.1:", 1).parse();
        address.map_err(|_| item.must_be(format!("an IP address and a port, such as \"{usual}\"")))
    })?;
    Ok(address.unwrap_or(usual))
}

/// A config, or a secret that it names.
pub(super) fn read_text(path: &Path) -> std::io::Result<String> {
    const MAX_BYTES: u64 = 4 << 20;
    let mut file = std::fs::File::open(path)?.take(MAX_BYTES + 1);
    let mut text = String::new();
    encoding_rs_io::DecodeReaderBytes::new(&mut file).read_to_string(&mut text)?;
    match file.limit() {
        0 => Err(std::io::Error::other("it is past the limit of 4 MB")),
        _ => Ok(text),
    }
}
