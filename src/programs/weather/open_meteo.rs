//! One request to Open-Meteo, and what its answer means.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use angd_core::fault::printable;
use angd_core::time::{DAY, HOUR, MINUTE, Micros, SECOND, timestamp};
use serde::Deserialize;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::Hours;
use crate::config::Weather;

/// In the order of `WEATHER_FIELDS`. Up to ten cost as much as one, so all are always asked for.
const VARIABLES: [&str; 6] = [
    "temperature_2m",
    "shortwave_radiation",
    "cloud_cover",
    "wind_speed_10m",
    "relative_humidity_2m",
    "precipitation",
];
const PATIENCE: Duration = Duration::from_secs(20);
const MAX_ANSWER_BYTES: u64 = 4 << 20;
/// The days before today that come with each forecast.
pub const PAST_DAYS: Micros = 2;

#[derive(Clone, Copy)]
pub enum Wanted {
    /// This many days, today included.
    Forecast(Micros),
    /// What was forecast for the days from the one time's to the other's.
    Past([Micros; 2]),
}

pub struct Failure {
    /// Never with the key.
    pub why: String,
    /// If a limit on requests is reached: the period that it counts over, on the clock.
    pub limit: Option<Micros>,
    /// Whether the same request would be refused again.
    pub is_lasting: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    hourly: HashMap<String, Vec<Option<f64>>>,
    reason: Option<String>,
}

/// A customer has servers of its own, and so has the past.
fn address(settings: &Weather, wanted: Wanted) -> String {
    let customer = settings.key.as_ref().map_or("", |_| "customer-");
    let server = match (&settings.url, wanted) {
        (Some(url), _) => url
            .as_str()
            .trim_end_matches('/')
            .trim_end_matches("/v1/forecast")
            .to_owned(),
        (None, Wanted::Forecast(_)) => format!("https://{customer}api.open-meteo.com"),
        (None, Wanted::Past(_)) => {
            format!("https://{customer}historical-forecast-api.open-meteo.com")
        }
    };
    server + "/v1/forecast"
}

fn tls() -> TlsConfig {
    let roots = rustls_native_certs::load_native_certs().certs;
    let roots = roots
        .iter()
        .map(|root| Certificate::from_der(root).to_owned());
    TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(crate::tls::provider()))
        .root_certs(RootCerts::new_with_certs(&Vec::from_iter(roots)))
        .build()
}

/// It blocks. The place is sent to a tenth of a degree, which is about 10 km.
pub fn fetch(settings: &Weather, place: [f64; 2], wanted: Wanted) -> Result<Hours, Failure> {
    let date = |time| timestamp(time).strftime("%F").to_string();
    let mut query = vec![
        ("latitude", format!("{:.1}", place[0])),
        ("longitude", format!("{:.1}", place[1])),
        ("hourly", VARIABLES.join(",")),
        ("timeformat", "unixtime".to_owned()),
    ];
    query.extend(match wanted {
        Wanted::Forecast(days) => [
            ("past_days", PAST_DAYS.to_string()),
            ("forecast_days", days.to_string()),
        ],
        Wanted::Past([from, to]) => [("start_date", date(from)), ("end_date", date(to))],
    });
    let key = settings.key.as_ref().map(|key| key.0.clone());
    query.extend(key.clone().map(|key| ("apikey", key)));
    let fail = |why: &str| Failure {
        why: printable(
            &key.as_ref()
                .map_or(why.to_owned(), |key| why.replace(key, "…")),
            200,
        ),
        limit: None,
        is_lasting: false,
    };
    let request = ureq::get(address(settings, wanted))
        .query_pairs(query)
        .config();
    let request = request
        .timeout_global(Some(PATIENCE))
        .tls_config(tls())
        .max_redirects(0);
    let request = request.user_agent(concat!("angd/", env!("CARGO_PKG_VERSION")));
    let response = request.http_status_as_error(false).build().call();
    let mut response = response.map_err(|error| fail(&error.to_string()))?;
    let (status, body) = (response.status(), response.body_mut().with_config());
    let answer: Answer = body.limit(MAX_ANSWER_BYTES).read_json().unwrap_or_default();
    if !status.is_success() {
        let why = answer.reason.unwrap_or(format!("it answers {status}"));
        let limit = (status == 429).then(|| match why.split(' ').next() {
            Some("Daily") => DAY,
            Some("Hourly") => HOUR,
            _ => MINUTE,
        });
        let is_lasting = status.is_client_error() && limit.is_none();
        return Err(Failure {
            limit,
            is_lasting,
            ..fail(&why)
        });
    }
    let times = answer
        .hourly
        .get("time")
        .ok_or_else(|| fail("its answer has no hourly weather"))?;
    let hour = |(row, seconds): (usize, &Option<f64>)| {
        let value = |name: &str| answer.hourly.get(name).and_then(|values| *values.get(row)?);
        let time = ((*seconds)? * SECOND as f64) as Micros;
        Some((time, VARIABLES.map(|name| value(name).unwrap_or(f64::NAN))))
    };
    Ok(times.iter().enumerate().filter_map(hour).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Secret;

    #[test]
    fn a_key_and_the_past_each_have_their_server() {
        let free = Weather {
            place: None,
            url: None,
            key: None,
        };
        let paid = Weather {
            key: Some(Secret("k".into())),
            ..free.clone()
        };
        let (forecast, past) = (Wanted::Forecast(3), Wanted::Past([0, 0]));
        assert_eq!(
            address(&free, forecast),
            "https://api.open-meteo.com/v1/forecast"
        );
        assert_eq!(
            address(&paid, past),
            "https://customer-historical-forecast-api.open-meteo.com/v1/forecast"
        );
    }
}
