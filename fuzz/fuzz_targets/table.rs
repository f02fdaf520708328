//! Any bytes as a table, with its first columns as the time.
#![no_main]

use angd_core::decode::table::{Hints, TableReader, TimeSurvey};
use angd_core::decode::{DateOrder, ParsedNumber};
use jiff::tz::TimeZone;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let hints = Hints {
        names: vec!["y".into()],
        ..Hints::default()
    };
    let Ok(mut table) = TableReader::open(bytes, &hints) else {
        return;
    };
    let columns: Vec<usize> = (0..table.layout.names.len()).collect();
    let times = columns.len().saturating_sub(1).min(6);
    let mut survey = TimeSurvey::default();
    let mut clock = survey.clock(DateOrder::MonthFirst, TimeZone::UTC);
    while let Ok(Some(row)) = table.row(&columns) {
        let Some(cells) = row.cells else { continue };
        survey.see(&cells[..times]);
        clock.time(&cells[..times]);
        for (column, cell) in cells.iter().enumerate() {
            let number = table.layout.number(column, cell);
            assert!(!matches!(number, Ok(ParsedNumber::Value(n)) if !n.is_finite()));
        }
    }
    let _ = survey.order();
});
