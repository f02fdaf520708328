use jiff::tz::TimeZone;

use super::*;
use crate::decode::DateOrder;
use crate::time::{HOUR, Micros, SECOND};

/// 2026-03-01T10:00:00Z.
const TEN: Micros = 1_772_359_200 * SECOND;

/// Each row's number, and its numbers in the named columns.
fn read(
    bytes: impl AsRef<[u8]>,
    names: &[&str],
) -> Result<Vec<(u64, Vec<ParsedNumber>)>, TableError> {
    let hints = Hints {
        names: names.iter().map(|&name| name.to_owned()).collect(),
        ..Hints::default()
    };
    let mut table = TableReader::open(bytes.as_ref(), &hints)?;
    let columns: Vec<usize> = names.iter().flat_map(|n| table.layout.find(n)).collect();
    let mut rows = Vec::new();
    while let Some(row) = table.row(&columns)? {
        let cells = row.cells.iter().flatten().zip(&columns);
        let numbers = cells.map(|(cell, &column)| table.layout.number(column, cell));
        rows.push((row.number, numbers.collect::<Result<_, _>>()?));
    }
    Ok(rows)
}

fn expected(rows: &[&[f64]]) -> Result<Vec<(u64, Vec<ParsedNumber>)>, TableError> {
    let numbers = |row: &&[f64]| row.iter().copied().map(ParsedNumber::Value).collect();
    Ok((1..).zip(rows.iter().map(numbers)).collect())
}

fn cells(text: &str) -> Vec<String> {
    text.split('|').map(String::from).collect()
}

#[test]
fn one_table_reads_the_same_however_it_was_saved() {
    let rows = expected(&[&[1.5, 1013.0], &[-2.25, 998.0], &[3.0, 1200.5]]);
    for text in [
        "a,b\n1.5,1013\n-2.25,998\n3,1200.5",
        "\u{feff}a,b\r\n1.5,1013\r\n\r\n-2.25,998\r\n3,1200.5\r\n,\r\n",
        "a;b;;\n1,5;1.013;;\n-2,25;998;;\n3;1.200,5;;\n;;;\n",
        "a\tb\r1,5\t1\u{a0}013\r−2,25\t998\r3\t1\u{a0}200,5\r",
        "a,b\n\"1,5\",1013\n\"-2,25\",998\n3,\"1200,5\"\n",
        "a,b\n1.5,\"1,013\"\n-2.25,998\n3,\"1,200.5\"\nTotal,3211.5\n",
        "sep=;\nA ; B\n1.5 ; 1013\n-2.25 ; 998\n3 ; 1200.5\n",
        "Export,\nSite 7,2026-03-01\n,\na,b\n°C,hPa\n1.5,1013\n-2.25,998\n3,1200.5\n",
        "\"a\",\"b\"\n\"1\",1.5,1013\n\"2\",-2.25,998\n\"3\",3,1200.5\n",
        "a,b\n-,-\n１．５,1013\n(2.25),998\n3,1200.5\n",
        "a;b\n1,5;1013\n2,25-;998\n3;1200,5\n",
        "a,b\n1.5,1013,\n-2.25,998,\n3,1200.5,\n",
        "a,b\n1.5,1013\na,b\n# restarted\n-2.25,998\n3,1200.5\n",
        "   a      b\n 1.5   1013\n-2.25   998\n 3   1200.5\n",
        "Model   X\nNo.\t\t\ta\t b     c \t\n  1\t\t1.5\t\t1013\t \n  2\t-2.25\t\t998\n  3\t\t3\t\t1200.5\n",
        "a\t\tb\n1.5\t1013\n-2.25\t998\n3\t1200.5\n",
        "the time           a      b\n2026-03-01 10:00   1,5    1013\n2026-03-01 10:01   -2,25  998\n2026-03-01 10:02   3      1200,5\n",
        "a\tempty\tb\n1.5\t\t1013\n-2.25\t\t998\n3\t\t1200.5\n",
        "\ta\tc\tb\n0\t1.5\t\t1013\n1\t-2.25\t7\t998\n2\t3\t\t1200.5\n",
        "a\tc\tb\t\n1.5\t7\t1013\t9\n-2.25\t\t998\t9\n3\t7\t1200.5\t9\n",
        "b,note,a\n1013,\"x;\ny\",1.5\n998,,-2.25\n1200.5,z,3\n",
    ] {
        assert_eq!(read(text, &["a", "b"]), rows, "{text:?}");
    }
    let headerless = "7,1.5,1013\n7,-2.25,998\n8,3,1200.5\n";
    assert_eq!(read(headerless, &["1", "2"]), rows);
    let text = "\u{feff}°C\tb\n1.5\t1013\n-2.25\t998\n3\t1200.5\n";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read(utf16, &["°C", "b"]), rows);
    let latin = b"T \xb0C;b\n1,5;1013\n-2,25;998\n3;1200,5\n";
    assert_eq!(read(latin, &["T °C", "b"]), rows);
}

#[test]
fn one_column_keeps_its_decimal_commas() {
    let rows = expected(&[&[1.5], &[2.25], &[3.5]]);
    assert_eq!(read("water flow\n1,5\n2,25\n3,5\n", &["water flow"]), rows);
}

#[test]
fn what_could_be_misread_is_an_error_with_its_fix() {
    for (text, fix) in [
        ("a\tb\n1,234\t1\n2,500\t2\n", "--decimal"),
        ("a,b\n1,2\n3,\"4\n5,6\n", "line 3, a quote is never closed"),
        ("PK\x03\x04\0\0", "save it as CSV"),
        ("\n\n", "empty"),
    ] {
        let error = read(text, &["a", "b"]).unwrap_err().to_string();
        assert!(error.contains(fix), "{text:?}: {error}");
    }
}

#[test]
fn a_row_with_too_many_cells_is_not_used_and_knows_its_line() {
    for end in ["\n", "\r\n"] {
        let text = ["a,b", "1,2", "", "3,4,5", "6,7", "8,9"].join(end);
        let mut table = TableReader::open(text.as_bytes(), &Hints::default()).unwrap();
        let rows = std::iter::from_fn(|| table.row(&[1]).unwrap());
        let rows: Vec<_> = rows.take(3).map(|row| (row.line, row.cells)).collect();
        let wanted = [(2, Some(cells("2"))), (4, None), (5, Some(cells("7")))];
        assert_eq!(rows, wanted);
    }
}

#[test]
fn a_padded_row_that_lacks_a_cell_is_not_used() {
    let rows = read("a\t\t\tb\n1\t\t2\n\t\t4\n5\t\t6\n7\t\t8\n", &["a", "b"]);
    let wanted = expected(&[&[1.0, 2.0], &[], &[5.0, 6.0], &[7.0, 8.0]]);
    assert_eq!(rows, wanted);
}

#[test]
fn a_time_may_stand_in_several_columns_or_be_a_spreadsheets_number() {
    for text in [
        "01/03/2026|10.00.00",
        "2026|3|1|10",
        "2026|03|01|10|00|00",
        "20260301|1000",
        "46082,4166666667",
        "1772359200",
        "2026-03-01 09:00 - 10:00",
        "01.03.2026|09:45-10:00",
        "01.03.2026 09:00 - 01.03.2026 10:00 (UTC)",
        "2026-03-01T09:00Z/2026-03-01T10:00Z",
    ] {
        let mut clock = TimeSurvey::default().clock(DateOrder::DayFirst, TimeZone::UTC);
        assert_eq!(clock.time(&cells(text)), Some(TEN), "{text}");
    }
}

#[test]
fn numbers_are_a_spreadsheets_days_only_if_all_of_them_can_be() {
    for (first, expected) in [("46081", TEN - 10 * HOUR), ("0", 46082 * SECOND)] {
        let mut survey = TimeSurvey::default();
        survey.see(&cells(first));
        let mut clock = survey.clock(DateOrder::DayFirst, TimeZone::UTC);
        assert_eq!(clock.time(&cells("46082")), Some(expected));
    }
}

#[test]
fn one_telling_date_settles_the_order_of_day_and_month() {
    let order = |dates: &[&str]| {
        let mut survey = TimeSurvey::default();
        dates.iter().for_each(|date| survey.see(&cells(date)));
        survey.order()
    };
    assert_eq!(order(&["1/3/26", "13/3/26"]), Ok(DateOrder::DayFirst));
    assert_eq!(order(&["3/1/26", "3/13/26"]), Ok(DateOrder::MonthFirst));
    assert_eq!(order(&["25.03.14", "25.03.15"]), Ok(DateOrder::YearFirst));
    assert_eq!(order(&["14.03.25", "15.03.25"]), Ok(DateOrder::DayFirst));
    assert_eq!(order(&["01.03.2026"]), Ok(DateOrder::DayFirst));
    let error = order(&["1/3/26", "2/3/26"]).unwrap_err();
    assert!(error.0.contains("--dates"));
}

#[test]
fn rows_go_evenly_through_the_hour_that_summer_time_repeats() {
    let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
    for (times, step) in [
        ("00:00|01:00|02:00|02:00|03:00", HOUR),
        ("01:30|02:00|02:30|02:00|02:30|03:00", HOUR / 2),
    ] {
        let mut clock = TimeSurvey::default().clock(DateOrder::DayFirst, zone.clone());
        let read = |time| clock.time(&cells(&format!("2026-10-25|{time}"))).unwrap();
        let moments: Vec<Micros> = times.split('|').map(read).collect();
        assert!(moments.windows(2).all(|pair| pair[1] - pair[0] == step));
    }
}

#[test]
fn a_month_is_its_first_day() {
    for text in [
        "2026-03",
        "03/2026",
        "2026M03",
        "Mar 2026",
        "March 2026",
        "2026|3",
    ] {
        let mut clock = TimeSurvey::default().clock(DateOrder::DayFirst, TimeZone::UTC);
        assert_eq!(clock.time(&cells(text)), Some(TEN - 10 * HOUR), "{text}");
    }
}
