//! What the page and `angd status` are told.

use crate::engine::rig::*;
use crate::engine::{Choice, Lacking};
use crate::model::{ChartSpan, ChartWindow, Detail, Guess};

fn detail(rig: &Rig) -> Detail {
    rig.engine.detail("m", "", rig.now).unwrap()
}

fn lacking(rig: &Rig) -> Vec<[String; 2]> {
    let lists = |Lacking { fields, has, .. }| [fields.join(" "), has.join(" ")];
    let model = rig.engine.models(rig.now).remove(0);
    model.lacking.into_iter().map(lists).collect()
}

#[test]
fn a_key_is_searched_as_its_device_spells_it() {
    let mut rig = Rig::new("topic = 't'\ninstance = 'id'\ntarget = 'v'\nhorizon = 1");
    for id in ["A/C unit", "50% humidity", "2f"] {
        rig.send("t", json!({"id": id, "v": 1}));
    }
    for (search, key) in [("a/c", "A%2fC unit"), ("%", "50%25 humidity"), ("2f", "2f")] {
        let choice = Choice {
            search: search.into(),
            ..Choice::default()
        };
        let (count, found) = rig.engine.instances("m", &choice, 0..9, rig.now);
        assert_eq!((count, found[0].key.as_str()), (1, key));
        assert_eq!(rig.engine.found("m", search, rig.now).instance_count, 1);
    }
    assert_eq!(rig.engine.key_spelt("m", "A/C unit"), Some("A%2fC unit"));
}

#[test]
fn a_field_that_never_comes_is_lacking_whatever_it_is_for() {
    let message = json!({"site": "a", "id": 1, "v": 1, "x": 2});
    for (settings, field) in [
        ("target = 'w'\nhorizon = 1", Some("w")),
        ("target = 'v'\ninputs = ['y']", Some("y")),
        ("target = 'v'\nhorizon = 1\ninputs = ['y']", Some("y")),
        ("target = 'v'\nhorizon = 1\ntime = 'ts'", Some("ts")),
        ("target = 'v'\nhorizon = 1\nlearn_while = 'on'", Some("on")),
        ("target = 'v'\nhorizon = 1\nwatch = ['v', 'y']", Some("y")),
        (
            "target = 'v'\nhorizon = 1\ninstance = ['site', 'di']",
            Some("di"),
        ),
        ("target = 'v'\nhorizon = 1\ninstance = ['site', 'id']", None),
        ("watch = ['v', 'y']", Some("y")),
    ] {
        let mut rig = Rig::new(&format!("topic = 't/+'\n{settings}"));
        assert!(lacking(&rig).is_empty());
        rig.send("t/bridge", json!({"state": "online"}));
        rig.send("t/1", &message);
        let expected = field.map(|field| [field, "id site state v x"]);
        assert_eq!(lacking(&rig), expected.as_slice(), "{settings}");
    }
}

#[test]
fn a_rare_field_that_has_come_is_not_lacking_after_a_restart() {
    let mut rig = Rig::new("topic = 't/+'\nwatch = ['v', 'rare']");
    rig.report("t/1", json!({"v": 1}), MINUTE);
    assert_eq!(lacking(&rig).len(), 1);
    rig.report("t/1", json!({"v": 1, "rare": 2}), MINUTE);
    rig.reload();
    rig.report("t/1", json!({"v": 1}), MINUTE);
    assert!(lacking(&rig).is_empty());
}

#[test]
fn a_series_about_the_future_lacks_only_the_field_that_is_misspelt() {
    for (field, time, wrong) in [
        ("c", "t", None),
        ("k", "t", Some("k")),
        ("c", "at", Some("at")),
    ] {
        let input = format!("{{ topic = 'w', field = '{field}', time = '{time}', ahead = true }}");
        let mut rig = Rig::new(&format!("topic = 't'\nhorizon = '2h'\ninputs = [{input}]"));
        rig.send("t", 1);
        let hours = [1, 2].map(|hours| json!({"t": timestamp(rig.now + hours * HOUR), "c": 3}));
        rig.send("w", json!(hours));
        let fields = Vec::from_iter(lacking(&rig).into_iter().map(|[fields, _]| fields));
        assert_eq!(fields, wrong.as_slice());
    }
}

#[test]
fn a_spike_that_ends_a_step_is_listed_once_and_no_reading_of_the_next() {
    // The spike comes on the step's edge, and one, ten and nineteen seconds before it.
    for early in [0, 1, 10, 19] {
        let mut rig =
            Rig::new("topic = 't'\ntarget = 'v'\ntime = 't'\nhorizon = '5m'\nstep = '1m'");
        let mut random = Random::new(1);
        rig.wait(MINUTE - rig.now % MINUTE + (20 - early) * SECOND);
        let mut spike = None;
        for count in 1..=2010 {
            // Within a wide swing, the spike is believed.
            let swing = 3.0 * (std::f64::consts::PI * f64::from(count) / 500.0).sin();
            let mut value = 20.0 + swing + 0.1 * random.normal();
            if count == 2001 {
                (value, spike) = (24.4, Some(timestamp(rig.now)));
            }
            rig.report(
                "t",
                json!({"t": timestamp(rig.now), "v": value}),
                20 * SECOND,
            );
        }
        let listed = detail(&rig).unusual.into_iter();
        let near = listed.filter(|reading| Some(reading.time) >= spike);
        let near = Vec::from_iter(near.map(|reading| (Some(reading.time), reading.value)));
        assert_eq!(near, [(spike, 24.4)], "{early}");
        assert!(!detail(&rig).unusual[0].withheld);
    }
}

#[test]
fn a_watch_charts_weeks_of_each_source() {
    let mut rig = Rig::new("topic = 't'\nwatch = ['a', { field = 'b', above = 99 }]");
    let start = rig.now;
    for minute in 0..10 * 1440 {
        let fault = if minute / 120 == 12 { 10.0 } else { 0.0 };
        let a = -19.0 + (minute as f64).sin() + fault;
        rig.report("t", json!({"a": a, "b": 50 + minute % 3}), MINUTE);
    }
    rig.reload();
    let charts = |window| rig.engine.watch_charts("m", "", window);
    let [a, b] = &charts(ChartWindow::Span(ChartSpan::Month))[..] else {
        panic!("there are two sources");
    };
    assert!(a.values[0].0 < timestamp(start + HOUR) && a.values.len() <= 602);
    assert!(b.above == Some(99.0) && b.values.iter().all(|(_, b)| (50.0..=52.0).contains(b)));
    let [low, _, high] = b.expected[0].1;
    assert_eq!([low, high], [50.0, 52.0]);
    let [from, to] = [23, 27].map(|hours| timestamp(start + hours * HOUR));
    let fault = charts(ChartWindow::Between(from, to)).remove(0);
    assert!(fault.values.len() == 4 && fault.values.iter().any(|(_, a)| *a > -10.0));
    assert!(a.hourly && !charts(ChartWindow::Latest)[0].hourly);
}

#[test]
fn the_reading_that_made_a_step_unusual_is_listed_even_if_it_was_learned() {
    let mut rig = Rig::new("topic = 't'\nhorizon = '5m'\nstep = '1m'");
    let mut random = Random::new(1);
    let mut calm = |rig: &mut Rig, count: i32| {
        let values = (0..count).map(|_| 20.0 + 0.1 * random.normal());
        rig.series(values, 20 * SECOND)
    };
    calm(&mut rig, 2000);
    let time = timestamp(rig.now);
    rig.series([21.5], 20 * SECOND);
    calm(&mut rig, 4);
    let listed = detail(&rig).unusual;
    let own = listed.iter().find(|reading| reading.time == time).unwrap();
    assert_eq!((own.value, own.withheld), (21.5, false));
    assert_eq!(detail(&rig).chart.mean_seconds, Some(60.0));
}

#[test]
fn a_long_chart_reaches_past_the_rows_of_the_history_to_its_hours() {
    let mut rig = Rig::new("topic = 't'\nhorizon = 1");
    rig.series((0..9 * 1440).map(|minute| daily(minute * MINUTE)), MINUTE);
    for (span, width, length) in [
        (ChartSpan::Day, 5 * MINUTE, DAY),
        (ChartSpan::Week, HOUR, 7 * DAY),
        (ChartSpan::Month, 2 * HOUR, 9 * DAY),
    ] {
        let chart = rig.engine.look_back("m", "", span).unwrap();
        assert_eq!(chart.mean_seconds, Some((width / SECOND) as f64));
        let points = (length / width) as usize;
        assert!(chart.past.len().abs_diff(points) <= 1, "{span:?}");
        for point in &chart.past[1..] {
            let middle = point.time.as_microsecond() - width / 2;
            let error = point.observed.unwrap() - daily(middle);
            assert!(error.abs() < 0.1, "{point:?}");
        }
        for point in &chart.past[1..] {
            let error = point.predicted.unwrap() - point.observed.unwrap();
            // An older point of a day has its hour's mean, and an hour moves by up to 0.8.
            assert!(error.abs() < 0.5, "{point:?}");
        }
    }
}

#[test]
fn a_text_model_beats_its_baseline_only_if_words_come_together() {
    const WORDS: [&str; 12] = [
        "pump", "motor", "started", "inlet", "valve", "opened", "door", "sensor", "tripped", "fan",
        "belt", "worn",
    ];
    let score = |together: bool| {
        let mut rig = Rig::new("topic = 't'\ntext = ''\nthemes = 4");
        let mut random = Random::new(1);
        let mut draw = || (random.uniform() * WORDS.len() as f64) as usize;
        for _ in 0..5000 {
            let first = draw() / 3 * 3;
            let line = [0, 1, 2].map(|place| WORDS[if together { first + place } else { draw() }]);
            rig.send("t", line.join(" "));
        }
        rig.status().score.unwrap()
    };
    let (themed, soup) = (score(true), score(false));
    assert_eq!(themed.guess, Guess::CommonestWord);
    assert!(themed.error < 0.5 * themed.baseline, "{themed:?}");
    assert!(soup.error > 0.9 * soup.baseline, "{soup:?}");
}

#[test]
fn a_text_model_is_stale_after_a_silence_until_its_next_line() {
    for (setting, lasts) in [("stale = '10m'", 10 * MINUTE), ("", DAY)] {
        let mut rig = Rig::new(&format!("topic = 't'\ntext = ''\n{setting}"));
        rig.report("t", "pump started", lasts);
        assert_eq!(rig.status().state, InstanceState::WarmingUp);
        rig.wait(SECOND);
        assert_eq!(rig.status().state, InstanceState::Stale);
        rig.send("t", "pump stopped");
        assert_eq!(rig.status().state, InstanceState::WarmingUp);
    }
}
