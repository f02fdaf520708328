//! The keys of each table, and what an unknown one was probably meant to be.

pub(super) const TOP: &[&str] = &[
    "state_dir",
    "timezone",
    "holidays",
    "threads",
    "home_assistant",
    "weather",
    "mqtt",
    "broker",
    "http",
    "control",
    "cluster",
    "limits",
    "model",
];
pub const MQTT: &[&str] = &[
    "url",
    "url_file",
    "url_env",
    "url_credential",
    "prefix",
    "client_id",
    "user",
    "password",
    "password_file",
    "password_env",
    "password_credential",
    "protocol",
    "keep_alive",
    "ca_file",
    "cert_file",
    "key_file",
];
pub const BROKER: &[&str] = &[
    "listen",
    "users",
    "allow_anonymous",
    "cert_file",
    "key_file",
];
pub const USER: &[&str] = &[
    "user",
    "password",
    "password_file",
    "password_env",
    "password_credential",
];
pub const HTTP: &[&str] = &[
    "listen",
    "token",
    "token_file",
    "token_env",
    "token_credential",
    "hosts",
    "proxy",
];
pub const HOME_ASSISTANT: &[&str] = &[
    "url",
    "token",
    "token_file",
    "token_env",
    "token_credential",
    "ca_file",
    "weather",
];
pub const WEATHER: &[&str] = &[
    "latitude",
    "longitude",
    "url",
    "key",
    "key_file",
    "key_env",
    "key_credential",
];
pub const CONTROL: &[&str] = &["mqtt", "page"];
pub const CLUSTER: &[&str] = &[
    "url",
    "name",
    "replicas",
    "max_bytes",
    "user",
    "password",
    "password_file",
    "password_env",
    "password_credential",
    "token",
    "token_file",
    "token_env",
    "token_credential",
    "creds",
    "creds_file",
    "creds_env",
    "creds_credential",
    "ca_file",
    "cert_file",
    "key_file",
];
pub(super) const LIMITS: &[&str] = &["payload", "instances", "memory"];
pub(super) const MODEL: &[&str] = &[
    "topic",
    "entity",
    "target",
    "inputs",
    "horizon",
    "step",
    "curve",
    "threshold",
    "retain",
    "watch",
    "alarms",
    "accept_after",
    "learn_while",
    "holidays",
    "away",
    "other_forecast",
    "fleet",
    "sum",
    "classes",
    "text",
    "themes",
    "instance",
    "unit",
    "timezone",
    "format",
    "time",
    "delay",
    "range",
    "missing",
    "counter",
    "stale",
    "quality",
    "scale",
    "add",
    "angle",
    "rebirth",
    "optimizer",
    "hidden",
    "skip",
    "batch",
    "window",
    "replay",
    "tracker",
    "rate",
    "prior",
    "tau",
    "kappa",
    "seed",
];
pub(super) const THRESHOLD: &[&str] = &["above", "below"];
pub(super) const INPUT: &[&str] = &[
    "topic",
    "entity",
    "weather",
    "field",
    "format",
    "time",
    "delay",
    "range",
    "missing",
    "counter",
    "stale",
    "quality",
    "scale",
    "add",
    "angle",
    "ahead",
    "dead_time",
    "lag",
];
pub(super) const WHILE: &[&str] = &[
    "topic", "entity", "field", "format", "time", "delay", "missing", "quality", "scale", "is",
    "above",
];
pub(super) const AWAY: &[&str] = &[
    "topic", "entity", "field", "format", "time", "missing", "quality", "scale", "is", "above",
    "ahead",
];
pub(super) const OTHER_FORECAST: &[&str] = &[
    "topic", "entity", "field", "format", "time", "range", "missing", "stale", "quality", "scale",
];
pub(super) const TERM: &[&str] = &[
    "topic", "entity", "field", "format", "time", "missing", "stale", "quality", "scale",
];
pub(super) const QUALITY: &[&str] = &["field", "is"];

pub(super) const WATCHED: &[&str] = &[
    "topic", "entity", "field", "format", "time", "delay", "range", "missing", "counter", "stale",
    "quality", "scale", "add", "angle", "unit", "given", "above", "below", "for",
];
pub(super) const GIVEN: &[&str] = &[
    "topic", "entity", "weather", "field", "format", "time", "delay", "range", "missing",
    "counter", "stale", "quality", "scale", "add", "angle", "unit", "ahead",
];

/// Names that other programs use, with ours.
const SYNONYMS: &[(&str, &str)] = &[
    ("field", "target"),
    ("target", "field"),
    ("label", "target"),
    ("entity_id", "entity"),
    ("attribute", "target"),
    ("attribute", "field"),
    ("apikey", "key"),
    ("features", "inputs"),
    ("timestamp", "time"),
    ("interval", "step"),
    ("min", "range"),
    ("max", "range"),
    ("tz", "timezone"),
    ("factor", "scale"),
    ("multiply", "scale"),
    ("base_topic", "prefix"),
    ("time_constant", "lag"),
    ("sensitivity", "alarms"),
    ("username", "user"),
    ("name", "user"),
    ("host", "url"),
    ("server", "url"),
    ("broker", "url"),
    ("port", "url"),
    ("host", "listen"),
    ("port", "listen"),
    ("bind", "listen"),
    ("learning_rate", "rate"),
    ("batch_size", "batch"),
    ("payload_bytes", "payload"),
    ("memory_bytes", "memory"),
];

const PLACES: &[(&[&str], &str)] = &[
    (TOP, "at the top of the file, above every [table]"),
    (MODEL, "under [model.NAME]"),
    (MQTT, "under [mqtt]"),
    (BROKER, "under [broker]"),
    (HTTP, "under [http]"),
    (CONTROL, "under [control]"),
    (CLUSTER, "under [cluster]"),
    (LIMITS, "under [limits]"),
    (WEATHER, "under [weather]"),
    (INPUT, "in one of the inputs, as { topic = \"…\", … }"),
    (
        WATCHED,
        "in a watched source, as watch = [{ field = \"…\", … }]",
    ),
];

/// The name that `given` most likely misspells.
pub fn closest<'n>(given: &str, names: impl IntoIterator<Item = &'n str>) -> Option<&'n str> {
    let given: String = given.to_lowercase().chars().take(100).collect();
    let distance = |name: &str| strsim::osa_distance(&given, &name.to_lowercase());
    let closest = names.into_iter().min_by_key(|name| distance(name))?;
    (distance(closest) <= (given.len() / 3).max(1)).then_some(closest)
}

pub(super) fn unknown(key: &str, known: &[&str]) -> String {
    let mut synonyms = SYNONYMS.iter();
    let synonym = synonyms.find(|(theirs, ours)| *theirs == key && known.contains(ours));
    let place = PLACES.iter().find(|(keys, _)| keys.contains(&key));
    let fix = match (synonym, place, closest(key, known.iter().copied())) {
        (Some(&(_, name)), _, _) | (None, None, Some(name)) => format!("did you mean \"{name}\"?"),
        (None, Some((_, place)), _) => format!("it belongs {place}"),
        (None, None, None) => format!("the settings here are {}", known.join(", ")),
    };
    format!("unknown setting \"{key}\"; {fix}")
}
