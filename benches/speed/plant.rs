//! The power plant's readings, and the models that learn from them.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;

pub const COLUMNS: [&str; 5] = ["AT", "V", "AP", "RH", "EP"];

/// What sets each kind of model apart. All else is at its default.
pub const ESTIMATE: &str = "";
pub const FORECAST: &str = "horizon = '30m'";
pub const NEXT_READING: &str = "horizon = 1";
pub const CURVE: &str = "horizon = '24h'\ncurve = true";
/// The same with no inputs.
pub const BARE_CURVE: &str = "horizon = '24h'\ncurve = true\ninputs = []";
/// The same with holidays, and with three inputs that are known ahead.
pub const DRIVEN_CURVE: &str = "horizon = '24h'\ncurve = true\nholidays = 'DE'";

/// These stand alone. The wide one is given ten rows, far apart, as one.
pub const WATCH: &str = "watch = ['EP']";
pub const GIVEN_WATCH: &str = "watch = [{ field = 'EP', given = ['AT', 'V', 'AP'] }]";
pub const WIDE_WATCH: &str = "watch = 50 tags";
/// The same 50 tags, with a label in one reading of every `LABELLED`.
pub const SOFT_SENSOR: &str = "inputs = 50 tags";
pub const WEATHER: &str = "weather";
const LABELLED: usize = 2700;
const TAGS: usize = 50;

/// The table for a model named `plant`.
pub fn model(topic: &str, kind: &str) -> String {
    let tags = Vec::from_iter((0..TAGS).map(|tag| format!("t{tag}")));
    let settings = match kind {
        WATCH | GIVEN_WATCH => kind.to_owned(),
        WIDE_WATCH => format!("watch = {tags:?}"),
        SOFT_SENSOR => format!("target = 'lab'\ninputs = {tags:?}"),
        BARE_CURVE => format!("target = 'EP'\n{kind}"),
        DRIVEN_CURVE => {
            let ahead = |field| {
                format!("{{ topic = '{WEATHER}', field = '{field}', time = 't', ahead = true }}")
            };
            format!(
                "target = 'EP'\n{kind}\ninputs = [{}]",
                ["AT", "V", "AP"].map(ahead).join(", ")
            )
        }
        _ => format!("target = 'EP'\ninputs = ['AT', 'V', 'AP', 'RH']\n{kind}"),
    };
    format!("[model.plant]\ntopic = '{topic}'\n{settings}\n")
}

pub struct Plant {
    pub rows: Vec<[f64; 5]>,
    payloads: Vec<Bytes>,
}

impl Plant {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let mut table = csv::Reader::from_path(path)?;
            ensure!(
                table.headers()? == COLUMNS[..],
                "its columns are not {COLUMNS:?}"
            );
            let rows: Vec<[f64; 5]> = table.deserialize().collect::<Result<_, _>>()?;
            ensure!(!rows.is_empty(), "it has no rows");
            Ok(rows)
        };
        let rows = read().with_context(|| format!("cannot use {}", path.display()))?;
        let json = |[at, v, ap, rh, ep]: &[f64; 5]| {
            format!(r#"{{"AT":{at},"V":{v},"AP":{ap},"RH":{rh},"EP":{ep}}}"#).into()
        };
        let payloads = rows.iter().map(json).collect();
        Ok(Self { rows, payloads })
    }

    /// For the wide watch and the soft sensor.
    pub fn wide_payload(&self, row: usize) -> Bytes {
        let tag = |tag: usize| {
            (
                format!("t{tag}"),
                self.rows[(row + 997 * (tag / 5)) % self.rows.len()][tag % 5],
            )
        };
        let label = row
            .is_multiple_of(LABELLED)
            .then(|| ("lab".to_owned(), tag(4).1 + tag(9).1));
        serde_json::Value::from_iter((0..TAGS).map(tag).chain(label))
            .to_string()
            .into()
    }

    /// A row as JSON. After the last row the table starts again.
    pub fn payload(&self, row: usize) -> &Bytes {
        &self.payloads[row % self.payloads.len()]
    }
}
