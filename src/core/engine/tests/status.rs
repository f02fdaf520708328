//! What the page and `angd status` are told.

use crate::engine::rig::*;
use crate::engine::{Choice, Lacking};
use crate::model::{ChartSpan, Detail, Guess};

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
fn a_field_is_lacking_only_while_that_does_harm() {
    let message = json!({"site": "a", "id": 1, "v": 1, "x": 2});
    for (settings, field) in [
        ("target = 'w'\nhorizon = 1", Some("w")),
        ("target = 'v'\ninputs = ['y']", Some("y")),
        (
            "target = 'v'\nhorizon = 1\ninstance = ['site', 'di']",
            Some("di"),
        ),
        ("target = 'v'\nhorizon = 1\ninstance = ['site', 'id']", None),
        ("watch = ['v', 'rare']", None),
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
