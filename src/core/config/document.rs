//! A parsed TOML document whose values know their place, so that every problem can name its line.
//!
//! A message never quotes the line or a value of the wrong type: either may hold a password.

use std::ops::RangeInclusive;

use jiff::tz::TimeZone;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::fault::printable;
use crate::time::{DAY, Micros};

/// What is wrong with a config, and what to do about it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("line {line}: {}{message}", if table.is_empty() { String::new() } else { format!("[{table}] ") })]
pub struct Problem {
    pub line: usize,
    pub table: String,
    pub message: String,
}

pub type Checked<T> = Result<T, Problem>;

fn problem(text: &str, at: usize, table: &str, message: &str) -> Problem {
    let before = text.bytes().take(at);
    Problem {
        line: 1 + before.filter(|&byte| byte == b'\n').count(),
        table: printable(table, 80),
        message: printable(message, 600),
    }
}

pub struct Document<'a> {
    text: &'a str,
    root: DeTable<'a>,
}

impl<'a> Document<'a> {
    pub fn parse(text: &'a str) -> Checked<Self> {
        let root = DeTable::parse(text).map_err(|error| {
            let at = error.span().map_or(0, |span| span.start);
            let line = text.lines().nth(problem(text, at, "", "").line - 1);
            let line = line.unwrap_or_default();
            let fix = if line.contains(['“', '”', '‘', '’']) {
                "use straight quotes, not curly ones"
            } else if error.message().contains("duplicate") {
                "give each setting, and each model's name, only once"
            } else if error.message().contains("escape") {
                "put text with backslashes in 'single quotes'"
            } else {
                "write name = value, with text and durations in quotes, as in horizon = \"30m\""
            };
            let message = format!("not valid TOML ({}); {fix}", error.message());
            problem(text, at, "", &message)
        })?;
        let root = root.into_inner();
        Ok(Self { text, root })
    }

    pub fn root(&self) -> ConfigTable<'_> {
        ConfigTable {
            text: self.text,
            name: String::new(),
            at: 0,
            entries: Some(&self.root),
        }
    }
}

pub struct ConfigTable<'a> {
    text: &'a str,
    name: String,
    at: usize,
    /// `None` for a table that is left out.
    entries: Option<&'a DeTable<'a>>,
}

impl<'a> ConfigTable<'a> {
    /// The entries in the file's order.
    pub fn items(&self) -> Vec<ConfigItem<'a>> {
        let entries = self.entries.into_iter().flatten();
        let mut items: Vec<ConfigItem> = entries.map(|(k, v)| self.item(k.get_ref(), v)).collect();
        items.sort_by_key(|item| item.value.span().start);
        items
    }

    fn item(&self, key: &'a str, value: &'a Spanned<DeValue<'a>>) -> ConfigItem<'a> {
        ConfigItem {
            text: self.text,
            table: self.name.clone(),
            key,
            value,
        }
    }

    pub fn get(&self, key: &str) -> Option<ConfigItem<'a>> {
        let (key, value) = self.entries?.get_key_value(key)?;
        Some(self.item(key.get_ref(), value))
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// The setting as `read` takes it, if it is there.
    pub fn read<T>(
        &self,
        key: &str,
        read: impl FnOnce(&ConfigItem<'a>) -> Checked<T>,
    ) -> Checked<Option<T>> {
        self.get(key).as_ref().map(read).transpose()
    }

    pub fn flag_or(&self, key: &str, default: bool) -> Checked<bool> {
        Ok(self.read(key, ConfigItem::flag)?.unwrap_or(default))
    }

    /// The elements of a list, of which there are none if it is left out.
    pub fn list<T>(
        &self,
        key: &str,
        read: impl FnMut(&ConfigItem<'a>) -> Checked<T>,
    ) -> Checked<Vec<T>> {
        Ok(self.read(key, |item| item.list(read))?.unwrap_or_default())
    }

    /// The table under `key`, which may be left out, with no keys but `known`.
    pub fn section(&self, key: &str, known: &[&str]) -> Checked<ConfigTable<'a>> {
        let absent = || ConfigTable {
            name: key.to_owned(),
            entries: None,
            ..*self
        };
        let table = self.read(key, ConfigItem::table)?.unwrap_or_else(absent);
        table.allow(known)?;
        Ok(table)
    }

    pub fn allow(&self, known: &[&str]) -> Checked<()> {
        match self.items().iter().find(|item| !known.contains(&item.key)) {
            Some(item) => Err(item.fail(super::keys::unknown(item.key, known))),
            None => Ok(()),
        }
    }

    /// A problem at the line of `key`, or at the table's own if that is not set.
    pub fn fail(&self, key: &str, message: impl AsRef<str>) -> Problem {
        let at = self.get(key).map_or(self.at, |i| i.value.span().start);
        problem(self.text, at, &self.name, message.as_ref())
    }

    /// Refuses each of `keys`, as a setting that would do nothing here.
    pub fn refuse(&self, keys: &[&str], why: &str) -> Checked<()> {
        match keys.iter().find(|key| self.has(key)) {
            Some(key) => Err(self.fail(key, format!("{key} {why}"))),
            None => Ok(()),
        }
    }
}

pub struct ConfigItem<'a> {
    text: &'a str,
    table: String,
    pub key: &'a str,
    value: &'a Spanned<DeValue<'a>>,
}

impl<'a> ConfigItem<'a> {
    pub fn fail(&self, message: impl AsRef<str>) -> Problem {
        let at = self.value.span().start;
        problem(self.text, at, &self.table, message.as_ref())
    }

    pub fn must_be(&self, what: impl AsRef<str>) -> Problem {
        self.fail(format!("{} must be {}", self.key, what.as_ref()))
    }

    pub fn value(&self) -> &'a DeValue<'a> {
        self.value.get_ref()
    }

    pub fn table(&self) -> Checked<ConfigTable<'a>> {
        let dot = if self.table.is_empty() { "" } else { "." };
        let name = format!("{}{dot}{}", self.table, self.key);
        match self.value().as_table() {
            None => Err(self.must_be(format!("a table: write [{name}] on a line of its own"))),
            entries => Ok(ConfigTable {
                text: self.text,
                name,
                at: self.value.span().start,
                entries,
            }),
        }
    }

    /// The elements of a list. A single value stands for a list of one.
    pub fn list<T>(&self, read: impl FnMut(&ConfigItem<'a>) -> Checked<T>) -> Checked<Vec<T>> {
        let element = |value| ConfigItem {
            table: self.table.clone(),
            value,
            ..*self
        };
        let elements: Vec<ConfigItem> = match self.value().as_array() {
            Some(array) => array.iter().map(element).collect(),
            None => vec![element(self.value)],
        };
        elements.iter().map(read).collect()
    }

    pub fn text(&self) -> Checked<String> {
        let text = self.value().as_str().map(str::to_owned);
        text.ok_or_else(|| self.must_be("text in quotes"))
    }

    /// Text that is not empty and fits on a line.
    pub fn name(&self) -> Checked<String> {
        const MAX_BYTES: usize = 1024;
        let text = self.text()?;
        if text.is_empty() || text.len() > MAX_BYTES || text.contains(char::is_control) {
            return Err(self.must_be(format!("one line of 1 to {MAX_BYTES} bytes")));
        }
        Ok(text)
    }

    /// A name, a whole number or a flag, as a payload would spell it.
    pub fn word(&self) -> Checked<String> {
        match (self.value(), self.integer()) {
            (_, Some(number)) => Ok(number.to_string()),
            (DeValue::Boolean(flag), _) => Ok(flag.to_string()),
            _ => Ok(self.name()?.trim().to_owned()),
        }
    }

    pub fn flag(&self) -> Checked<bool> {
        let flag = self.value().as_bool();
        flag.ok_or_else(|| self.must_be("true or false, without quotes"))
    }

    pub fn integer(&self) -> Option<i128> {
        let integer = self.value().as_integer()?;
        i128::from_str_radix(integer.as_str(), integer.radix()).ok()
    }

    pub fn count(&self, allowed: RangeInclusive<usize>) -> Checked<usize> {
        let count = self.integer().and_then(|n| usize::try_from(n).ok());
        count.filter(|n| allowed.contains(n)).ok_or_else(|| {
            let (low, high) = allowed.into_inner();
            self.must_be(format!("a whole number from {low} to {high}"))
        })
    }

    /// Infinity is a number here, and NaN is not.
    pub fn number(&self) -> Checked<f64> {
        let float = self.value().as_float();
        let float = float.and_then(|float| float.as_str().parse::<f64>().ok());
        let number = float.or(self.integer().map(|n| n as f64));
        let number = number.filter(|number| !number.is_nan());
        number.ok_or_else(|| self.must_be("a number, without quotes"))
    }

    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Checked<T> {
        let given = self.value().as_str();
        let found = choices.iter().find(|(name, _)| given == Some(name));
        found.map(|&(_, choice)| choice).ok_or_else(|| {
            let names: Vec<String> = choices.iter().map(|c| format!("\"{}\"", c.0)).collect();
            self.must_be(format!("one of {}", names.join(", ")))
        })
    }

    pub fn duration(&self, allowed: RangeInclusive<Micros>) -> Checked<Micros> {
        let Some(micros) = self.value().as_str().and_then(crate::time::read_duration) else {
            let what = "a duration with its unit, such as \"90s\", \"30m\" or \"2d\"";
            return Err(self.must_be(what));
        };
        Some(micros).filter(|m| allowed.contains(m)).ok_or_else(|| {
            let [low, high] = [allowed.start(), allowed.end()].map(|&end| spell(end));
            self.must_be(format!("from {low} to {high}"))
        })
    }

    /// A number of bytes, or text such as `"512MB"`.
    pub fn size(&self, allowed: RangeInclusive<u64>) -> Checked<u64> {
        let spelled = |text: &str| {
            let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);
            let unit = unit.to_lowercase();
            let prefix = unit.trim_end_matches(['i', 'b']);
            let power = ["", "k", "m", "g", "t"].iter().position(|&p| p == prefix)?;
            Some((number.trim().parse::<f64>().ok()? * (1u64 << (10 * power)) as f64) as i128)
        };
        let bytes = self.integer().or_else(|| spelled(self.value().as_str()?));
        let bytes = bytes.and_then(|bytes| u64::try_from(bytes).ok());
        bytes.filter(|b| allowed.contains(b)).ok_or_else(|| {
            let (low, high) = allowed.into_inner();
            self.must_be(format!(
                "a size such as \"16MB\", from {low} to {high} bytes"
            ))
        })
    }

    pub fn zone(&self) -> Checked<TimeZone> {
        let name = self.text()?;
        parse_zone(&name).ok_or_else(|| {
            let known: Vec<String> = jiff::tz::db().available().map(|n| n.to_string()).collect();
            let closest = super::keys::closest(&name, known.iter().map(String::as_str));
            let example = closest.unwrap_or("Europe/Berlin");
            self.must_be(format!(
                "a time zone's name, such as \"{example}\", or \"UTC\""
            ))
        })
    }
}

/// A zone by its IANA name, its offset, or a POSIX rule.
pub fn parse_zone(name: &str) -> Option<TimeZone> {
    // As a POSIX rule, "UTC+2" would be two hours behind UTC, which nobody means.
    let signed = name.starts_with("UTC") || name.starts_with("GMT");
    if signed && name[3..].starts_with(['+', '-']) {
        return None;
    }
    let parser = jiff::fmt::temporal::DateTimeParser::new();
    let zone = parser.parse_time_zone(name).ok();
    zone.filter(|zone| !zone.is_unknown())
}

/// A duration as a config would spell it, in days where it is many whole ones.
pub fn spell(duration: Micros) -> String {
    match duration {
        _ if duration > 2 * DAY && duration % DAY == 0 => format!("{}d", duration / DAY),
        _ => crate::time::spell(duration),
    }
}
