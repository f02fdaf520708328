//! Forecasts that build on another one, and are scored against it.

use std::ops::Range;

use crate::config::Settings;
use crate::engine::rig::*;
use crate::model::{ChartSpan, Guess};

const CURVE: &str = "topic = 't'\nhorizon = '24h'\nstep = '1h'\ncurve = true";
const OTHER: &str = "other_forecast = { topic = 'service', field = 'v', time = 't' }";

fn noise(seed: u64, time: Micros) -> f64 {
    Random::new(time as u64 ^ seed).normal()
}

/// Panels under clouds that change from day to day.
fn sun(seed: u64, time: Micros) -> f64 {
    let clear = (TAU * ((time % DAY) as f64 / DAY as f64 - 0.25)).sin();
    4.0 * clear.max(0.0) * (1.0 - 0.85 * Random::new((time / DAY) as u64 ^ seed << 20).uniform())
}

/// Runs by the hour up to a day. Every six hours the service sends the `hours` from then on.
fn run(rig: &mut Rig, seed: u64, day: i64, hours: Range<i64>, service: impl Fn(Micros) -> f64) {
    while rig.now < START + day * DAY {
        if rig.now % (6 * HOUR) == 0 && !hours.is_empty() {
            let times = hours.clone().map(|hour| rig.now + hour * HOUR);
            let (t, v): (Vec<_>, Vec<_>) = times.map(|time| (time / SECOND, service(time))).unzip();
            rig.send("service", json!({ "t": t, "v": v }));
        }
        rig.report("t", sun(seed, rig.now), HOUR);
    }
}

fn with_other(seed: u64, days: i64, service: impl Fn(Micros) -> f64) -> Rig {
    let mut rig = Rig::new(&format!("{CURVE}\n{OTHER}"));
    run(&mut rig, seed, days, 0..36, service);
    rig
}

fn alone(seed: u64, days: i64) -> Rig {
    let mut rig = Rig::new(CURVE);
    run(&mut rig, seed, days, 0..0, |_| 0.0);
    rig
}

/// Each point of the curves that were made on these days: its time, its value and its bounds.
fn points(rig: &Rig, days: Range<i64>) -> Vec<crate::model::CurvePoint> {
    let made = rig.predictions().into_iter();
    made.filter(|made| days.contains(&((made.issued - START) / DAY)))
        .flat_map(|made| numeric(&made).curve.clone())
        .collect()
}

fn error(rig: &Rig, seed: u64, days: Range<i64>) -> f64 {
    let points = points(rig, days).into_iter();
    rms(points.map(|point| point.value - sun(seed, point.time)))
}

#[test]
fn it_is_never_much_worse_than_the_other_forecast_however_good_that_is() {
    for (seed, size) in [(1, 0.01), (2, 0.01), (3, 0.1), (4, 0.5), (5, 3.0)] {
        let service = |time| sun(seed, time) + size * noise(seed, time);
        let rig = with_other(seed, 21, service);
        for days in [0..2, 2..7, 7..21] {
            let times = points(&rig, days.clone()).into_iter().map(|one| one.time);
            let theirs = rms(times.map(|time| service(time) - sun(seed, time)));
            let ratio = error(&rig, seed, days.clone()) / theirs;
            assert!(ratio < 1.1, "{size} on days {days:?}: {ratio}");
        }
        let late = points(&rig, 14..21);
        let inside = late.iter().filter(|point| {
            let [lower, upper] = point.bounds.unwrap();
            (lower..=upper).contains(&sun(seed, point.time))
        });
        let coverage = inside.count() as f64 / late.len() as f64;
        let widths = rms(late.iter().map(|one| one.point().widths().unwrap()[1]));
        let width = widths / error(&rig, seed, 14..21);
        // An interval narrows slowly. So beside a very good forecast it is still wide after two weeks.
        assert!(coverage > 0.8 && width < 15.0, "{size}: {coverage} {width}");
    }
}

#[test]
fn a_biased_one_is_beaten_and_the_verdict_is_against_it_until_it_stops() {
    let service = |time| 1.3 * sun(1, time);
    let mut rig = with_other(1, 21, service);
    let first = points(&rig, 0..1);
    assert!(first[..24].iter().all(|one| one.value == service(one.time)));
    let status = rig.status();
    let (score, simple) = (status.score.unwrap(), status.simple_score.unwrap());
    let expected = "less error than the other forecast (over the whole curve)";
    assert!(score.verdict().ends_with(expected), "{score:?}");
    assert!(score.error < 0.5 * score.baseline && simple.baseline > score.baseline);

    let detail = rig.engine.detail("m", "", rig.now).unwrap();
    assert_eq!(detail.other_ahead.len(), 24);
    let week = rig.engine.look_back("m", "", ChartSpan::Week).unwrap();
    let past = week.past.iter().map(|one| (one.time, one.other.unwrap()));
    for (time, other) in past.chain(detail.other_ahead) {
        assert!((other - service(time.as_microsecond())).abs() < 1e-5);
    }

    run(&mut rig, 1, 35, 0..0, service);
    let ratio = error(&rig, 1, 23..35) / error(&alone(1, 35), 1, 23..35);
    assert!(ratio < 1.1, "{ratio}");
    let status = rig.status();
    assert!(status.score.unwrap().guess != Guess::OtherForecast && status.simple_score.is_none());
}

#[test]
fn a_useless_one_costs_little_after_a_week() {
    let rig = with_other(2, 14, |time| 2.0 + 2.0 * noise(2, time));
    let ratio = error(&rig, 2, 7..14) / error(&alone(2, 14), 2, 7..14);
    let share = rig.status().other_forecast.unwrap().share;
    // The expected value is slow to learn that it is useless, and its corrected form, which is small, keeps a share.
    assert!(ratio < 1.2 && share < 0.5, "{ratio} {share}");
}

#[test]
fn one_in_another_unit_is_rescaled_and_the_status_says_so() {
    for scale in [1000.0, 0.001] {
        let rig = with_other(3, 5, |time| scale * sun(3, time));
        assert!(error(&rig, 3, 1..5) < 0.01);
        let warning = rig.status().other_forecast.unwrap().unit_warning().unwrap();
        assert!(warning.contains(&format!("about {};", 1.0 / scale)));
    }
}

#[test]
fn one_that_is_short_of_the_horizon_counts_only_as_far_as_it_goes() {
    let mut rig = Rig::new(&format!("{CURVE}\n{OTHER}"));
    run(&mut rig, 4, 14, 0..9, |time| sun(4, time));
    for made in &rig.predictions()[48..] {
        let number = numeric(made);
        let covered = number.other.iter().flatten().count();
        assert!((2..=9).contains(&covered), "{covered}");
        let near = &number.curve[..covered];
        assert!(
            near.iter()
                .all(|one| (one.value - sun(4, one.time)).abs() < 0.01)
        );
    }
    let score = rig.status().score.unwrap();
    assert!(
        score.guess == Guess::OtherForecast && score.error < 0.01,
        "{score:?}"
    );
}

#[test]
fn one_that_comes_late_is_published_at_once_as_means_over_the_steps() {
    let mut rig = Rig::new(&format!("{CURVE}\n{OTHER}"));
    run(&mut rig, 5, 2, 0..0, |_| 0.0);
    rig.report("t", 0.0, MINUTE);
    let t = Vec::from_iter((0..200).map(|half| (START + 2 * DAY + half * HOUR / 2) / SECOND));
    let v = Vec::from_iter((0..200).map(|half| 1 + 2 * (half % 2)));
    let revised = rig.send("service", json!({ "t": t, "v": v }));
    assert!(
        numeric(&revised[0])
            .curve
            .iter()
            .all(|one| one.value == 2.0)
    );
}

#[test]
fn a_restart_changes_nothing_and_an_edit_keeps_its_share() {
    let service = |time| 2.0 + noise(6, time);
    let [mut plain, mut restarted] = [(); 2].map(|()| with_other(6, 4, service));
    restarted.reload();
    for rig in [&mut plain, &mut restarted] {
        run(rig, 6, 6, 0..36, service);
    }
    assert_eq!(plain.predictions(), restarted.predictions());
    assert_eq!(plain.status(), restarted.status());
    restarted.edit(&format!("{CURVE}\n{OTHER}\nhidden = [4]"));
    restarted.retrain();
    assert_eq!(
        plain.status().other_forecast,
        restarted.status().other_forecast
    );
    restarted.edit(CURVE);
    restarted.retrain();
    assert_eq!(restarted.status().other_forecast, None);
}

#[test]
fn the_setting_is_printed_as_it_is_read_and_refused_where_it_makes_no_sense() {
    let read = |model: &str| Settings::from_toml(&format!("[model.m]\n{model}"));
    let whole = read(&format!(
        "{CURVE}\n{OTHER}\naway = {{ topic = 'trip' }}\nwatch = true"
    ))
    .unwrap();
    assert_eq!(Settings::from_toml(&whole.to_toml()).unwrap(), whole);
    assert!(
        whole.models[0].other_forecast().is_some() && whole.models[1].other_forecast().is_none()
    );
    let input = "inputs = [{ topic = 'service', field = 'v', time = 't', ahead = true }]";
    for (model, why) in [
        (format!("topic = 't'\nhorizon = 3\n{OTHER}"), "clock time"),
        (format!("{CURVE}\n{OTHER}\nangle = true"), "angle"),
        (format!("{CURVE}\n{OTHER}\n{input}"), "listed twice"),
        (
            format!("{CURVE}\ntarget = 'v'\nother_forecast = 'v'"),
            "target itself",
        ),
    ] {
        let error = read(&model).unwrap_err().to_string();
        assert!(
            error.contains("other_forecast") && error.contains(why),
            "{error}"
        );
    }
}

#[test]
fn a_question_cannot_set_it_and_is_told_when_it_hides_the_answer() {
    let mut rig = Rig::new(&format!("{CURVE}\n{OTHER}\ninputs = [{{ topic = 'air' }}]"));
    for day in 1..=10 {
        rig.send("air", noise(7, rig.now));
        run(&mut rig, 1, day, 0..36, |time| sun(1, time));
    }
    let ask = |inputs| {
        rig.engine
            .what_if("m", "", &json!({ "inputs": inputs }).to_string(), rig.now)
            .unwrap()
    };
    let answer = ask(json!({"air": 1})).unwrap();
    assert_eq!(answer.cannot_tell, ["air"]);
    assert!(
        answer
            .warnings
            .iter()
            .any(|one| one.contains("of the weight"))
    );
    assert!(ask(json!({"v": 1})).is_err() && ask(json!({})).unwrap().cannot_tell.is_empty());
}
