//! Any bytes as a payload, in every format.
#![no_main]

use angd_core::decode::{Format, ParsedNumber, parse, places};
use jiff::tz::TimeZone;

libfuzzer_sys::fuzz_target!(|payload: &[u8]| {
    for format in [Format::Auto, Format::Csv, Format::Influx, Format::Sparkplug] {
        let Ok(records) = parse(payload, format) else {
            continue;
        };
        assert!(!records.is_empty());
        for record in records.iter().take(4) {
            record.own_time(0);
            for (path, value) in record.fields().iter().take(8) {
                assert!(!matches!(value.number(), ParsedNumber::Value(n) if !n.is_finite()));
                let _ = value.time(&TimeZone::UTC, 0);
                record.get(path);
                value.unit();
                let through = path.replace(".0", "");
                for time in [None, Some(through.as_str()), Some(path)] {
                    record.points(&through, time, &TimeZone::UTC, 0);
                    for place in places(&records, time.unwrap_or(path), time, (&TimeZone::UTC, 0))
                        .iter()
                        .flatten()
                        .take(4)
                    {
                        let row = place.row(&records, time);
                        row.time(&through);
                        row.fields();
                    }
                }
            }
        }
    }
});
