//! The `[home_assistant]` and `[weather]` tables: the services that angd reads.

use std::path::PathBuf;

use angd_core::config::document::{Checked, ConfigItem, ConfigTable};
use angd_core::config::{Feed, Settings, feed, keys};
use url::Url;

use super::Secret;
use super::edges::Edges;

/// How to read Home Assistant.
#[derive(Clone, Debug, PartialEq)]
pub struct HomeAssistant {
    /// Without a login or a query, so it may be shown.
    pub url: Url,
    pub token: Secret,
    pub ca_file: Option<PathBuf>,
    /// The weather entity to use, where it has several.
    pub weather: Option<String>,
}

/// How to read Open-Meteo.
#[derive(Clone, Debug, PartialEq)]
pub struct Weather {
    /// Latitude and longitude; `None` for Home Assistant's.
    pub place: Option<[f64; 2]>,
    /// Another server than Open-Meteo's own.
    pub url: Option<Url>,
    pub key: Option<Secret>,
}

/// The error does not quote it, since it may hold a secret.
fn url(item: &ConfigItem, example: &str) -> Checked<Url> {
    let url = Url::parse(item.text()?.trim()).ok().filter(|url| {
        let has_login = !url.username().is_empty() || url.password().is_some();
        let has_more = url.query().is_some() || url.fragment().is_some();
        matches!(url.scheme(), "http" | "https") && !has_login && !has_more
    });
    url.ok_or_else(|| {
        item.must_be(format!(
            "an address such as \"{example}\", with no login or query"
        ))
    })
}

fn degrees(item: &ConfigItem, most: f64) -> Checked<f64> {
    Some(item.number()?)
        .filter(|degrees| degrees.abs() <= most)
        .ok_or_else(|| item.must_be(format!("from -{most} to {most} degrees")))
}

impl Edges<'_> {
    /// Whether to announce to it, and how to read it if the config says so.
    pub fn home_assistant(&mut self, root: &ConfigTable) -> Checked<(bool, Option<HomeAssistant>)> {
        const EXAMPLE: &str = "http://homeassistant.local:8123";
        let Some(item) = root.get("home_assistant") else {
            return Ok((false, None));
        };
        if !item.value().is_table() {
            return Ok((item.flag()?, None));
        }
        let table = root.section("home_assistant", keys::HOME_ASSISTANT)?;
        let lacks = |what: &str| table.fail("", format!("needs {what}"));
        let url = table.read("url", |item| url(item, EXAMPLE))?;
        let reading = HomeAssistant {
            url: url.ok_or_else(|| lacks(&format!("its address, such as url = \"{EXAMPLE}\"")))?,
            token: self.secret(&table, "token")?.ok_or_else(|| {
                lacks("a long-lived access token from your profile there, such as token_file = \"token\"")
            })?,
            ca_file: self.file(&table, "ca_file")?,
            weather: table.read("weather", feed::entity_id)?,
        };
        Ok((true, Some(reading)))
    }

    pub fn weather(&mut self, root: &ConfigTable, has_home: bool) -> Checked<Option<Weather>> {
        if !root.has("weather") {
            return Ok(None);
        }
        let table = root.section("weather", keys::WEATHER)?;
        let latitude = table.read("latitude", |item| degrees(item, 90.0))?;
        let place = match (
            latitude,
            table.read("longitude", |item| degrees(item, 180.0))?,
        ) {
            (Some(latitude), Some(longitude)) => Some([latitude, longitude]),
            (None, None) if has_home => None,
            _ => {
                return Err(table.fail(
                    "latitude",
                    "needs latitude and longitude, such as 48.1 and 11.6",
                ));
            }
        };
        Ok(Some(Weather {
            place,
            url: table.read("url", |item| url(item, "http://localhost:8080"))?,
            key: self.secret(&table, "key")?,
        }))
    }
}

/// Refuses a model that reads a service which the config does not name.
pub(super) fn check_models(root: &ConfigTable, settings: &Settings, has_home: bool) -> Checked<()> {
    if root.has("cluster") && (has_home || root.has("weather")) {
        let why = "a cluster reads only MQTT; leave out [weather], and write home_assistant = true in place of its table";
        return Err(root.fail("cluster", why));
    }
    let lacking = |feed: &Feed| match feed {
        _ if has_home => None,
        Feed::Weather if root.has("weather") => None,
        Feed::Weather => {
            Some("reads the weather; add a [weather] table with latitude and longitude")
        }
        _ => Some("reads an entity; add a [home_assistant] table with url and token_file"),
    };
    for model in &settings.models {
        let mut feeds = model
            .all_sources()
            .filter_map(|source| source.feed.as_ref());
        if let Some((why, models)) = feeds.find_map(lacking).zip(root.get("model")) {
            return Err(models
                .table()?
                .fail(&model.name, format!("{} {why}", model.name)));
        }
    }
    Ok(())
}
