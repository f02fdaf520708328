//! The limits in docs/backtest.md, and pipes that are longer than angd holds.

use std::io::Write;

use tempfile::NamedTempFile;

use super::{capped, list, piped};

const FORECAST: &str = "backtest - --target v --horizon 1";
const START: usize = 1_709_251_200;

#[test]
fn a_rows_size_and_columns_and_a_long_tables_sensors() {
    let rows = list(50_000, "", |_| "1,note\n".into());
    let with_row = |bytes: usize| format!("v,note\n{rows}1,{}\n2,end\n", "x".repeat(bytes - 3));
    piped(FORECAST, &with_row(4 << 20)).assert_passed();
    piped(FORECAST, &with_row((4 << 20) + (16 << 10))).assert_refused("a row is over 4 MB");

    let wide = |columns: usize| {
        let row = list(columns, ",", |_| "1".into());
        format!(
            "v,{}\n{row}\n{row}\n{row}\n",
            list(columns - 1, ",", |n| format!("c{n}"))
        )
    };
    piped(FORECAST, &wide(16_384)).assert_passed();
    piped(FORECAST, &wide(16_385)).assert_refused("more than 16384 columns");

    let long = |sensors: usize| {
        let own = list(3, "", |n| format!("{},v,1\n", START + n));
        let others = list(sensors - 1, "", |n| format!("{},s{n},1\n", START + 3));
        format!("time,name,value\n{own}{others}")
    };
    let options = format!("{FORECAST} --time time --long name,value");
    piped(&options, &long(100_000)).assert_passed();
    piped(&options, &long(100_001)).assert_refused("more than 100000 sensors");
}

/// A table of 60 MB in few rows: for each minute, what `cells` gives, and a long note.
fn bulky(header: &str, cells: impl Fn(usize) -> String) -> String {
    let note = "x".repeat(20_000);
    format!(
        "{header},note\n{}",
        list(3000, "", |n| format!("{},{note}\n", cells(n)))
    )
}

#[test]
fn a_long_pipe_gives_the_same_results_and_warnings_as_a_file() {
    let wide = bulky("time,v,sun", |n| match n {
        2900 => "soon,1,1".into(),
        2950 => format!("{},1,1,one too many", START + 60 * n),
        _ => format!("{},{},{}", START + 60 * n, n % 17 + n % 5, n % 5),
    });
    let long = bulky("time,name,value", |n| {
        format!(
            "{},{},{}",
            START + 60 * (n / 3),
            ["v", "sun", "other"][n % 3],
            n % 17
        )
    });
    for (table, options, warnings) in [
        (wide, "--ahead sun", 2),
        (long, "--inputs sun --long name,value", 0),
    ] {
        let mut file = NamedTempFile::new().unwrap();
        file.write_all(table.as_bytes()).unwrap();
        let options = format!("--target v --time time --horizon 5m --out /dev/stdout {options}");
        let from_file = piped(&format!("backtest {} {options}", file.path().display()), "");
        let from_pipe = piped(&format!("backtest - {options}"), &table);
        from_pipe.assert_passed();
        assert!(from_file.stdout.lines().count() > 1000);
        assert!(from_pipe.stdout == from_file.stdout, "{options}");
        assert_eq!(from_pipe.stderr, from_file.stderr);
        assert_eq!(
            from_pipe.stderr.matches("warning: skipped").count(),
            warnings
        );
    }
}

#[test]
fn a_pipe_longer_than_the_memory_is_replayed_without_a_copy() {
    let rows = list(10, "", |n| format!("{n},{}\n", "x".repeat(100_000)));
    let run = capped(FORECAST, |stdin| {
        stdin.write_all(format!("v,note\n{}", "1,short\n".repeat(100)).as_bytes())?;
        (0..300).try_for_each(|_| stdin.write_all(rows.as_bytes()))
    });
    run.assert_passed();
    assert!(run.stdout.contains("\n3100 rows"), "{}", run.stdout);
}

#[test]
fn an_endless_pipe_that_is_no_table_is_refused() {
    let run = capped(FORECAST, |stdin| {
        stdin.write_all(b"v,note\n1,a\n2,b\n3,\"")?;
        loop {
            stdin.write_all(&[b'x'; 4096])?;
        }
    });
    run.assert_refused("a quote is never closed");
}

#[test]
fn a_long_pipe_that_cannot_be_read_in_one_sweep_asks_for_a_file() {
    let options = format!("{FORECAST} --time time");
    let backwards = bulky("time,v", |n| format!("{},1", START - n));
    piped(&options, &backwards).assert_refused("save it to a file");
    let by_sensor = bulky("time,name,value", |n| match n {
        0 => format!("{START},sun,1"),
        _ => format!("{},v,1", START + n),
    });
    let options = format!("{options} --long name,value --inputs sun");
    piped(&options, &by_sensor).assert_refused("save the table to a file");
}
