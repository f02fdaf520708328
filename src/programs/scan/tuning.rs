//! The constants by which a scan judges what it hears, and chooses models for it.

use std::ops::Range;

use angd_core::time::{DAY, HOUR, MINUTE, Micros};

// Reading a payload.

/// A list of up to this many values is taken for channels or phases, and a longer one for a history or a forecast.
pub const CHANNELS: usize = 4;
/// A value that would be a time further than this from now is some other number.
pub const MAX_TIME_OFFSET: Micros = 366 * DAY;
/// A record's time this close to now comes from a clock that is set.
pub const MAX_CLOCK_ERROR: Micros = 2 * MINUTE;
/// A list with a time further ahead than this is a forecast, and not a list of readings.
pub const FORECAST_LEAD: Micros = HOUR;
/// The same for local times, whose zone may be 14 hours ahead of UTC.
pub const LOCAL_FORECAST_LEAD: Micros = 15 * HOUR;

// Judging a value.

/// Messages that all come within these seconds are one burst, and show no interval.
pub const BURST_SECONDS: f64 = 0.5;
/// The most values that are kept of a field that may name the sender. An `id` that takes this many is a message number.
pub const ENOUGH_SENDERS: usize = 64;
/// After this many equal values, an unfamiliar field is taken for a setting.
pub const STEADY_VALUES: u64 = 10;
/// A fall to this share of the value before, or less, is a meter's reset.
pub const RESET_SHARE: f64 = 0.01;
/// A value that is named as a meter is one if it has this many rises for each fall, which may be a glitch.
pub const RISES_PER_FALL: u64 = 10;
/// After this many rises and no fall, a comment suggests a meter. Fewer in a row are common in any reading.
pub const SUGGESTIVE_RISES: u64 = 5;
/// Air is cooler than this, in °C. A higher temperature is not a room's, or is in °F.
pub const MAX_AIR_CELSIUS: f64 = 45.0;
/// Without a unit, the powers of a home's meter are in kW if they all are below this, and one has a fraction.
pub const MAX_HOME_KILOWATTS: f64 = 30.0;
/// From Japan's 100 V to the most that a 240 V supply may have.
pub const MAINS_VOLTS: Range<f64> = 90.0..265.0;

// Choosing models.

/// The most models that the starter config turns on, so that it stays short.
pub const MAX_MODELS: usize = 12;
/// The most models that it lists, including those that are commented out.
pub const MAX_SHOWN: usize = 100;
/// The most values that the watch of one machine is given.
pub const MAX_WATCHED: usize = 32;
/// In °C and in °F: the limits of a freezer and of a fridge.
pub const FREEZER_LIMIT: [f64; 2] = [-12.0, 10.0];
pub const FRIDGE_LIMIT: [f64; 2] = [10.0, 50.0];
/// For how long either may be passed. A defrost takes up to 45 minutes, and the air needs a while to cool after it.
pub const COLD_LIMIT_FOR: &str = "90m";
/// In °C and in °F: a reading below the first is a freezer's, and one above the second is from inside neither.
pub const FREEZING_BELOW: [f64; 2] = [-5.0, 23.0];
pub const COLD_BELOW: [f64; 2] = [15.0, 59.0];
/// The horizon of a curve of power: today and tomorrow.
pub const CURVE_HORIZON: &str = "48h";
/// A Statestream sends only changes, and `unavailable` for a sensor that is gone. So a value that may rest for
/// a season, such as an export or a heat pump's power, must not go stale.
pub const RESTING_STALE: &str = "365d";
/// That for a value that changes every day. It outlasts a night, and still tells when Home Assistant has stopped.
pub const DAILY_STALE: &str = "1d";
/// The horizon for a room's air, which changes slowly however often it is reported.
pub const ROOM_HORIZON: &str = "1h";
/// For other values: a bound on a sensor's interval in seconds, and the horizon and the step for sensors below it.
pub const HORIZONS: [(f64, &str, &str); 4] = [
    (0.5, "10s", "1s"),
    (5.0, "1m", "10s"),
    (60.0, "15m", "1m"),
    (f64::INFINITY, "30m", "5m"),
];
