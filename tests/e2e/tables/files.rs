//! The shapes that tables come in, and what is said of wrong ones.

use super::*;

const FORECAST: &str = "--target heat --inputs sun --horizon 2h --step 1h";

fn lines(hours: &[Hour], line: impl Fn(&Hour, jiff::Timestamp) -> String) -> Vec<String> {
    let line = |hour| line(hour, timestamp(hour.time)) + "\r\n";
    hours.iter().map(line).collect()
}

#[test]
fn one_recording_gives_the_same_predictions_in_every_shape() {
    let hours = greenhouse(1100, 1);
    let plain = backtest(table(&hours), &format!("{FORECAST} --time time"));
    let wide = |format: &'static str| {
        lines(&hours, move |hour, time| {
            format!("{},{},{}", time.strftime(format), hour.sun, hour.heat)
        })
    };
    let german = wide("%d|%m|%Y,%R")
        .concat()
        .replace(',', ";")
        .replace('.', ",")
        .replace('|', ".");
    let mut newest_first = wide("%s");
    newest_first.reverse();
    let heat = lines(&hours, |hour, time| format!("heat,{},{time}", hour.heat)).concat();
    let sun = lines(&hours, |hour, time| format!("sun,{},{time}", hour.sun)).concat();
    let local = lines(&hours, |hour, _| {
        let time = timestamp(hour.time + 2 * HOUR).strftime("%F %T");
        format!("{time},{},{}", hour.sun, hour.heat)
    });
    let two_houses = lines(&hours, |hour, time| {
        format!("a,{time},1,2\nb,{time},{},{}", hour.sun, hour.heat)
    });
    for (header, body, options) in [
        ("Datum;Zeit;sun;heat", german, "--time Datum,Zeit"),
        (
            "time,sun,heat",
            wide("%-m/%-d/%Y %-I:%M %p").concat(),
            "--time time",
        ),
        (
            "y,m,d,h,sun,heat",
            wide("%Y,%-m,%-d,%-H").concat(),
            "--time y,m,d,h",
        ),
        ("time,sun,heat", newest_first.concat(), "--time time"),
        (
            "entity_id,state,last_changed",
            format!("{sun}{heat}"),
            "--time last_changed",
        ),
        (
            "tag,value,at",
            format!("{heat}{sun}"),
            "--long tag,value --time at",
        ),
        (
            "house,time,sun,heat",
            two_houses.concat(),
            "--time time --where house=b",
        ),
        (
            "house,time,sun,heat",
            lines(&hours, |hour, time| {
                format!(
                    "a,{time},1,2\n{},{time},{},{}",
                    hour.time / HOUR % 2,
                    hour.sun,
                    hour.heat
                )
            })
            .concat(),
            "--time time --where house=0,1",
        ),
        ("time,sun,heat", wide("%y.%m.%d %R").concat(), "--time time"),
        (
            "Logger,7\n1,2,3\n4,5,6\n7,8,9\ntime,sun,heat\nTS,W,C\n,Avg,Smp\nSerial,1234,5",
            wide("%F %T").concat(),
            "--time time",
        ),
        (
            "period,sun,heat",
            lines(&hours, |hour, time| {
                format!(
                    "{} to {time},{},{}",
                    timestamp(hour.time - HOUR),
                    hour.sun,
                    hour.heat
                )
            })
            .concat(),
            "--time period",
        ),
        (
            &format!(
                "entity_id,unit{}",
                hours
                    .iter()
                    .map(|hour| format!(",{}", timestamp(hour.time)))
                    .collect::<String>()
            ),
            format!(
                "sun,W{}\nheat,C{}\n",
                hours
                    .iter()
                    .map(|hour| format!(",{}", hour.sun))
                    .collect::<String>(),
                hours
                    .iter()
                    .map(|hour| format!(",{}", hour.heat))
                    .collect::<String>()
            ),
            "--timezone UTC",
        ),
    ] {
        let run = backtest(
            format!("{header}\r\n{body}"),
            &format!("{FORECAST} {options}"),
        );
        assert!(run.out == plain.out, "{header} {options}: {}", run.stdout);
    }
    let options = format!("{FORECAST} --time time --timezone +02:00");
    let shifted = backtest("time,sun,heat\n".to_owned() + &local.concat(), &options);
    let places =
        |run: &Run| Vec::from_iter(run.rows().iter().map(|r| r["time"].clone() + &r["actual"]));
    assert_eq!(places(&shifted), places(&plain));
}

#[test]
fn a_broken_row_costs_only_itself_and_is_reported() {
    let mut hours = greenhouse(100, 2);
    hours[60].time += 365 * 24 * HOUR;
    let text = table(&hours).replace("2024-03-02T00:00:00Z", "yesterday");
    let text = text.replace("2024-03-02T12:00:00Z,", "2024-03-02T12:00:00Z,1,");
    let run = backtest(text, "--target heat --inputs sun --time time");
    for warning in [
        "line 26: yesterday",
        "header, the first at line 38",
        "around it, the first at line 62",
    ] {
        assert!(run.stderr.contains(warning), "{}", run.stderr);
    }
    let rows = run.rows();
    let late = rows.iter().filter(|row| number(row, "row") > Some(20.0));
    assert_eq!(late.count(), 80 - 3);
    assert_eq!(
        number(&rows[rows.len() - 1], "actual"),
        Some(hours[99].heat)
    );
}

#[test]
fn a_wrong_table_or_option_is_told_with_its_fix() {
    let table = table(&greenhouse(30, 3));
    let two_sites = "t,tag,v,site\n".to_owned()
        + &(0..8)
            .map(|t| format!("{t},c,1,{}\n", ["cellar", "attic"][t / 4]))
            .collect::<String>();
    let ambiguous = table
        .replace("2024-03-01T", "03/01/2024 ")
        .replace("2024-03-02T", "03/02/2024 ");
    for (table, options, status, fix) in [
        (
            &*table,
            "--target haet --inputs sun",
            1,
            "did you mean \"heat\"",
        ),
        (&table, "--target heat", 2, "--horizon"),
        (&table, "--target heat --horizon 1h", 2, "--time time"),
        (
            &table,
            "--target heat --inputs heat",
            2,
            "give the answer away",
        ),
        (
            &table,
            "--target heat --horizon 1h --time time --ahead heat",
            2,
            "give the answer away",
        ),
        (
            &table,
            "--target heat --horizon 1h --time time --step 7m",
            2,
            "divide",
        ),
        (
            &table,
            "--target heat --horizon 1 --out in.csv",
            2,
            "overwritten",
        ),
        (&table, "--target time --horizon 1", 1, "not a number"),
        (
            &ambiguous,
            "--target heat --horizon 1h --time time",
            1,
            "--dates day-first",
        ),
        ("1,2\n3,4\n", "--target y --horizon 1", 1, "no header"),
        ("a,y,y\n1,2,3\n", "--target y --horizon 1", 1, "1 or 2"),
        ("a,y\n", "--target y --horizon 1", 1, "no rows"),
        (
            "t;y\n14.03.2026;14.125\n",
            "--target y --horizon 1",
            1,
            "--decimal",
        ),
        (
            "t,y\n21.04.08 10:00,1\n21.04.08 11:00,2\n",
            "--target y --horizon 1 --time t",
            1,
            "year-first",
        ),
        (
            "y\n1\n2\n3\n4x\n5x\n6x\n7x\n",
            "--target y --horizon 1",
            1,
            "4 of the 7 values",
        ),
        (
            &two_sites,
            "--long tag,v --time t --target c --horizon 1",
            1,
            "--where \"site=attic\"",
        ),
        (
            "a,y\nnoon,1\n",
            "--target y --horizon 1 --time a",
            1,
            "\"noon\"",
        ),
    ] {
        let run = attempt(table, options);
        assert_eq!(run.status, Some(status), "{options}: {}", run.stderr);
        assert!(run.stderr.contains(fix), "{options}: {}", run.stderr);
        assert_eq!(
            fs::read_to_string(run.folder.path().join("in.csv")).unwrap(),
            table
        );
    }
    let run = backtest(
        ambiguous,
        "--target heat --horizon 1h --time time --dates month-first",
    );
    assert!(
        run.stdout.contains("to 2024-03-02T05:00:00Z"),
        "{}",
        run.stdout
    );
}

#[test]
fn rows_out_of_order_are_sorted_and_never_learned_twice() {
    let mut hours = greenhouse(300, 1);
    let options = "--target heat --time time --horizon 2h --step 1h";
    let clean = backtest(table(&hours), options);
    let overlapping = backtest(table(&[&hours[..200], &hours[100..]].concat()), options);
    assert_eq!(overlapping.out, clean.out);
    let doubled: Vec<Hour> = hours.iter().flat_map(|hour| [*hour; 2]).collect();
    assert_eq!(backtest(table(&doubled), options).out, clean.out);
    Random::new(1).shuffle(&mut hours);
    assert_eq!(backtest(table(&hours), options).out, clean.out);
}

#[test]
fn dots_that_mark_thousands_are_not_decimals() {
    let rows = ["985\n", "1.010\n"]
        .repeat(10)
        .iter()
        .map(|value| format!("a;{value}"))
        .collect::<String>();
    let rows = backtest(format!("name;y\n{rows}"), "--target y --horizon 1").rows();
    assert_eq!(number(&rows[0], "actual"), Some(1010.0));
}

#[test]
fn a_row_for_each_day_and_an_attribute_are_series_like_any_other() {
    let (hours, options) = (&greenhouse(241, 1)[1..], "--horizon 2h --step 1h");
    let plain = backtest(
        table(hours),
        &format!("--target heat --time time {options}"),
    );
    let header: String = (1..=24).map(|hour| format!(",{}:00", hour % 24)).collect();
    let day = |day: &[Hour]| {
        let values: String = day.iter().map(|hour| format!(",{}", hour.heat)).collect();
        format!("7,{}{values},ok\n", timestamp(day[0].time).strftime("%F"))
    };
    let days = format!(
        "Customer,date{header},Row Quality\n{}",
        hours.chunks(24).map(day).collect::<String>()
    );
    assert_eq!(
        backtest(days, &format!("--target value {options}")).out,
        plain.out
    );
    let export = lines(hours, |hour, time| {
        format!(
            "climate.a,heat,{time},{}\nclimate.b,off,{time},1",
            hour.heat
        )
    })
    .concat();
    let export = format!("entity_id,state,last_changed,current_temperature\n{export}");
    assert_eq!(
        backtest(
            export,
            &format!("--target climate.a.current_temperature {options}")
        )
        .out,
        plain.out
    );
}
