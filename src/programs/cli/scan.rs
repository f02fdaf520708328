//! `angd scan`: listens to a broker, shows what it heard, and prints a starter config.

use std::io::Write;
use std::net::SocketAddr;
use std::path::PathBuf;

use angd_core::topic::{self, Filter};
use anyhow::{Result, bail, ensure};
use clap::error::ErrorKind;

use crate::config::{Certificate, Mqtt};
use crate::mqtt::{Client, ClientOptions};
use crate::scan::listen;
use crate::scan::starter::{self, PASSWORD, Site, URL};

#[derive(clap::Args)]
#[command(after_help = "The config goes to standard output: angd scan --url URL > angd.toml")]
pub struct Args {
    /// The broker, as mqtt://[USER@]HOST[:PORT] or mqtts://…; put a password in ANGD_MQTT_PASSWORD
    #[arg(long, env = URL, hide_env_values = true)]
    url: String,
    /// How long to listen; Ctrl-C ends it early
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
    /// Listen only to these topics; may be given several times
    #[arg(long, value_name = "FILTER", default_value = "#", value_parser = Filter::new)]
    topic: Vec<Filter>,
    /// A private certificate authority, in PEM
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// A client certificate, in PEM
    #[arg(long, value_name = "FILE", requires = "key_file")]
    cert_file: Option<PathBuf>,
    /// The client certificate's key, in PEM
    #[arg(long, value_name = "FILE", requires = "cert_file")]
    key_file: Option<PathBuf>,
    /// Have the config serve the page here, behind the token in ANGD_HTTP_TOKEN
    #[arg(long, value_name = "ADDRESS:PORT", env = "ANGD_SCAN_LISTEN")]
    listen: Option<SocketAddr>,
}

pub fn run(args: Args) -> Result<()> {
    let filters = topic::merge(&args.topic);
    let filters: Vec<&str> = filters.iter().map(Filter::as_str).collect();
    let options = ClientOptions::new(broker(&args)?, "angd-scan", &filters);
    Client::check(&options)?;
    let survey = super::runtime()?.block_on(listen(options.clone(), args.seconds))?;

    let mut notes = std::io::stderr();
    notes.write_all(survey.report().as_bytes())?;
    let url_from_environment = std::env::var(URL).is_ok_and(|url| url == args.url);
    let login = Mqtt::from_url(&args.url).ok().and_then(|mqtt| mqtt.login);
    let site = Site {
        url_from_environment,
        password_in_url: url_from_environment
            && login.is_some_and(|login| !login.password.0.is_empty()),
        listen: args.listen,
        supervisor: None,
    };
    let starter = starter::write(&survey, &Default::default(), &options, site);
    ensure!(
        starter.models > 0,
        "heard nothing worth predicting. Many devices report only every few minutes, so try \
         --seconds 600; and check that the broker lets this user read their topics"
    );
    std::io::stdout().write_all(starter.text.as_bytes())?;
    writeln!(
        notes,
        "\nModels in the config: {}. Save it as angd.toml, then: angd run --config angd.toml",
        starter.models
    )?;
    if site.needs_password(&options.mqtt) {
        writeln!(
            notes,
            "It holds no password: angd reads it from {PASSWORD}."
        )?;
    }
    Ok(())
}

fn broker(args: &Args) -> Result<Mqtt> {
    // Not left to clap, whose message would repeat the URL with its password.
    let wrong = |why: &str| clap::Error::raw(ErrorKind::ValueValidation, format!("{why}\n"));
    let mut mqtt = Mqtt::from_url(&args.url).map_err(|why| wrong(&why))?;
    if let Some(login) = mqtt.login.as_mut().filter(|l| l.password.0.is_empty()) {
        login.password.0 = std::env::var(PASSWORD).unwrap_or_default();
    }
    let absolute = |path: &Option<PathBuf>| path.as_ref().map(std::path::absolute).transpose();
    mqtt.ca_file = absolute(&args.ca_file)?;
    let files = absolute(&args.cert_file)?.zip(absolute(&args.key_file)?);
    mqtt.certificate = files.map(|(cert_file, key_file)| Certificate {
        cert_file,
        key_file,
    });
    let tls = mqtt.address.as_ref().is_some_and(|address| address.tls);
    if !tls && (mqtt.ca_file.is_some() || mqtt.certificate.is_some()) {
        bail!(wrong(
            "certificates are for TLS; start the URL with mqtts://"
        ));
    }
    Ok(mqtt)
}
