//! Topic filters, wildcard captures, and instance keys escaped for topics and file names.

use std::fmt::Write;

use angd_math::random::mix;
use smallvec::SmallVec;

/// What every topic that angd publishes starts with, unless the config says otherwise.
pub const PREFIX: &str = "angd";
/// A longer key would make a topic that some brokers refuse.
pub const MAX_KEY_BYTES: usize = 512;

/// Whether a topic or a filter starts with these whole levels.
pub fn is_under(topic: &str, prefix: &str) -> bool {
    topic
        .strip_prefix(prefix)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Where a daemon says whether it is online.
pub fn status(prefix: &str) -> String {
    format!("{prefix}/status")
}

/// A valid MQTT topic filter.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Filter(String);

impl Filter {
    pub fn new(text: &str) -> Result<Self, String> {
        /// Mosquitto disconnects a client that sends more.
        const MAX_LEVELS: usize = 200;
        let levels: Vec<&str> = text.split('/').collect();
        let problem = if text.is_empty() {
            "a topic cannot be empty"
        } else if text.len() > usize::from(u16::MAX) || levels.len() > MAX_LEVELS {
            "a topic can have at most 65,535 bytes and 200 levels"
        } else if text.contains(forbidden) {
            "a topic cannot hold control characters"
        } else if text.starts_with("$share/") {
            "a shared subscription would give angd only some of the readings; leave out $share/GROUP/"
        } else if levels.iter().any(|l| l.len() > 1 && l.contains(['+', '#'])) {
            "a wildcard must be a whole level, as in sensors/+/temperature or sensors/#"
        } else if levels[..levels.len() - 1].contains(&"#") {
            "# can only be the last level; use + for one level in the middle"
        } else {
            return Ok(Self(text.to_owned()));
        };
        Err(problem.to_owned())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn wildcards(&self) -> usize {
        self.0.matches(['+', '#']).count()
    }

    /// What each wildcard stands for, if the topic matches.
    pub fn captures<'t>(&self, topic: &'t str) -> Option<SmallVec<[&'t str; 4]>> {
        if topic.starts_with('$') && self.0.starts_with(['+', '#']) {
            return None;
        }
        let mut captures = SmallVec::new();
        let (filter, bytes) = (self.0.as_bytes(), topic.as_bytes());
        let mut at = 0;
        for (index, &wanted) in filter.iter().enumerate() {
            match wanted {
                b'+' | b'#' => {
                    let rest = &bytes[at..];
                    let slash = rest.iter().position(|&b| b == b'/' && wanted == b'+');
                    let end = at + slash.unwrap_or(rest.len());
                    captures.push(&topic[at..end]);
                    at = end;
                }
                _ if bytes.get(at) == Some(&wanted) => at += 1,
                // `a/#` also matches `a`.
                _ if at == bytes.len() && &filter[index..] == b"/#" => {
                    captures.push("");
                    break;
                }
                _ => return None,
            }
        }
        (at == bytes.len()).then_some(captures)
    }

    /// Whether some topic matches both filters.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.union(other).is_some()
    }

    /// The narrowest filter that covers both, if they overlap.
    fn union(&self, other: &Self) -> Option<Self> {
        let hides = |a: &Self, b: &Self| a.0.starts_with('$') && b.0.starts_with(['+', '#']);
        if hides(self, other) || hides(other, self) {
            return None;
        }
        let (mut ours, mut theirs) = (self.0.split('/'), other.0.split('/'));
        let mut levels = Vec::new();
        loop {
            match (ours.next(), theirs.next()) {
                (None, None) => break,
                (Some("#"), _) | (_, Some("#")) => {
                    levels.push("#");
                    break;
                }
                (Some(a), Some(b)) if a == b => levels.push(a),
                (Some("+"), Some(_)) | (Some(_), Some("+")) => levels.push("+"),
                _ => return None,
            }
        }
        Some(Self(levels.join("/")))
    }
}

/// Characters that MQTT lets a broker refuse in a topic: controls and Unicode's noncharacters.
fn forbidden(c: char) -> bool {
    c.is_control() || matches!(c, '\u{fdd0}'..='\u{fdef}') || u32::from(c) & 0xfffe == 0xfffe
}

/// Filters that cover all of these, and of which no two match the same topic.
pub fn merge(filters: &[Filter]) -> Vec<Filter> {
    let mut merged: Vec<Filter> = Vec::new();
    for filter in filters {
        let mut filter = filter.clone();
        // A union can reach filters that neither of its halves did.
        while let Some((index, union)) =
            (0..merged.len()).find_map(|index| Some((index, merged[index].union(&filter)?)))
        {
            merged.remove(index);
            filter = union;
        }
        merged.push(filter);
    }
    merged
}

/// A hash that is the same in every release and on every machine. Stored names depend on it.
pub fn fingerprint(text: &str) -> u64 {
    let absorb = |hash, byte| mix(hash ^ u64::from(byte)).wrapping_add(1);
    text.bytes().fold(text.len() as u64, absorb)
}

/// Appends `text` with `%xx` for each byte of a character to `escape`. Past `max_bytes`, a hash
/// stands for the rest. No escape starts with `%~`, so a cut text never equals a whole one.
fn write_escaped(out: &mut String, text: &str, max_bytes: usize, escape: impl Fn(char) -> bool) {
    let start = out.len();
    for c in text.chars() {
        if out.len() - start >= max_bytes {
            let _ = write!(out, "%~{:016x}", fingerprint(text));
            return;
        }
        if c == '%' || escape(c) {
            for byte in c.encode_utf8(&mut [0; 4]).bytes() {
                let _ = write!(out, "%{byte:02x}");
            }
        } else {
            out.push(c);
        }
    }
    if text.is_empty() {
        out.push('%');
    }
}

/// Appends the instance key for these captures (and a value from the payload) to `key`: the parts
/// joined by `/`, escaped so that the key is safe in a topic and no two instances share one.
/// It is empty only when there are no parts.
pub fn write_key(key: &mut String, parts: &[&str]) {
    /// Far above any device's name, and small enough for a key to fit a topic.
    const MAX_PART_BYTES: usize = 256;
    for (index, part) in parts.iter().enumerate() {
        if index > 0 {
            key.push('/');
        }
        write_escaped(key, part, MAX_PART_BYTES, |c| {
            matches!(c, '/' | '+' | '#') || forbidden(c)
        });
    }
}

/// The text that one level of a key stands for.
pub fn read_part(part: &str) -> std::borrow::Cow<'_, str> {
    percent_encoding::percent_decode_str(if part == "%" { "" } else { part }).decode_utf8_lossy()
}

/// A key as its device spells it, for people to read and search. Two keys may be spelt alike.
pub fn read_key(key: &str) -> std::borrow::Cow<'_, str> {
    if !key.contains('%') {
        return key.into();
    }
    let parts: Vec<_> = key.split('/').map(read_part).collect();
    parts.join("/").into()
}

/// `PREFIX/MODEL/WHAT`, or `PREFIX/MODEL/KEY/WHAT`.
pub fn published(prefix: &str, model: &str, key: &str, what: &str) -> String {
    match key {
        "" => format!("{prefix}/{model}/{what}"),
        _ => format!("{prefix}/{model}/{key}/{what}"),
    }
}

/// A file name of bounded length for a key, distinct also where the file system ignores case.
/// It has at most 130 bytes, and never a dot.
pub fn file_name(key: &str) -> String {
    const MAX_READABLE_BYTES: usize = 100;
    let mut name = String::new();
    let escape = |c| !matches!(c, 'a'..='z' | '0'..='9' | '-' | '_');
    write_escaped(&mut name, key, MAX_READABLE_BYTES, escape);
    name
}

#[cfg(test)]
mod tests {
    use super::*;
    use angd_math::random::Random;

    fn filter(text: &str) -> Filter {
        Filter::new(text).unwrap()
    }

    fn key(parts: &[&str]) -> String {
        let mut key = String::new();
        write_key(&mut key, parts);
        key
    }

    #[test]
    fn wildcards_capture_as_mqtt_matches() {
        for (pattern, topic, captures) in [
            ("a/+/c/+", "a/b/c/é", Some(vec!["b", "é"])),
            ("état/#", "état/x/y", Some(vec!["x/y"])),
            ("a/#", "a", Some(vec![""])),
            ("+/+", "/a", Some(vec!["", "a"])),
            ("$SYS/+", "$SYS/load", Some(vec!["load"])),
            ("a/b", "a/b", Some(vec![])),
            ("a/+", "a", None),
            ("a/+", "a/b/c", None),
            ("a/#", "ab", None),
            ("#", "$SYS/load", None),
            ("+/load", "$SYS/load", None),
        ] {
            let found = filter(pattern).captures(topic).map(|c| c.to_vec());
            assert_eq!(found, captures, "{pattern} on {topic}");
        }
    }

    #[test]
    fn invalid_filters_are_refused() {
        for text in ["", "a/#/b", "a+", "a/b#", "a\0", "$share/g/a", "\u{ffff}"] {
            assert!(Filter::new(text).is_err(), "{text:?}");
        }
    }

    #[test]
    fn merged_filters_match_each_wanted_topic_exactly_once() {
        let names = ["a", "b", "$s", ""];
        let mut topics: Vec<String> = names.map(String::from).to_vec();
        for index in 0..4 + 16 + 64 {
            topics.extend(names.map(|name| format!("{}/{name}", topics[index])));
        }
        let mut random = Random::new(1);
        for _ in 0..500 {
            let filters: Vec<Filter> = (0..6)
                .filter_map(|_| {
                    let levels: Vec<&str> = (0..=random.below(3))
                        .map(|_| ["a", "b", "$s", "", "+", "#"][random.below(6)])
                        .collect();
                    Filter::new(&levels.join("/")).ok()
                })
                .collect();
            let merged = merge(&filters);
            for topic in &topics {
                let count =
                    |all: &[Filter]| all.iter().filter(|f| f.captures(topic).is_some()).count();
                let allowed = count(&filters).min(1)..=1;
                assert!(allowed.contains(&count(&merged)), "{topic} {filters:?}");
            }
        }
    }

    #[test]
    fn filters_that_do_not_overlap_stay_as_they_are() {
        let filters = ["#", "$SYS/a", "$SYS/b/+"].map(filter);
        assert_eq!(merge(&filters), filters);
    }

    #[test]
    fn keys_are_distinct_and_safe_in_topics_and_file_names() {
        assert_eq!(key(&["Küche 1", "7"]), "Küche 1/7");
        assert_eq!(key(&["a/+#\n%", ""]), "a%2f%2b%23%0a%25/%");
        let long = ["é".repeat(40_000), "é".repeat(40_001)];
        let parts = ["", "%", "a", "A", "a/b", "a%2fb", "..", &long[0], &long[1]];
        let mut names = std::collections::HashSet::from([file_name("")]);
        for first in parts {
            for second in parts {
                let key = key(&[first, second]);
                let topic = published(PREFIX, "m", &key, "alarm");
                assert_eq!(filter(&topic).wildcards(), 0);
                let name = file_name(&key);
                assert!(name.len() <= 130 && !name.contains(['.', '/']));
                assert!(names.insert(name.to_lowercase()), "{name}");
            }
        }
    }
}
