//! The fixed limit of a freezer or a fridge, which holds before a watch has learned what is normal.

use super::fold::HeardSeries;
use super::names::listed;
use super::tuning::{COLD_BELOW, FREEZER_LIMIT, FREEZING_BELOW, FRIDGE_LIMIT};

const FREEZERS: [&str; 4] = ["freezer", "gefrier", "tiefkühl", "vriezer"];
const FRIDGES: [&str; 4] = ["fridge", "refrigerator", "kühlschrank", "koelkast"];

/// The temperature above which its food spoils, in the unit of the series.
pub fn limit(series: &HeardSeries) -> Option<f64> {
    let words = series.words();
    let names = |list: [&str; 4]| {
        let is_listed = |word: &String| list.iter().any(|one| word.contains(one));
        words.iter().any(is_listed)
    };
    let unit = series.unit().filter(|unit| listed("°C °F", unit))?;
    let scale = usize::from(unit == "°F");
    let latest = series.field.number;
    let is_frozen = latest.map(|degrees| degrees < FREEZING_BELOW[scale]);
    let limit = match (names(FREEZERS), names(FRIDGES)) {
        (false, false) => return None,
        // A fridge may have a freezer in it, which only the reading tells apart.
        (is_freezer, _) if is_frozen.unwrap_or(is_freezer) => FREEZER_LIMIT[scale],
        (true, false) => FREEZER_LIMIT[scale],
        (_, true) => FRIDGE_LIMIT[scale],
    };
    // A plug's own chip, or the compressor, is warm all the time.
    let is_inside = latest.is_none_or(|degrees| degrees < COLD_BELOW[scale]);
    is_inside.then_some(limit)
}
