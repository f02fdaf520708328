//! What was predicted in the last weeks, and what a curve's score and headline are of.

use std::collections::HashMap;

use crate::engine::rig::*;
use crate::model::{ChartSpan, Guess};
use crate::stored;

const CURVE: &str = "topic = 't'\nhorizon = '48h'\nstep = '1h'\ncurve = true\nunit = 'kW'";

fn run(rig: &mut Rig, hours: i64) {
    for _ in 0..hours {
        rig.report("t", office(rig.now), HOUR);
    }
}

fn exported(rig: &Rig) -> Vec<Vec<String>> {
    rig.engine.export_predictions("m", "").unwrap()
}

fn moment(text: &str) -> Micros {
    text.parse::<jiff::Timestamp>().unwrap().as_microsecond()
}

#[track_caller]
fn assert_near(text: &str, expected: f64) {
    let error = text.parse::<f64>().unwrap() - expected;
    assert!(error.abs() < 1e-3, "{text} is not {expected}");
}

fn section(rig: &mut Rig, name: &str) -> Vec<u8> {
    let ids = rig.engine.changed();
    let id = ids.iter().find(|id| id.key.is_some()).unwrap();
    let body = rig.engine.checkpoint(id).unwrap().body;
    let sections: Vec<(String, u32, Vec<u8>)> = stored::decode(&body).unwrap();
    sections.into_iter().find(|one| one.0 == name).unwrap().2
}

#[test]
fn a_curve_keeps_eight_weeks_of_what_it_said_a_day_before_and_at_the_horizon() {
    let mut rig = Rig::new(CURVE);
    run(&mut rig, 80 * 24);
    assert!(section(&mut rig, "past predictions").len() < 20_000);
    run(&mut rig, 1);
    rig.reload();
    let mut said = HashMap::new();
    for made in rig.predictions() {
        for lead in [24, 48] {
            let point = numeric(&made).curve[lead - 1];
            said.insert((point.time, lead.to_string()), point);
        }
    }
    let rows = exported(&rig);
    assert_eq!(
        rows[0].join(","),
        "time,hours_ahead,actual,predicted,lower,upper"
    );
    for row in &rows[1..] {
        let time = moment(&row[0]);
        let point = said.remove(&(time, row[1].clone())).unwrap();
        assert_near(&row[3], point.value);
        assert_near(&row[5], point.bounds.unwrap()[1]);
        match time < rig.now {
            true => assert_near(&row[2], office(time)),
            false => assert!(time == rig.now || row[2].is_empty()),
        }
    }
    assert!(said.keys().all(|(time, _)| *time < rig.now - 56 * DAY));

    for span in [ChartSpan::Week, ChartSpan::Month] {
        for point in rig.engine.look_back("m", "", span).unwrap().past {
            assert_eq!(point.ahead_seconds, Some(48.0 * 3600.0));
            assert!(
                point
                    .predicted
                    .and(point.lower)
                    .and(point.day_before)
                    .is_some()
            );
        }
    }
    let latest = rig.engine.detail("m", "", rig.now).unwrap().chart.past;
    assert!(latest.len() == 240 && latest.iter().all(|point| point.predicted.is_some()));
}

#[test]
fn an_hour_changes_only_the_end_of_the_stored_log_except_once_a_week() {
    let mut rig = Rig::new("topic = 't'\nhorizon = '1h'\nstep = '1h'");
    run(&mut rig, 70 * 24);
    let (mut before, mut rewritten) = (section(&mut rig, "past predictions"), 0);
    for _ in 0..14 * 24 {
        run(&mut rig, 1);
        let after = section(&mut rig, "past predictions");
        let changed = before.iter().zip(&after).filter(|(a, b)| a != b).count();
        rewritten += usize::from(changed > 80);
        before = after;
    }
    assert_eq!(rewritten, 2);
}

#[test]
fn a_clock_that_is_set_back_and_an_edit_of_the_horizon_erase_nothing() {
    let mut rig = Rig::new("topic = 't'\nhorizon = '6h'\nstep = '1h'");
    run(&mut rig, 100);
    let before = exported(&rig);
    rig.jump(-300 * DAY);
    run(&mut rig, 5);
    rig.jump(300 * DAY);
    rig.edit("topic = 't'\nhorizon = '2h'\nstep = '1h'");
    rig.retrain();
    run(&mut rig, 10);
    let after = exported(&rig);
    assert!(before[..90].iter().all(|row| after.contains(row)));
    assert_eq!(after[after.len() - 1][1], "2");
}

#[test]
fn an_estimate_keeps_hourly_means_in_full_detail_and_a_classifier_its_last_class() {
    let mut number = Rig::new("topic = 't'\ntarget = 'y'\ninputs = ['x']");
    let mut class = Rig::new("topic = 't'\ntarget = 'c'\ninputs = ['x']\nclasses = ['lo', 'hi']");
    let mut random = Random::new(1);
    for _ in 0..=600 {
        let x = random.normal();
        let reading =
            json!({ "x": x, "y": 123_456_720.0 + x, "c": if x > 0.0 { "hi" } else { "lo" } });
        number.report("t", &reading, MINUTE);
        class.report("t", &reading, MINUTE);
    }
    let (rows, made) = (exported(&number), number.predictions());
    assert_eq!(rows[0].join(","), "time,actual,predicted,lower,upper");
    let hour = &made[made.len() - 60..];
    let mean = |pick: fn(&Prediction) -> f64| hour.iter().map(pick).sum::<f64>() / 60.0;
    assert_near(&rows[10][1], mean(|made| numeric(made).actual.unwrap()));
    let predicted = rows[10][2].parse::<f64>().unwrap();
    assert!((predicted - mean(value)).abs() < 0.01);

    let Answer::Class(last) = class.predictions().pop().unwrap().answer else {
        panic!("not a class");
    };
    assert_eq!(
        exported(&class)[10][1..],
        [last.observed.unwrap(), last.value]
    );
}

#[test]
fn a_curve_is_judged_as_a_whole_against_last_week_and_headed_by_tomorrow() {
    let mut rig = Rig::new(CURVE);
    run(&mut rig, 43 * 24 + 10);
    let (status, latest) = (rig.status(), rig.predictions().pop().unwrap());
    let (score, outlook) = (status.score.unwrap(), status.outlook.unwrap());
    assert!(
        score.whole_curve && score.guess == Guess::LastWeek,
        "{score:?}"
    );
    let tomorrow = numeric(&latest).totals.tomorrow.unwrap().value;
    assert_eq!((&*outlook.period, outlook.total), ("tomorrow", tomorrow));

    // A random walk's error grows with the root of the lead, so that of a curve is about 0.7 of its last step's.
    let [whole, last] = ["curve = true", ""].map(|curve| {
        let mut rig = Rig::new(&format!(
            "topic = 't'\nhorizon = '12h'\nstep = '1h'\n{curve}"
        ));
        rig.series(wander(&mut Random::new(1), 1500, 500.0), HOUR);
        rig.status()
    });
    let ratio = whole.score.unwrap().baseline / last.score.unwrap().baseline;
    assert!((0.6..0.85).contains(&ratio), "{ratio}");
    assert!(whole.outlook.unwrap().period == "next 12h" && last.outlook.is_none());
}
