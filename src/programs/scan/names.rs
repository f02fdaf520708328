//! What the names of topics and fields say about their values, in the habits of common firmware.

use super::tuning::MAX_AIR_CELSIUS;

pub const TIME: &str = "a time";
pub const FORECAST: &str = "a forecast, or angd's own";
pub const SETTING: &str = "a setting";
pub const HOUSEKEEPING: &str = "about the device itself";

const SUPPLY: &str = "of the supply or the radio";

/// Words that rule a value out, with the reason.
const OBJECTIONS: [(&str, &str); 7] = [
    (
        SUPPLY,
        "voltage volt volts vbat frequency freq hz factor pf powerfactor cosphi",
    ),
    ("a position", "latitude longitude altitude lat lon lng"),
    (
        "link quality",
        "linkquality link lqi rssi snr signal wifi rf",
    ),
    (
        TIME,
        "time timestamp ts date datetime seen uptime tst epoch millis unixtime updated elapsed",
    ),
    (
        "an id",
        "id uid uuid eui mac ip sn serial seq sequence address addr port fcnt version firmware fw \
         rev revision crc mic model type code",
    ),
    (
        SETTING,
        "calibration offset precision sensitivity timeout delay interval mode color colour \
         brightness dimmer transition threshold limit setpoint config countdown duration",
    ),
    (
        HOUSEKEEPING,
        "heap ram fs sleep loadavg update boot restart outage bytes sys",
    ),
];
/// Values that rise and fall, so they are never meters.
const QUANTITIES: &str = "temperature temp tc tf humidity hum rh pressure dew dewpoint power apower \
    watt watts w kw current illuminance lux light co2 eco2 voc tvoc pm \
    pm1 pm2 pm10 pm25 moisture level flow rate speed wind soc load rpm vibration price direction dir deg";
const METERS: &str =
    "energy aenergy kwh wh mwh counter odometer pulses yieldtotal watermeter gasmeter";
/// These are meters if they are also seen to rise, and not to fall.
const PERHAPS_METERS: &str = "total meter gas water volume m3 litres liters consumption count yield \
    produced consumed import export imported exported rain";
/// Words that say nothing of what a value is.
const BLANK: &str = "state value val reading data status sensor sensors tele stat json payload v";

pub fn listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|one| one == word)
}

pub fn any_listed(list: &str, words: &[String]) -> bool {
    words.iter().any(|word| listed(list, word))
}

/// The words of `totalStartTime`, `last_seen` or `CO2`, in lower case.
pub fn words(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for c in text.replace("kWh", "kwh").chars() {
        if previous.is_lowercase() && c.is_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphanumeric() { c } else { ' ' });
        previous = c;
    }
    let spaced = spaced.to_lowercase();
    spaced.split_whitespace().map(String::from).collect()
}

/// Commands, discovery and a bridge's own affairs.
pub fn is_control(topic: &str) -> bool {
    let levels: Vec<&str> = topic.split('/').collect();
    let last = levels[levels.len() - 1];
    let unnumbered = last.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_tasmota = levels.iter().any(|level| listed("tele stat", level));
    let is_command = |level: &&str| listed("set get cmnd command", level) || level.starts_with('$');
    levels.iter().any(is_command)
        || listed("config availability LWT announce", last)
        || is_tasmota && listed("STATE INFO RESULT STATUS", unnumbered)
        || matches!(
            levels[..],
            ["tasmota" | "esphome", "discovery" | "discover", ..]
        )
        || levels[0].starts_with("zigbee2mqtt") && levels.get(1) == Some(&"bridge")
}

/// Whether a field names the device that sent the message.
pub fn is_sender(path: &str) -> bool {
    let names = "id device deviceid sensor sensorid node nodeid deveui mac serial";
    listed(names, &words(path).concat())
}

pub fn may_be_time(key: &str) -> bool {
    let names = "t ts time timestamp date datetime dt at seen epoch tst";
    words(key).last().is_some_and(|word| listed(names, word))
}

/// Whether a key of a tag is the one that holds its value.
pub fn is_value(key: &str) -> bool {
    listed("v val value", &key.to_lowercase())
}

pub fn is_quality(key: &str) -> bool {
    listed("q quality qual", &key.to_lowercase())
}

/// Whether a field's name suggests a secret. If the payload is the value, the topic is the name.
pub fn may_be_secret(topic: &str, path: &str) -> bool {
    const WITHIN: [&str; 7] = [
        "passw",
        "passcode",
        "passphrase",
        "secret",
        "token",
        "credential",
        "apikey",
    ];
    let is_secret = |word: &String| {
        listed("pass pwd pw psk pin puk otp auth code keys", word)
            || word.ends_with("key")
            || WITHIN.iter().any(|part| word.contains(part))
    };
    let last_level = topic.rsplit('/').find(|level| !listed(BLANK, level));
    let last_level = last_level.unwrap_or_default();
    words(&plain(path)).iter().any(is_secret)
        || ValueName::of(topic, path).level.is_some() && words(last_level).iter().any(is_secret)
}

/// Why a value of one of Home Assistant's device classes is not worth a model.
pub fn objection_to_class(class: &str) -> Option<&'static str> {
    match class {
        "voltage" | "frequency" | "power_factor" | "signal_strength" => Some(SUPPLY),
        "battery" | "data_size" | "data_rate" => Some(HOUSEKEEPING),
        "duration" | "timestamp" | "date" => Some(TIME),
        "monetary" => Some("an amount of money"),
        _ => None,
    }
}

/// A path with a tag's id, or a metric's folders, as keys.
pub fn plain(path: &str) -> String {
    let after_bracket = path.split_once('[').map_or("", |(_, rest)| rest);
    let path = after_bracket.split_once('=').map_or(path, |(_, tag)| tag);
    path.replace(']', "").replace('/', ".")
}

/// The level of a topic that is a device's name, in the layouts that are known.
pub fn device_level(levels: &[&str]) -> Option<usize> {
    matches!(levels, ["zigbee2mqtt", _] | ["tele", _, "SENSOR"]).then_some(1)
}

/// What a value is called: by its field, or where that says nothing, by a level of its topic.
pub struct ValueName {
    /// The words of that one key or level.
    pub words: Vec<String>,
    /// The words of the keys above it; for a level, those of the level before.
    above: Vec<String>,
    /// Which level it is.
    pub level: Option<usize>,
}

impl ValueName {
    pub fn of(topic: &str, path: &str) -> Self {
        let telling = |part: &&str| {
            let blank = |word: &String| {
                listed(BLANK, word) || word == "main" || word.parse::<u64>().is_ok()
            };
            !words(part).iter().all(blank)
        };
        let path = plain(path);
        let keys: Vec<&str> = path.split('.').collect();
        if let Some(key) = keys.iter().rposition(telling) {
            return Self {
                words: words(keys[key]),
                above: words(&keys[..key].join(".")),
                level: None,
            };
        }
        let levels: Vec<&str> = topic.split('/').collect();
        let at = |level: usize| Self {
            words: words(levels[level]),
            above: words(levels[..level].last().unwrap_or(&"")),
            level: Some(level),
        };
        let last = at(levels.iter().rposition(telling).unwrap_or(levels.len() - 1));
        // In `temperature/kitchen` the quantity comes first.
        let is_known = |name: &Self| name.is_quantity() || name.is_meter();
        let before = last.level.and_then(|level| level.checked_sub(1)).map(at);
        let before = before.filter(|name| name.words.len() == 1 && is_known(name));
        let speaks = is_known(&last) || last.objection().is_some();
        before.filter(|_| !speaks).unwrap_or(last)
    }

    pub fn has(&self, list: &str) -> bool {
        any_listed(list, &self.words)
    }

    pub fn is_quantity(&self) -> bool {
        self.has(QUANTITIES)
    }

    pub fn is_meter(&self) -> bool {
        // rtl_433's rain gauges count up, and seldom while a scan listens.
        if self.words == ["rain", "mm"] {
            return true;
        }
        // The last word decides: `wind_energy`, but `total_power` and `total_dissolved_solids`.
        let last = self.words.last().map_or("", String::as_str);
        listed(METERS, last)
            || (self.has(METERS)
                || last == "total"
                || self.has("total") && listed("in out returned act ret", last))
                && !self.is_quantity()
    }

    pub fn may_be_meter(&self) -> bool {
        (self.has(PERHAPS_METERS) || any_listed(PERHAPS_METERS, &self.above)) && !self.is_quantity()
    }

    pub fn objection(&self) -> Option<&'static str> {
        let whole = self.words.join("_");
        let in_energy = self.level.is_none() && self.above.concat().ends_with("energy");
        if in_energy && listed("today yesterday period by_minute", &whole) || whole == "yieldday" {
            return Some("the meter's total says the same");
        }
        let own = "battery battery_low battery_ok battery_level battery_percent batt channel \
            device_temperature freq1 freq2 f_cnt channel_index bd_seq dr f_port";
        let settings =
            "color_temp max_temperature min_temperature eco_temperature comfort_temperature";
        if listed(settings, &whole) {
            return Some(SETTING);
        }
        let parent = self.above.last().map_or("", String::as_str);
        let is_capacity = whole == "total" && listed("mem swap disk", parent);
        let is_radios = self.level.is_none()
            && any_listed("tx rx metadata settings control properties", &self.above);
        if listed(own, &whole) || is_capacity || is_radios {
            return Some(HOUSEKEEPING);
        }
        // The last word says what a thing is: `boot_room_temperature`, but `temperature_offset`.
        let last = self.words.last()?;
        let is_measured = listed(QUANTITIES, last) || listed(METERS, last) || last == "total";
        let own_words = self.words.iter().filter(|_| !is_measured);
        let groups = self.above.iter().filter(|_| self.level.is_none());
        let groups = groups.filter(|word| listed("wifi sys update color config", word));
        let reason = |word: &String| OBJECTIONS.iter().find(|(_, list)| listed(list, word));
        let objection = own_words.rev().chain(groups).find_map(reason);
        objection.map(|(why, _)| *why)
    }
}

/// The unit of a field where the firmware fixes it, the name states it, or nearly all firmware agrees.
pub fn unit(topic: &str, path: &str, latest: Option<f64>) -> Option<&'static str> {
    let name = ValueName::of(topic, path);
    let anywhere = |list| any_listed(list, &words(&format!("{topic} {path}")));
    let last = name.words.last()?.as_str();
    if name.is_meter() {
        return match last {
            "kwh" => Some("kWh"),
            "wh" => Some("Wh"),
            "watermeter" | "gasmeter" => Some("m³"),
            "mm" => Some("mm"),
            // The first Shellys count their relays' energy in watt-minutes.
            _ if anywhere("relay") => None,
            _ if anywhere("aenergy emeter emdata") => Some("Wh"),
            _ if anywhere("energy sml yieldtotal") => Some("kWh"),
            _ => None,
        };
    }
    Some(match last {
        "f" | "tf" if name.has("temperature temp tf") => "°F",
        "c" | "tc" if name.has("temperature temp tc") => "°C",
        "temperature" | "temp"
            if topic.starts_with("zigbee2mqtt/") || latest? < MAX_AIR_CELSIUS =>
        {
            "°C"
        }
        "kw" => "kW",
        "apower" | "power" | "watt" | "watts" | "w" | "curr"
            if name.has("apower power watt watts w") && !name.has("apparent reactive aprt") =>
        {
            "W"
        }
        "current" => "A",
        "humidity" if !name.has("absolute abs") => "%",
        "co2" => "ppm",
        "deg" | "direction" | "dir" if name.has("wind") => "°",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_kilowatt_hour_is_joined_into_one_word() {
        assert_eq!(super::words("energy_kWhTotal"), ["energy", "kwh", "total"]);
        assert_eq!(super::words("tank_wheel"), ["tank", "wheel"]);
    }
}
