//! Wide tables that hold several devices, and some that only seem to.

use super::*;

const OPTIONS: &str = "--target heat --time time --horizon 2h --step 1h";

/// A table of four meters, in each order that its rows may have. A meter's clock is `apart` from the one before.
fn meters(column: &str, names: [&str; 4], apart: Micros) -> [String; 4] {
    let mut rows = Vec::new();
    for (meter, name) in (0..).zip(names) {
        for hour in greenhouse(100, meter as u64) {
            let time = timestamp(hour.time + meter * apart);
            rows.push(format!("{time},{},{name},{}\n", hour.sun, hour.heat));
        }
    }
    let table = |rows: &[String]| format!("time,sun,{column},heat\n{}", rows.concat());
    let stacked = table(&rows);
    rows.sort();
    let by_time = table(&rows);
    rows.reverse();
    let newest_first = table(&rows);
    Random::new(1).shuffle(&mut rows);
    [stacked, by_time, newest_first, table(&rows)]
}

#[test]
fn four_meters_in_one_column_are_refused_with_the_column_and_the_option() {
    for (column, names, apart) in [
        ("Service", ["boiler", "export", "import", "panels"], 0),
        ("Register", ["1", "2", "3", "4"], 0),
        ("sensor_id", ["11", "12", "13", "14"], SECOND),
    ] {
        let choice = format!("{column}={}", names[0]);
        let tables = meters(column, names, apart);
        for table in &tables {
            let run = attempt(table, OPTIONS);
            assert_eq!(run.status, Some(1), "{column}: {}", run.stdout);
            for option in [
                format!("--where \"{choice}\""),
                format!("--by \"{column}\""),
            ] {
                assert!(run.stderr.contains(&option), "{}", run.stderr);
            }
        }
        let chosen = backtest(&tables[0], &format!("{OPTIONS} --where {choice}"));
        assert_eq!(
            chosen.out,
            backtest(table(&greenhouse(100, 0)), OPTIONS).out
        );
        let all = backtest(&tables[0], &format!("{OPTIONS} --by {column}"));
        assert!(all.stdout.contains("400 rows of 4 instances"));
    }
}

#[test]
fn meters_that_no_column_names_are_warned_of() {
    for table in meters("unit", ["kWh"; 4], 0) {
        let run = backtest(table, OPTIONS);
        assert!(
            run.stderr.contains("the time of another row"),
            "{}",
            run.stderr
        );
    }
}

#[test]
fn repeated_rows_batches_and_the_autumns_repeated_hour_are_one_device() {
    let hours = greenhouse(100, 1);
    let export = |name: &str| -> String {
        let line = |hour: &Hour| format!("{},{name},{}\n", timestamp(hour.time), hour.heat);
        hours.iter().map(line).collect()
    };
    let twice = format!("time,export,heat\n{}{}", export("a"), export("b"));
    assert_eq!(
        backtest(twice, OPTIONS).out,
        backtest(table(&hours), OPTIONS).out
    );

    let zone = angd_core::config::parse_zone("Europe/Rome").unwrap();
    let start = START + 239 * 24 * HOUR;
    let quarter = |count: i64| {
        let moment = timestamp(start + count * HOUR / 4);
        let (time, offset) = (zone.to_datetime(moment), zone.to_offset(moment));
        format!(
            "{},{offset},{},{}\n",
            time.strftime("%F %R"),
            count / 20,
            count % 7
        )
    };
    let rows: String = (0..192).map(quarter).collect();
    assert_eq!(rows.matches("10-27 02:15").count(), 2);
    let options = "--target heat --time time --horizon 1 --timezone Europe/Rome";
    let run = backtest(format!("time,zone,batch_id,heat\n{rows}"), options);
    let scored = run
        .rows()
        .iter()
        .filter_map(|row| number(row, "actual"))
        .count();
    assert_eq!((scored, run.stderr.as_str()), (191, ""));
}

#[test]
fn a_date_without_its_time_of_day_is_refused_with_that_column() {
    let line = |hour: &Hour| format!("{},{}\n", timestamp(hour.time).strftime("%F,%R"), hour.heat);
    let rows: String = greenhouse(96, 1).iter().map(line).collect();
    let run = attempt(format!("time,clock,heat\n{rows}"), OPTIONS);
    assert!(
        run.stderr.contains("--time \"time,clock\""),
        "{}",
        run.stderr
    );
}

#[test]
fn a_logger_that_pads_with_tabs_and_dashes_its_times_reads_like_any_other() {
    let hours = greenhouse(100, 1);
    let line = |(number, hour): (usize, &Hour)| {
        let time = timestamp(hour.time).strftime("%F-%H-%-M-%-S");
        format!("{number:5}\t\t{time}\t\t{}\t\t   \r\n", hour.heat)
    };
    let rows: String = hours.iter().enumerate().map(line).collect();
    let padded = format!("Model      Logger\r\nNo.\t\t\tTime\t\t Heat     Moisture \t\r\n{rows}");
    assert_eq!(
        backtest(padded, OPTIONS).out,
        backtest(table(&hours), OPTIONS).out
    );
}
