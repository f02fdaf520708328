//! Any bytes as a timestamp. What jiff's strict parser reads, ours must read alike or refuse.
#![no_main]

use std::sync::LazyLock;

use angd_core::decode::Value;
use angd_core::time::timestamp;
use jiff::Timestamp;
use jiff::tz::TimeZone;

static ZONE: LazyLock<TimeZone> =
    LazyLock::new(|| TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let value = Value::plain(bytes);
    let Ok(moment) = value.time(&ZONE, 0) else {
        return;
    };
    assert_eq!(timestamp(moment).as_microsecond(), moment);
    if let Some(Ok(strict)) = value.text().map(str::parse::<Timestamp>) {
        assert!(strict.as_microsecond().abs_diff(moment) <= 1, "{strict}");
    }
});
