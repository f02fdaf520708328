//! What Home Assistant has told of the home. It is kept in the state folder, so that a config means the same
//! while Home Assistant is away.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use angd_core::config::{Defaults, parse_zone};
use angd_core::holidays::Holidays;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const FILE: &str = "home-assistant";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HomeFacts {
    pub time_zone: String,
    pub country: Option<String>,
    /// Latitude and longitude.
    pub place: Option<[f64; 2]>,
    /// The unit that each source's field first had. Later values are converted to it.
    pub units: BTreeMap<String, String>,
}

impl HomeFacts {
    pub fn load(state_dir: &Path) -> Self {
        read_json(&state_dir.join(FILE))
    }

    pub fn save(&self, state_dir: &Path) -> io::Result<()> {
        write_json(&state_dir.join(FILE), self)
    }

    /// Puts what it knows in place of the machine's defaults.
    pub(super) fn over(&self, machine: Defaults) -> Defaults {
        let holidays = self
            .country
            .as_ref()
            .and_then(|code| Holidays::of(code).ok());
        Defaults {
            zone: parse_zone(&self.time_zone).unwrap_or(machine.zone),
            holidays: holidays.map(Into::into),
            units: self.units.clone(),
            ..machine
        }
    }
}

/// For a small file in the state folder that angd can do without.
pub fn read_json<T: DeserializeOwned + Default>(path: &Path) -> T {
    let bytes = std::fs::read(path).unwrap_or_default();
    serde_json::from_slice(&bytes).unwrap_or_default()
}

/// Whole or not at all.
pub fn write_json(path: &Path, value: &impl Serialize) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let mut file = tempfile::Builder::new()
        .suffix(".new")
        .tempfile_in(folder)?;
    file.write_all(&serde_json::to_vec(value)?)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
