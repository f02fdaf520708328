//! What a backtest writes and prints, and that it never sees the future.

use super::*;

const ESTIMATE: &str = "--target heat --inputs sun";
const BY_ROWS: &str = "--target heat --inputs sun --horizon 3";
const BY_CLOCK: &str = "--target heat --inputs sun --time time --horizon 3h --step 1h";

#[test]
fn each_prediction_meets_its_own_row_and_the_printed_scores_follow() {
    let hours = greenhouse(500, 1);
    for (options, lead) in [(ESTIMATE, 0), (BY_ROWS, 3), (BY_CLOCK, 3)] {
        let run = backtest(table(&hours), options);
        let (mut errors, mut naive_errors) = (Vec::new(), Vec::new());
        for row in run.rows() {
            let index = match row.get("time") {
                Some(time) => {
                    (time.parse::<jiff::Timestamp>().unwrap().as_microsecond() - START) / HOUR
                }
                None => row["row"].parse::<i64>().unwrap() - 1,
            } as usize;
            let actual = number(&row, "actual");
            assert_eq!(actual, hours.get(index).map(|hour| hour.heat), "{row:?}");
            if let Some(actual) = actual.filter(|_| index >= 200 + lead) {
                errors.push(number(&row, "predicted").unwrap() - actual);
                naive_errors.push(hours[index - lead.max(1)].heat - actual);
                assert!(number(&row, "lower") < number(&row, "upper"));
                assert!((0.0..=1.0).contains(&number(&row, "anomaly").unwrap()));
            }
        }
        let [count, error, baseline] = run.printed();
        assert_eq!((count as usize, errors.len()), (300 - lead, 300 - lead));
        assert!((error / root_mean_square(&errors) - 1.0).abs() < 1e-3);
        let share = baseline / root_mean_square(&naive_errors);
        match run.stdout.contains("repeats the last value") {
            true => assert!((share - 1.0).abs() < 1e-3),
            false => assert!((0.5..1.0).contains(&share), "{}", run.stdout),
        }
        assert_eq!(run.stderr, "");
    }
}

#[test]
fn changing_or_cutting_later_rows_never_changes_an_earlier_prediction() {
    let mut random = Random::new(2);
    let curve = format!("{BY_CLOCK} --curve");
    let coarse = "--target heat --inputs sun --time time --horizon 3h --step 3h";
    let kinds = [
        (ESTIMATE, 0),
        (BY_ROWS, 3),
        (BY_CLOCK, 3),
        (&curve, 3),
        (coarse, 3),
    ];
    for (case, (options, horizon)) in kinds.into_iter().cycle().take(15).enumerate() {
        let mut hours = greenhouse(260, case as u64);
        for hour in &mut hours {
            hour.heat = if random.below(30) == 0 {
                f64::NAN
            } else {
                hour.heat
            };
        }
        hours.retain(|_| random.below(20) > 0);
        let cut = 60 + random.below(150);
        let mut changed = hours.clone();
        for hour in &mut changed[cut..] {
            hour.heat = [1e6, -5.0, f64::NAN][random.below(3)];
            hour.sun += 50.0;
            hour.time += 7 * HOUR;
        }
        let made_by_the_cut = |hours: &[Hour]| -> Vec<[String; 3]> {
            let is_early = |row: &Row| {
                let lead = number(row, "lead").map_or(horizon, |lead| lead as i64);
                match row.get("time").map(|time| time.parse::<jiff::Timestamp>()) {
                    Some(time) => {
                        time.unwrap().as_microsecond() - lead * HOUR <= hours[cut - 1].time
                    }
                    None => row["row"].parse::<i64>().unwrap() - lead <= cut as i64,
                }
            };
            let rows = backtest(table(hours), options)
                .rows()
                .into_iter()
                .filter(is_early);
            rows.map(|row| ["predicted", "lower", "upper"].map(|c| row[c].clone()))
                .collect()
        };
        let whole = made_by_the_cut(&hours);
        assert!(whole.len() > 15);
        assert_eq!(made_by_the_cut(&hours[..cut]), whole, "{case}: {options}");
        assert_eq!(made_by_the_cut(&changed), whole, "{case}: {options}");
    }
}

#[test]
fn a_column_that_is_known_ahead_lowers_the_error() {
    let table = table(&greenhouse(600, 3));
    let [_, without, _] = backtest(&table, BY_CLOCK).printed();
    let [_, with, _] = backtest(&table, &BY_CLOCK.replace("--inputs", "--ahead")).printed();
    assert!(with < 0.5 * without, "{with} against {without}");
}

#[test]
fn a_curve_has_a_row_for_each_lead() {
    let rows = backtest(table(&greenhouse(30, 4)), &format!("{BY_CLOCK} --curve")).rows();
    let at_noon = rows
        .iter()
        .filter(|row| row["time"] == "2024-03-01T12:00:00Z");
    assert_eq!(at_noon.map(|row| &*row["lead"]).collect::<String>(), "123");
    assert_eq!(rows.len(), 3 * 30);
}

#[test]
fn a_meter_is_scored_by_its_rate_and_sentinels_are_not_scored() {
    let mut hours = greenhouse(40, 5);
    for (index, hour) in hours.iter_mut().enumerate() {
        hour.heat = 1000.0 + 2.5 * index as f64;
    }
    let rows = backtest(table(&hours), &format!("{BY_CLOCK} --counter")).rows();
    assert!(
        rows[..30]
            .iter()
            .all(|row| number(row, "actual") == Some(2.5))
    );

    (hours[20].heat, hours[30].heat) = (-200.0, 9999.0);
    let run = backtest(
        table(&hours),
        &format!("{ESTIMATE} --missing -200 --range -500,2000"),
    );
    let unscored = run
        .rows()
        .into_iter()
        .filter(|row| row["actual"].is_empty());
    assert_eq!(
        unscored.map(|row| row["row"].clone()).collect::<Vec<_>>(),
        ["21", "31"]
    );
    assert!(run.stderr.contains("9999"), "{}", run.stderr);
}

#[test]
fn classes_get_probabilities_and_stay_text_in_a_spreadsheet() {
    let line = |hour: &Hour| {
        format!(
            "{},{}\n",
            hour.sun,
            if hour.sun > 5.0 { "=1+1" } else { "dark" }
        )
    };
    let table = "sun,sky\n".to_owned() + &greenhouse(400, 6).iter().map(line).collect::<String>();
    let run = backtest(table, "--target sky --inputs sun --classes dark,=1+1");
    for row in run.rows() {
        let sum = number(&row, "p_dark").unwrap() + number(&row, "p_=1+1").unwrap();
        assert!((sum - 1.0).abs() < 1e-9);
        assert!(["dark", "'=1+1"].contains(&&*row["predicted"]));
    }
    let [_, wrong, baseline] = run.printed();
    assert!(wrong < 10.0 && baseline > 40.0, "{}", run.stdout);
}

#[test]
fn every_optimizer_learns_in_its_own_way() {
    let table = table(&greenhouse(600, 7));
    let mut seen = std::collections::HashSet::new();
    for method in angd_math::Method::ALL {
        let run = backtest(&table, &format!("{ESTIMATE} --optimizer {}", method.name()));
        let [_, error, baseline] = run.printed();
        assert!(error < baseline && seen.insert(run.out), "{method:?}");
    }
}

#[test]
fn text_gets_a_theme_for_each_row() {
    let lines = [
        "pump pressure low, check valve",
        "door opened; badge accepted",
    ];
    let line = |row: usize| format!("{row},\"{}\"\n", lines[row % 2]);
    let table = "id,message\n".to_owned() + &(1..=300).map(line).collect::<String>();
    let run = backtest(table, "--text message --themes 4");
    let rows = run.rows();
    assert_eq!((rows.len(), &*rows[299]["row"]), (300, "300"));
    assert_eq!(rows[299]["theme"], rows[297]["theme"]);
    assert_ne!(rows[299]["theme"], rows[298]["theme"]);
    assert!(run.stdout.contains("valve") && number(&rows[299], "anomaly").is_some());
}

#[test]
fn the_chart_has_both_lines_and_keeps_names_as_text() {
    let table = table(&greenhouse(1000, 8)).replace("heat", "<b>&heat");
    let run = backtest(
        table,
        "--target <b>&heat --time time --horizon 1 --svg chart.svg",
    );
    let svg = fs::read_to_string(run.folder.path().join("chart.svg")).unwrap();
    assert!(svg.contains("&lt;b&gt;&amp;heat") && svg.contains("2024-03-"));
    let long_lines = svg
        .lines()
        .filter(|l| l.starts_with("<polyline") && l.len() > 1000);
    assert_eq!(long_lines.count(), 4);
}

#[test]
fn weekly_and_monthly_rows_are_each_a_step() {
    let mut random = Random::new(1);
    for (apart, year, horizon) in [
        ("1w", 52.18, "7d"),
        ("1mo", 12.0, "90d"),
        ("1mo", 12.0, "365d"),
    ] {
        let dates = jiff::civil::date(1990, 1, 7).series(apart.parse::<jiff::Span>().unwrap());
        let row = |(row, date)| {
            let season = 10.0 * (std::f64::consts::TAU * row as f64 / year).sin();
            format!("{date},{}\n", season + random.normal())
        };
        let rows: String = dates.take(400).enumerate().map(row).collect();
        let run = backtest(
            format!("date,y\n{rows}"),
            &format!("--target y --time date --horizon {horizon}"),
        );
        let rows = run.rows();
        assert!(
            (390..410).contains(&rows.len()),
            "{horizon}: {}",
            rows.len()
        );
        let scored = rows[150..]
            .iter()
            .filter_map(|row| Some((row, number(row, "actual")?)));
        let (mut errors, mut inside) = (Vec::new(), 0.0);
        for (row, actual) in scored {
            errors.push(number(row, "predicted").unwrap() - actual);
            inside +=
                f64::from((number(row, "lower")..=number(row, "upper")).contains(&Some(actual)));
        }
        let (error, coverage) = (root_mean_square(&errors), inside / errors.len() as f64);
        assert!(
            error < 2.0 && (0.8..0.97).contains(&coverage),
            "{horizon}: {error} {coverage}"
        );
    }
}

#[test]
fn a_threshold_gives_each_crossing_and_how_often_it_came_true() {
    let hours = greenhouse(1500, 3);
    let run = backtest(table(&hours), &format!("{BY_CLOCK} --threshold Above=25"));
    let (mut count, mut came) = (0.0, 0.0);
    for row in run.rows() {
        let time = row["time"]
            .parse::<jiff::Timestamp>()
            .unwrap()
            .as_microsecond();
        let end = ((time - START) / HOUR) as usize;
        let is_unlikely = number(&row, "crossing_probability").is_some_and(|p| p < 0.2);
        if is_unlikely && end < hours.len() {
            assert_eq!([&row["crossing_time"], &row["crossing_latest"]], ["", ""]);
            count += 1.0;
            came += f64::from(hours[end - 2..=end].iter().any(|hour| hour.heat >= 25.0));
        }
    }
    let line = run
        .stdout
        .lines()
        .find(|line| line.starts_with("  0% to 20%"));
    let figures = Vec::from_iter(line.expect(&run.stdout).split_whitespace());
    assert_eq!(figures[3], count.to_string());
    assert_eq!(figures[5], format!("{:.1}%", 100.0 * came / count));
    let refused = attempt(table(&hours), &format!("{BY_CLOCK} --threshold 25"));
    assert!(
        refused.stderr.contains("such as below=10"),
        "{}",
        refused.stderr
    );
}
