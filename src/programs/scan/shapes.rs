//! The values in a payload, as a model would name them: by a tag's id or through a list of readings, and
//! never by a position that the next message may change.

use std::collections::HashMap;

use angd_core::decode::{self, Format, ParsedNumber, Record, Value};
use angd_core::time::Micros;
use jiff::tz::{TimeZone, offset};

use super::names;
use super::tuning::{
    CHANNELS, FORECAST_LEAD, LOCAL_FORECAST_LEAD, MAX_CLOCK_ERROR, MAX_TIME_OFFSET,
};

pub struct FoundValue<'r> {
    pub path: String,
    pub value: Value<'r>,
    /// The fields with its time, if that is sound, and with its quality.
    pub time: Option<String>,
    pub quality: Option<String>,
}

/// Influx or CSV only where the payload is no value as it stands, and is numbers in that format.
pub fn format_of(payload: &[u8]) -> Format {
    let numbers = |format| {
        let records = decode::parse(payload, format).ok()?;
        let fields = records[0].fields();
        let numbers = fields.iter().map(|(_, value)| value.number());
        let numbers = numbers.filter(|number| matches!(number, ParsedNumber::Value(_)));
        Some((numbers.count(), fields.len()))
    };
    let is_text = decode::parse(payload, Format::Auto).is_ok_and(|records| {
        let value = records[0].get("");
        value.is_some_and(|value| value.number() == ParsedNumber::Invalid)
    });
    // `1,234` may be one number.
    let is_row = |(n, all)| n > 2 && n + 1 >= all || (n, all) == (2, 2) && payload.contains(&b'.');
    if is_text && numbers(Format::Influx).is_some_and(|(numbers, _)| numbers > 0) {
        Format::Influx
    } else if is_text && numbers(Format::Csv).is_some_and(is_row) {
        Format::Csv
    } else {
        Format::Auto
    }
}

/// The first list that a path goes through by position: the path to it, with its dot, and the rest.
fn position(path: &str) -> Option<(&str, &str)> {
    let after_dots = path.match_indices('.').map(|(dot, _)| dot + 1);
    std::iter::once(0)
        .chain(after_dots)
        .map(|start| path.split_at(start))
        .take_while(|(list, _)| !list.contains('['))
        .find_map(|(list, tail)| {
            let (index, rest) = tail.split_once('.').unwrap_or((tail, ""));
            index.parse::<usize>().is_ok().then_some((list, rest))
        })
}

/// What a path shares with the other fields of its tag, and its own key.
fn in_tag(path: &str) -> Option<(&str, &str)> {
    path.rfind("].").map(|end| path.split_at(end + 2))
}

/// How long before `now` a value is, if it is a time; and whether that depends on a time zone.
fn age(value: &Value, now: Micros) -> Option<(Micros, bool)> {
    let [utc, other] =
        [TimeZone::UTC, TimeZone::fixed(offset(5))].map(|zone| value.time(&zone, now).ok());
    Some((now - utc?, utc != other)).filter(|(age, _)| age.abs() < MAX_TIME_OFFSET)
}

pub fn values<'r>(record: &'r Record, format: Format, now: Micros) -> Vec<FoundValue<'r>> {
    let fields = record.fields();
    // By the tag or the list that they are for; under "" for the whole record.
    let (mut times, mut qualities) = (HashMap::<&str, Option<String>>::new(), HashMap::new());
    for (path, value) in &fields {
        let key = path.rsplit('.').next().unwrap_or_default();
        let age = names::may_be_time(key).then(|| age(value, now)).flatten();
        let in_list = position(path).filter(|_| format != Format::Csv);
        match (in_tag(path), in_list, age) {
            (Some((tag, key)), ..) if names::is_quality(key) && value.is_good() => {
                _ = qualities.insert(tag, path.clone())
            }
            (Some((tag, _)), _, Some(_)) => _ = times.entry(tag).or_insert(Some(path.clone())),
            (None, Some((list, rest)), Some((age, is_local)))
                if !rest.is_empty() && position(rest).is_none() =>
            {
                let is_forecast = match is_local {
                    true => age < -LOCAL_FORECAST_LEAD,
                    false => age < -FORECAST_LEAD,
                };
                let time = times.entry(list).or_insert(Some(format!("{list}{rest}")));
                time.take_if(|_| is_forecast);
            }
            (None, None, Some((age, false))) if age.abs() < MAX_CLOCK_ERROR => {
                _ = times.entry("").or_insert(Some(path.clone()))
            }
            _ => {}
        }
    }
    let found = |(path, value): &(String, Value<'r>)| {
        let time = |owner: &str| times.get(owner).cloned().flatten();
        let in_list = position(path).filter(|_| format != Format::Csv);
        let (path, time, quality) = match (in_tag(path), in_list) {
            (Some((tag, key)), _) => (
                names::is_value(key).then(|| path.clone())?,
                time(tag).or(time("")),
                qualities.get(tag).cloned(),
            ),
            (_, Some((list, rest))) if !rest.is_empty() && times.contains_key(list) => {
                (format!("{list}{rest}"), Some(time(list)?), None)
            }
            (_, Some(("", rest))) if !rest.is_empty() && position(rest).is_none() => {
                (rest.to_owned(), None, None)
            }
            (_, Some((list, _))) if record.get(&format!("{list}{CHANNELS}")).is_some() => {
                return None;
            }
            _ => (path.clone(), time(""), None),
        };
        Some(FoundValue {
            path,
            value: value.clone(),
            time,
            quality,
        })
    };
    fields.iter().filter_map(found).collect()
}
