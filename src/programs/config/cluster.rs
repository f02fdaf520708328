//! The `[cluster]` table.

use std::ops::RangeInclusive;

use angd_core::config::document::{Checked, ConfigItem, ConfigTable};
use angd_core::config::keys;

use super::edges::{Edges, TLS_KEYS};
use super::{Cluster, Login, Mqtt, NatsCredential};

const USUAL_PORT: u16 = 4222;
/// With three replicas JetStream can lose one. It allows at most five.
const USUAL_REPLICAS: usize = 3;
/// The bounds on `max_bytes`. The lower leaves each stream room for a few of the largest messages.
const STORE_BYTES: RangeInclusive<u64> = 16 << 20..=1 << 50;

/// An error never holds the URL, which may have a password.
fn url(item: &ConfigItem) -> Checked<String> {
    let wrong = || item.fail("write each url as \"nats://HOST:4222\", or as \"tls://HOST:4222\"");
    let url = url::Url::parse(item.text()?.trim()).map_err(|_| wrong())?;
    if !url.username().is_empty() || url.password().is_some() {
        let why = "leave the login out of the url; give user and password, token or creds_file";
        return Err(item.fail(why));
    }
    let port = url.port().unwrap_or(USUAL_PORT);
    match (url.scheme(), url.host_str(), url.path()) {
        (scheme @ ("nats" | "tls"), Some(host), "" | "/") => {
            Ok(format!("{scheme}://{host}:{port}"))
        }
        _ => Err(wrong()),
    }
}

fn name(item: &ConfigItem) -> Checked<String> {
    const MAX_BYTES: usize = 32;
    let name = item.name()?;
    match name.len() <= MAX_BYTES && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
        true => Ok(name),
        false => Err(item.must_be(format!(
            "at most {MAX_BYTES} letters, digits and hyphens, such as \"north-plant\""
        ))),
    }
}

impl Edges<'_> {
    pub fn cluster(&mut self, root: &ConfigTable, mqtt: &Mqtt) -> Checked<Option<Cluster>> {
        if !root.has("cluster") {
            return Ok(None);
        }
        let refuse = |why| Err(root.fail("cluster", why));
        if !cfg!(feature = "cluster") {
            return refuse("this angd was built without the feature \"cluster\"");
        }
        let table = root.section("cluster", keys::CLUSTER)?;
        let urls = table.read("url", |item| item.list(url))?;
        let Some(urls) = urls.filter(|urls| !urls.is_empty()) else {
            return refuse(
                "name the NATS servers, as in url = [\"nats://a:4222\", \"nats://b:4222\", \"nats://c:4222\"]",
            );
        };
        if mqtt.address.is_none() {
            return refuse(
                "a cluster needs an outside broker that all nodes reach; set url under [mqtt]",
            );
        }
        // One `tls:` URL turns TLS on for all, and for the servers that they announce.
        let tls = urls.iter().any(|url| url.starts_with("tls:"));
        if !tls {
            table.refuse(TLS_KEYS, "is for TLS; start the urls with tls://")?;
        }
        Ok(Some(Cluster {
            urls,
            name: table.read("name", name)?.unwrap_or("angd".into()),
            replicas: table
                .read("replicas", |item| item.count(1..=5))?
                .unwrap_or(USUAL_REPLICAS),
            max_bytes: table.read("max_bytes", |item| item.size(STORE_BYTES))?,
            credential: self.credential(root, &table)?,
            tls,
            ca_file: self.file(&table, "ca_file")?,
            certificate: self.certificate(&table)?,
        }))
    }

    fn credential(
        &mut self,
        root: &ConfigTable,
        table: &ConfigTable,
    ) -> Checked<Option<NatsCredential>> {
        let refuse = |why| Err(root.fail("cluster", why));
        let user = table.read("user", ConfigItem::name)?;
        let login = match (user, self.secret(table, "password")?) {
            (Some(user), Some(password)) => Some(NatsCredential::Login(Login { user, password })),
            (None, None) => None,
            _ => return refuse("give both a user and a password, or neither"),
        };
        let (token, creds) = (self.secret(table, "token")?, self.secret(table, "creds")?);
        let mut given = login
            .into_iter()
            .chain(token.map(NatsCredential::Token))
            .chain(creds.map(NatsCredential::Creds));
        match (given.next(), given.next()) {
            (credential, None) => Ok(credential),
            _ => refuse("give only one of a user with a password, a token and creds"),
        }
    }
}
