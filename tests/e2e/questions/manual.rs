//! The manual's examples of planning heating and of a portfolio, run as they stand.

use std::fmt::Write;
use std::fs;
use std::process::Command;

use angd_core::engine::rig::*;
use tempfile::TempDir;

use super::daemon::instance;
use crate::support::{Angd, Broker, binary, wait_until};

const HEATING: &str = include_str!("../../../docs/heating.md");
const PORTFOLIOS: &str = include_str!("../../../docs/portfolios.md");
const STEP: Micros = 30 * MINUTE;

fn block<'p>(page: &'p str, language: &str) -> &'p str {
    let (_, rest) = page.split_once(&format!("```{language}\n")).unwrap();
    rest.split_once("```").unwrap().0
}

fn output(command: &mut Command) -> String {
    let output = command.env("TZ", "UTC").output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

/// The room's degrees and the heat pump's kW at the end of each step.
fn house(set_points: &[f64], air: &[f64]) -> Vec<(f64, f64)> {
    let step = |room: &mut f64, (wanted, air): (&f64, &f64)| {
        let loss = |degrees: f64| 0.08 * (degrees - air);
        let kw = (loss(*wanted) + 0.8 * (wanted - *room)).clamp(0.0, 2.6);
        *room += 0.3 * (kw - loss(*room));
        Some((*room, kw))
    };
    set_points.iter().zip(air).scan(21.0, step).collect()
}

#[test]
#[ignore = "needs Python"]
fn the_script_finds_the_cheapest_plan_that_keeps_the_room_warm() {
    let (mut random, now) = (Random::new(1), 45 * 48 + 26);
    let air = Vec::from_iter(
        wander(&mut random, now + 80, 100.0)
            .iter()
            .map(|cold| 4.0 + 3.0 * cold),
    );
    let mut plan = vec![21.0; air.len()];
    for day in 0..45 {
        let (start, degrees) = (48 * day + (36.0 * random.uniform()) as usize, 17 + day % 5);
        plan[start..start + 8].fill(degrees as f64);
    }
    let angd = Angd::start(
        &Broker::Embedded,
        &format!("timezone = 'UTC'\n{}", block(HEATING, "toml")),
    );
    let (client, time) = (angd.client(&[]), |index: usize| {
        (START + index as Micros * STEP) / SECOND
    });
    for (index, (degrees, kw)) in house(&plan, &air).into_iter().enumerate().take(now + 1) {
        if index % 12 == 0 {
            let times = Vec::from_iter((index..index + 48).map(time));
            client.publish(
                "home/plan",
                json!({ "time": times, "set_point": plan[index..][..48] }).to_string(),
            );
            client.publish(
                "home/weather",
                json!({ "time": times, "air": air[index..][..48] }).to_string(),
            );
        }
        let reading = json!({ "time": time(index), "temperature": degrees, "kw": kw });
        client.publish("home/heating", reading.to_string());
    }
    let last = json!(timestamp(time(now) * SECOND));
    let has_all = |query: &&str| instance(&angd, query)["detail"]["latest"]["issued"] == last;
    wait_until("all readings", || {
        ["model=room", "model=heat"].iter().all(has_all)
    });

    let mut python = Command::new("python3");
    let printed =
        output(
            python
                .env("no_proxy", "*")
                .args(["-c", block(HEATING, "python"), &angd.http]),
        );
    println!("{printed}");
    let (options, choice) = printed.trim().rsplit_once('\n').unwrap();
    let mut warm_enough = Vec::new();
    for line in options.lines() {
        let figures = line.split([' ', ',']).filter_map(|word| word.parse().ok());
        let [degrees, cost, coldest] = Vec::<f64>::from_iter(figures)[..] else {
            panic!("{line}");
        };
        let mut tried = plan.clone();
        tried[45 * 48 + 35..][..8].fill(degrees);
        let truth = &house(&tried, &air)[now + 1..][..24];
        let price = |step: usize| if (8..16).contains(&step) { 0.45 } else { 0.25 };
        let true_cost: f64 = truth
            .iter()
            .enumerate()
            .map(|(step, (_, kw))| kw / 2.0 * price(step))
            .sum();
        let true_coldest = truth.iter().map(|(room, _)| *room).fold(f64::MAX, f64::min);
        assert!(
            (cost / true_cost - 1.0).abs() < 0.1,
            "{line}, not {true_cost}"
        );
        assert!(
            (coldest - true_coldest).abs() < 0.6,
            "{line}, not {true_coldest}"
        );
        warm_enough.extend((true_coldest >= 19.0).then(|| format!("Set {degrees} °C")));
    }
    assert!(
        warm_enough[1..].iter().any(|set| choice.starts_with(set)),
        "{printed}"
    );
}

#[test]
fn the_portfolio_is_seeded_from_a_table_and_goes_on_live() {
    const DAYS: Micros = 10;
    // One meter joins on the sixth day, and one is silent for the last. Each has a total that counts up.
    let kwh = |meter: Micros, step: Micros| {
        let angle = TAU * step as f64 / 48.0;
        (1 + meter % 3) as f64 * (step as f64 / 2.0 + angle.sin())
    };
    let mut table = "time,meter,kwh\n".to_owned();
    for meter in 0..12 {
        let [first, end] = [
            if meter == 11 { 5 } else { 0 },
            DAYS - Micros::from(meter == 0),
        ]
        .map(|day| 48 * day);
        for step in first..end {
            let time = timestamp(START + step * STEP);
            writeln!(table, "{time},m{meter},{}", kwh(meter, step)).unwrap();
        }
    }
    let config = format!("timezone = 'UTC'\n{}", block(PORTFOLIOS, "toml"));
    let (mut angd, folder) = (
        Angd::prepare(&Broker::Embedded, &config),
        TempDir::new().unwrap(),
    );
    fs::write(folder.path().join("meters.csv"), table).unwrap();
    fs::copy(angd.config_file(), folder.path().join("angd.toml")).unwrap();
    for line in block(PORTFOLIOS, "sh").lines() {
        let words = line.split_whitespace().skip(1);
        let report = output(
            Command::new(binary("angd"))
                .current_dir(&folder)
                .args(words),
        );
        assert!(
            report.contains("478 predictions; 0 with an anomaly score"),
            "{report}"
        );
    }

    angd.resume();
    let client = angd.client(&["angd/portfolio/prediction"]);
    for step in 48 * DAYS - 1..48 * DAYS + 6 {
        for meter in 0..12 {
            let reading =
                json!({ "time": (START + step * STEP) / SECOND, "kwh": kwh(meter, step) });
            client.publish(
                &format!("site/s{}/meter/m{meter}", meter / 4),
                reading.to_string(),
            );
        }
    }
    for _ in 0..4 {
        let forecast = client.next_json();
        let tomorrow = forecast["totals"]["tomorrow"]["value"].as_f64().unwrap();
        assert!((tomorrow / (24.0 * 24.0) - 1.0).abs() < 0.03, "{tomorrow}");
    }
}

#[test]
fn a_backtest_tells_and_draws_how_the_target_follows_each_input() {
    let (folder, mut random) = (TempDir::new().unwrap(), Random::new(1));
    let mut table = "y,air,<mode>,fixed\n".to_owned();
    for row in 0..600 {
        let (air, mode) = (random.normal(), ["eco", "boost"][row / 20 % 2]);
        writeln!(table, "{},{air},{mode},1", mode.len() as f64 - air).unwrap();
    }
    fs::write(folder.path().join("in.csv"), table).unwrap();
    let words = "backtest in.csv --target y --inputs air,<mode>,fixed --svg out.svg".split(' ');
    let report = output(
        Command::new(binary("angd"))
            .current_dir(&folder)
            .args(words),
    );
    for line in [
        "It falls with air: from ",
        "It varies with <mode>: from 3",
        "cannot tell what \"fixed\" does",
    ] {
        assert!(report.contains(line), "{report}");
    }
    let svg = fs::read_to_string(folder.path().join("out.svg")).unwrap();
    assert!(
        ["Against air", "Against &lt;mode&gt;", "boost"]
            .iter()
            .all(|text| svg.contains(text))
    );
}
