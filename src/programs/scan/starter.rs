//! The starter config: a few models that run, and others as comments.

use std::collections::HashSet;
use std::net::SocketAddr;

use angd_core::config::Settings;

use super::energy::Dashboard;
use super::purpose::{Proposal, proposals};
use super::survey::Survey;
use super::tables::{self, TomlText};
use super::tuning::{MAX_MODELS, MAX_SHOWN};
use crate::config::Mqtt;
use crate::mqtt::{Client, ClientOptions};

/// Where both the scan and the config that it prints find the broker's password.
pub const PASSWORD: &str = "ANGD_MQTT_PASSWORD";
/// Where they find its URL, in a container.
pub const URL: &str = "ANGD_MQTT_URL";
/// Where the Supervisor gives an add-on its token.
pub const SUPERVISOR_TOKEN: &str = "SUPERVISOR_TOKEN";
const TOKEN: &str = "ANGD_HTTP_TOKEN";

pub struct Starter {
    pub text: String,
    /// How many models are not commented out.
    pub models: usize,
}

/// Where the config is to run.
#[derive(Clone, Copy, Default)]
pub struct Site {
    /// The broker is whichever `URL` names at each start.
    pub url_from_environment: bool,
    /// That variable holds the password too.
    pub password_in_url: bool,
    /// Where the page is served, if not at the usual address.
    pub listen: Option<SocketAddr>,
    /// Home Assistant's Supervisor, for an add-on.
    pub supervisor: Option<SocketAddr>,
}

impl Site {
    /// Whether the config reads `PASSWORD`.
    pub fn needs_password(&self, mqtt: &Mqtt) -> bool {
        let has_one = (mqtt.login.as_ref()).is_some_and(|login| !login.password.0.is_empty());
        has_one && !self.password_in_url
    }
}

/// Where the Supervisor passes requests on to Home Assistant.
pub fn home_assistant_url(supervisor: SocketAddr) -> String {
    format!("http://{supervisor}/core")
}

pub fn write(
    survey: &Survey,
    dashboard: &Dashboard,
    options: &ClientOptions,
    site: Site,
) -> Starter {
    let mut config = TomlText::default();
    let seconds = survey.seconds;
    let heading = format!("Written by `angd scan`, after {seconds:.0} s of listening.");
    config.comment(&heading);
    config.comment("It runs as it is. Delete the models that you do not need.");
    let why = "show each forecast as a device there";
    if let Some(supervisor) = site.supervisor {
        config.comment("Edit the models on the page. After an edit here, restart the add-on.");
        config.comment("Delete this file first, and it looks for sensors again.");
        config.commented(
            "\n[home_assistant]",
            "read its sensors, and show each forecast there",
        );
        config.set("url", home_assistant_url(supervisor), "");
        config.set("token_env", SUPERVISOR_TOKEN, "");
        config.line("\n[control]");
        config.set("page", true, "commands and edits on the page");
        config.set("mqtt", true, "buttons that answer alarms");
    } else if survey.has_home_assistant {
        config.commented("\n# home_assistant = true", why);
    }
    broker(&mut config, options, site);
    page(&mut config, site);

    let (models, count) = models(survey, dashboard);
    Starter {
        text: config.0 + &models,
        models: count,
    }
}

/// The model tables, and how many of them are turned on. If no value is of a familiar kind, the first
/// unfamiliar ones are.
pub fn models(survey: &Survey, dashboard: &Dashboard) -> (String, usize) {
    let (mut proposals, mut taken) = (proposals(survey), HashSet::new());
    let mut own = dashboard.models(&mut taken);
    own.retain(|table| Settings::from_toml(table).is_ok());
    // The dashboard says which meters are the home's, where their topics can only suggest it.
    proposals.retain(|proposal| own.is_empty() || !proposal.is_of_energy_or_water());
    let is_familiar = |proposal: &Proposal| !matches!(proposal, Proposal::Other(_));
    let has_familiar = !own.is_empty() || proposals.iter().any(is_familiar);
    let mut text = TomlText(own.concat());
    let mut count = own.len();
    let mut has_comments = false;
    for proposal in proposals.iter().take(MAX_SHOWN) {
        let table = tables::model(proposal, &mut taken);
        // A wildcard might, for one, take in angd's own predictions.
        if Settings::from_toml(&table).is_err() {
            continue;
        }
        if count < MAX_MODELS && is_familiar(proposal) == has_familiar {
            text.0 += &table;
            count += 1;
            continue;
        }
        if !std::mem::replace(&mut has_comments, true) {
            text.line("\n# More that could be predicted. To run one, take the # off its lines.");
        }
        for line in table.lines() {
            let mark = if line.is_empty() { "" } else { "# " };
            text.line(&format!("{mark}{line}"));
        }
    }
    if let more @ 1.. = proposals.len().saturating_sub(MAX_SHOWN) {
        text.line(&format!(
            "\n# {more} more were left out; scan with --topic."
        ));
    }
    (text.0, count)
}

fn page(config: &mut TomlText, site: Site) {
    let Some(listen) = site.listen else { return };
    config.line("\n[http]");
    config.set("listen", listen.to_string(), "");
    match site.supervisor.map(|address| address.ip().to_string()) {
        Some(address) => config.set("proxy", address, "only Home Assistant is answered"),
        None => config.set("token_env", TOKEN, "the page asks for it"),
    }
}

fn broker(config: &mut TomlText, options: &ClientOptions, site: Site) {
    let mqtt = &options.mqtt;
    config.line("\n[mqtt]");
    if site.url_from_environment {
        let comment = site
            .supervisor
            .map_or("", |_| "Home Assistant's broker, with its login");
        config.set("url_env", URL, comment);
    } else {
        config.set("url", Client::describe(options), "");
        if let Some(login) = &mqtt.login {
            config.set("user", login.user.as_str(), "");
        }
    }
    if site.needs_password(mqtt) {
        let comment = "set this variable, or use password_file = \"FILE\"";
        config.set("password_env", PASSWORD, comment);
    }
    let certificate = mqtt.certificate.as_ref();
    for (key, path) in [
        ("ca_file", mqtt.ca_file.as_ref()),
        ("cert_file", certificate.map(|files| &files.cert_file)),
        ("key_file", certificate.map(|files| &files.key_file)),
    ] {
        if let Some(path) = path {
            config.set(key, &*path.to_string_lossy(), "");
        }
    }
}
