use angd_math::random::Random;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::*;
use crate::fault::Reason;
use crate::time::{HOUR, Micros, SECOND};

/// 2026-03-01T10:15:00Z.
const NOW: Micros = 1_772_360_100 * SECOND;

fn number(payload: impl AsRef<[u8]>, format: Format, path: &str) -> Option<ParsedNumber> {
    let records = parse(payload.as_ref(), format).ok()?;
    Some(records[0].get(path)?.number())
}

fn texts(values: Vec<Value>) -> Vec<String> {
    let text = |value: &Value| value.text().unwrap_or("null").to_owned();
    values.iter().map(text).collect()
}

fn time(text: &str, zone: &TimeZone, near: Micros) -> Option<Micros> {
    Value::plain(text.as_bytes()).time(zone, near).ok()
}

/// Central Europe, and the first of its two moments at 02:30 on the day that summer time ends.
fn repeated_hour() -> (TimeZone, Micros) {
    let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
    let first: Timestamp = "2026-10-25T00:30:00Z".parse().unwrap();
    (zone, first.as_microsecond())
}

#[test]
fn plain_numbers_are_read_in_their_usual_spellings() {
    for (value, spellings) in [
        (
            21.5,
            "21.5|21.5\r\n|  21.5\0|+21.5|\"21.5\"|21,5|2.15E1|2,15e+1",
        ),
        (
            21.5,
            "21.5 °C|21.5°C|21,5 %|21.5V|21.5 µg/m³|21.5 m3|\u{feff}21.5",
        ),
        (1234.5, "1,234.5|1.234,5|1 234,5|1'234.5|1234,500|$1,234.50"),
        (-0.125, "-.125|−0.125|-0,125|-0.125 kWh"),
    ] {
        for text in spellings.split('|') {
            let found = number(text, Format::Auto, "");
            assert_eq!(found, Some(ParsedNumber::Value(value)), "{text:?}");
        }
    }
    let latin = number(b"21.5 \xb0C", Format::Auto, "");
    assert_eq!(latin, Some(ParsedNumber::Value(21.5)));
}

#[test]
fn words_and_noise_are_never_numbers() {
    for (meaning, spellings) in [
        (ParsedNumber::Switch(true), "ON|true|Open|yes"),
        (ParsedNumber::Switch(false), "off|False|closed"),
        (
            ParsedNumber::Missing,
            "|nan|-NaN|inf| ovf|None|null|unavailable|#DIV/0!",
        ),
        (
            ParsedNumber::Invalid,
            "1,234|1,234,567|1.234.567|3N7.4120|3N7|37.4N|1.2.3|1e999",
        ),
        (
            ParsedNumber::Invalid,
            "0x1F|10:15|2026-03-01|1 2|17,21.5|21,|5k|1e|7\x01|heat|--1|e5",
        ),
    ] {
        for text in spellings.split('|') {
            assert_eq!(number(text, Format::Auto, ""), Some(meaning), "{text:?}");
        }
    }
}

#[test]
fn paths_reach_nested_fields_and_a_flaw_spoils_only_its_own() {
    let payload = r#"{"E":{"P":[230,41],"PM2.5":7.1},"E.x":1,"t":nan,"gone":,'s:0':{a:"8.9"},
        "Temp\u00e9rature \ud83c\udf21":2,"twice":1,"twice":3,}"#;
    for (path, value) in [
        ("E.P.1", Some(ParsedNumber::Value(41.0))),
        ("E.PM2.5", Some(ParsedNumber::Value(7.1))),
        ("E.x", Some(ParsedNumber::Value(1.0))),
        ("s:0.a", Some(ParsedNumber::Value(8.9))),
        ("Température 🌡", Some(ParsedNumber::Value(2.0))),
        ("twice", Some(ParsedNumber::Value(3.0))),
        ("t", Some(ParsedNumber::Missing)),
        ("gone", Some(ParsedNumber::Missing)),
        ("E", Some(ParsedNumber::Invalid)),
        ("E.P.2", None),
        ("E.PM2", None),
        ("", None),
    ] {
        assert_eq!(number(payload, Format::Auto, path), value, "{path}");
    }
}

#[test]
fn json_that_is_cut_off_anywhere_is_malformed() {
    let payload = br#"{"a":{"b":[1.5,"x\"y"]},"t":21.35}"#;
    for end in 1..payload.len() {
        let fault = parse(&payload[..end], Format::Auto).unwrap_err();
        assert_eq!(fault.reason, Reason::Malformed);
    }
    assert!(parse(br#"{"t":21,5,"h":40}"#, Format::Auto).is_err());
}

#[test]
fn a_log_line_in_brackets_is_plain_text() {
    let line = "[12:00:01][D][sensor]: ready";
    let records = parse(line.as_bytes(), Format::Auto).unwrap();
    assert_eq!(records[0].get("").unwrap().text(), Some(line));
}

#[test]
fn a_series_about_the_future_is_the_same_in_every_shape() {
    for (payload, field, time) in [
        (
            r#"{"h":{"t":[1772360100,1772363700],"v":[null,2]}}"#,
            "h.v",
            Some("h.t"),
        ),
        (
            r#"{"l":[{"dt":1772360100},{"dt":1772363700,"rain":{"3h":2}}]}"#,
            "l.rain.3h",
            Some("l.dt"),
        ),
        (
            r#"{"p":[[1772360100,null],[1772363700,2]]}"#,
            "p.1",
            Some("p.0"),
        ),
        (
            r#"{"p":[[1772360100,1772363700],[null,2]]}"#,
            "p.1",
            Some("p.0"),
        ),
        (r#"[[1772360100,null],[1772363700,2]]"#, "1", Some("0")),
        (
            r#"{"m":{"2026-03-01T10:15:00Z":null,"1772363700":2}}"#,
            "m",
            None,
        ),
        (
            r#"{"1772360100":{"w":null},"1772363700":{"w":2}}"#,
            "w",
            None,
        ),
        (
            r#"{"utc_offset_seconds":7200,"t":["2026-03-01T12:15","2026-03-01T13:15"],"v":[null,2]}"#,
            "v",
            Some("t"),
        ),
    ] {
        let records = parse(payload.as_bytes(), Format::Auto).unwrap();
        let points = |field| records[0].points(field, time, &TimeZone::UTC, NOW);
        let (times, values): (Vec<_>, Vec<_>) = points(field).into_iter().unzip();
        assert_eq!(times, [Some(NOW), Some(NOW + HOUR)], "{payload}");
        assert_eq!(texts(values), ["null", "2"], "{payload}");
        assert!(points("snow").is_empty());
    }
}

#[test]
fn an_element_is_found_by_its_id_whatever_that_holds() {
    let payload =
        r#"{"l":[{"id":"a.b","v":1},{"id":"a","v":2},{"id":"x[0].y=1","v":3},{"id":7,"v":4}]}"#;
    let records = parse(payload.as_bytes(), Format::Auto).unwrap();
    let mut values = records[0].fields();
    values.retain(|(path, _)| path.ends_with(".v"));
    let paths: Vec<_> = values.iter().map(|(path, _)| path.as_str()).collect();
    let expected = ["l[id=a.b].v", "l[id=a].v", "l[id=x[0].y=1].v", "l[id=7].v"];
    assert_eq!(paths, expected);
    for (path, value) in values {
        assert_eq!(records[0].get(&path), Some(value));
    }
    assert_eq!(records[0].get("l[id=b].v"), None);
}

#[test]
fn senml_values_in_different_units_are_different_values() {
    let pack = br#"[{"bt":1772360100,"bu":"%RH"},{"bn":"dev","v":20},{"u":"lon","v":24.3},{"n":":t","u":"Cel","v":5}]"#;
    for (path, value) in [
        ("dev.%RH", Some(20.0)),
        ("lon", Some(24.3)),
        ("dev", None),
        (":t", Some(5.0)),
        (":t.Cel", Some(5.0)),
    ] {
        let found = number(pack, Format::Auto, path);
        assert_eq!(found, value.map(ParsedNumber::Value), "{path}");
    }
}

#[test]
fn influx_quotes_count_only_in_values_and_a_bad_line_spoils_no_other() {
    let payload = b"d,size=3.5\" n=1i 1\nd note=\"a\nb \\\" c\",n=2i 2\nnonsense\n# a comment\nd n=3u 3\nd note=\"open";
    let records = parse(payload, Format::Influx).unwrap();
    let column = |path| texts(records.iter().filter_map(|r| r.get(path)).collect());
    assert_eq!(column("n"), ["1", "2", "3"]);
    assert_eq!([column("size"), column("note")], [["3.5\""], ["a\nb \" c"]]);
    assert_eq!(
        records[0].flaw.as_ref().unwrap().detail,
        "\"nonsense\" is not Influx line protocol (2 such lines)"
    );
}

#[test]
fn a_smart_meter_says_which_of_two_equal_hours_it_means() {
    let (zone, first) = repeated_hour();
    assert_eq!(time("261025023000S", &zone, first + HOUR), Some(first));
    assert_eq!(time("261025023000W", &zone, first), Some(first + HOUR));
    assert_eq!(time("260301111500", &zone, NOW), Some(NOW));
}

#[test]
fn senml_gives_a_record_for_each_time() {
    let payload = br#"[{"bn":"dev:","bt":1772360100,"bv":20,"n":"temp","v":3.5},
        {"n":"open","vb":true},{"n":"temp","t":-60,"v":1}]"#;
    let records = parse(payload, Format::Auto).unwrap();
    let times: Vec<_> = records.iter().map(|r| r.own_time(0)).collect();
    assert_eq!(times, [Some(NOW - 60 * SECOND), Some(NOW)]);
    let get = |index: usize, path| records[index].get(path).unwrap().number();
    assert_eq!(get(0, "temp"), ParsedNumber::Value(21.0));
    assert_eq!(get(1, "dev:temp"), ParsedNumber::Value(23.5));
    assert_eq!(get(1, "open"), ParsedNumber::Switch(true));
    let relative = parse(br#"[{"n":"a","t":-5,"v":1}]"#, Format::Auto).unwrap();
    assert_eq!(relative[0].own_time(NOW), Some(NOW - 5 * SECOND));
}

#[test]
fn influx_lines_share_a_record_only_within_one_time_and_device() {
    let payload =
        b"air,site=b temp=3 1772360101000\nair,site=a\\ 1 temp=1,note=\"x, y\" 1772360100\n\
        wind,site=a\\ 1 speed=61i,up=t 1772360100000000000\nbroken\nair,site=b temp=2 1772360100";
    let records = parse(payload, Format::Influx).unwrap();
    let column = |path| texts(records.iter().filter_map(|r| r.get(path)).collect());
    assert_eq!(column("temp"), ["1", "2", "3"]);
    assert_eq!(column("site"), ["a 1", "b", "b"]);
    assert_eq!(column("note"), ["x, y"]);
    assert_eq!(records[0].get("wind.speed").unwrap().text(), Some("61"));
    assert_eq!(column("up"), ["true"]);
    assert_eq!(records[2].own_time(0), Some(NOW + SECOND));
}

#[test]
fn csv_fields_are_positions() {
    for payload in [
        "17,21.375,4",
        "\"a,b;\", 21.375",
        "17;21,375",
        "\t21.375\n1\t2",
    ] {
        let found = number(payload, Format::Csv, "1");
        assert_eq!(found, Some(ParsedNumber::Value(21.375)), "{payload:?}");
    }
}

#[test]
fn payloads_past_the_limits_are_refused() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert!(parse(nested(MAX_DEPTH).as_bytes(), Format::Auto).is_ok());
    for (payload, format) in [
        (nested(MAX_DEPTH + 1), Format::Auto),
        ("{}".repeat(MAX_VALUES + 1), Format::Auto),
        ("1,".repeat(MAX_VALUES), Format::Csv),
        ("a b=1\n".repeat(MAX_VALUES), Format::Influx),
        ("\x12\0".repeat(MAX_VALUES + 1), Format::Sparkplug),
    ] {
        let fault = parse(payload.as_bytes(), format).unwrap_err();
        assert_eq!(fault.reason, Reason::TooLarge);
    }
}

#[test]
fn every_field_of_valid_json_is_listed_and_found_as_serde_reads_it() {
    use serde_json::Value as Json;
    fn make(random: &mut Random, path: &str, leaves: &mut Vec<(String, String)>) -> Json {
        let text = ["é\"\\\n🌡x", "a\u{1}/b", "-1.5e-7"][random.below(3)];
        let kind = random.below(if path.len() < 12 { 3 } else { 1 });
        let count = random.below(4);
        let mut child = |key: &str| make(random, &format!("{path}.{key}"), leaves);
        match kind {
            1 => (0..count).map(|index| child(&index.to_string())).collect(),
            2 => Json::from_iter(["k", "k\t", "ü"][..count].iter().map(|&k| (k, child(k)))),
            _ => {
                leaves.push((path.to_owned(), text.to_owned()));
                text.into()
            }
        }
    }
    let mut random = Random::new(2);
    for _ in 0..300 {
        let mut leaves = Vec::new();
        let json = Json::from_iter([("r", make(&mut random, "r", &mut leaves))]);
        let json = format!("{json:#}");
        let records = parse(json.as_bytes(), Format::Auto).unwrap();
        let fields = records[0].fields();
        assert_eq!(fields.len(), leaves.len());
        for ((path, value), leaf) in fields.iter().zip(&leaves) {
            assert_eq!((path, value.text().unwrap()), (&leaf.0, leaf.1.as_str()));
            assert_eq!(records[0].get(path).as_ref(), Some(value));
        }
    }
}

#[test]
fn timestamps_are_read_in_their_usual_spellings() {
    let spellings = "1772360100|1772360100.0|1772360100000|1772360100000000|1772360100000000000|\
        1.7723601e9|2026-03-01T10:15:00Z|2026-03-01t11:15:00+01:00|2026-03-01 10:15|\
        2026-03-01T04:45:00.000-0530|2026-03-01 10:15:00 +0000 UTC|2026/3/1 10:15:00|\
        2026-03-01T11:15:00+01:00[Europe/Paris]|20260301T101500Z|20260301101500|\
        Sun, 01 Mar 2026 10:15:00 GMT|Sun Mar 01 2026 11:15:00 GMT+0100 (CET)|\
        March 1, 2026 10:15 AM|1-Mar-26 10:15|01.03.2026, 10.15.00|01/03/2026 10:15|\
        3/1/26 10:15:00 am|2026年3月1日 10:15|2026. 3. 1. 오전 10:15|2026-03-01-10.15.00.000000|\
        2026-03-01-10-15-00|2026-3-1-10-15-0|2026-03-01-10-15|2026_03_01_10_15_00|2026-03-01_10-15-00|\
        2026.03.01.10.15.0|01-03-2026 10-15-00|20260301_101500|2026-03-01T10-15-00-000Z|\
        2026-03-01T05-15-00-0500|2026-03-01T05:15-05|2026-03-01T0515-05|2026-03-01T05-05:15|\
        26.03.01 10:15|01.03.26 10:15";
    for text in spellings.split('|') {
        assert_eq!(time(text, &TimeZone::UTC, NOW), Some(NOW), "{text}");
    }
    let exact = time("1772360100.25", &TimeZone::UTC, NOW);
    assert_eq!(exact, Some(NOW + SECOND / 4));
    for text in [
        "",
        "soon",
        "nan",
        "1e300",
        "10:15:00",
        "2026-02-30",
        "2026-03-01 25:00",
        "2026-10-22T02:30:00.25+000015",
    ] {
        assert_eq!(time(text, &TimeZone::UTC, NOW), None, "{text}");
    }
}

#[test]
fn the_hour_that_summer_time_repeats_is_the_nearer_one() {
    let (zone, first) = repeated_hour();
    for moment in [first, first + HOUR] {
        let found = time("2026-10-25 02:30:00", &zone, moment + SECOND);
        assert_eq!(found, Some(moment));
    }
}
