//! The numbers that firmware sends when it has no reading.
//!
//! A value's digits never make it doubted. They only keep a doubted one from being believed.

/// A DS18B20 at power-on, in degrees Celsius and Fahrenheit.
const POWER_ON: [f64; 2] = [85.0, 185.0];
/// The limits of a signed and an unsigned byte, and the widths of the wider registers and converters.
const BYTE_LIMITS: [f64; 4] = [127.0, 128.0, 255.0, 256.0];
const REGISTER_BITS: [i32; 8] = [10, 12, 15, 16, 23, 24, 31, 32];
/// The lengths of the rows of nines, from 999 on.
const NINES_DIGITS: std::ops::Range<i32> = 3..8;
/// Digits are the same within this share of the value, which allows for an `f32`.
const ROUNDING: f64 = 2e-7;

/// The power of ten that makes `value` of `code`, if they have the same digits.
fn shift(value: f64, code: f64) -> Option<f64> {
    let factor = 10f64.powf(value.abs().log10().floor() - code.log10().floor());
    ((value.abs() / factor / code - 1.0).abs() < ROUNDING).then_some(factor)
}

/// Whether a value is a short code as it stands, or has the digits of a row of nines or of a wider
/// register's limit (4095, 32767, 65535 and so on), wherever its decimal point is.
pub fn is_code(value: f64) -> bool {
    let limits = REGISTER_BITS.map(|bits| 2f64.powi(bits));
    let limits = limits.into_iter().flat_map(|limit| [limit - 1.0, limit]);
    let nines = NINES_DIGITS.map(|count| 10f64.powi(count) - 1.0);
    POWER_ON.contains(&value.abs())
        || BYTE_LIMITS.contains(&value.abs())
        || limits.chain(nines).any(|code| shift(value, code).is_some())
}

/// If a value is a short code with its decimal point moved, what its last digit is then worth: 10 for 850,
/// which may be 85 degrees in tenths. Real values have such digits too.
pub fn unit_as_short_code(value: f64) -> Option<f64> {
    // Temperatures are sent in tenths or thousandths of a degree, never in tens.
    let degree = shift(value, POWER_ON[0]).filter(|unit| *unit >= 1.0);
    degree.or_else(|| BYTE_LIMITS.into_iter().find_map(|code| shift(value, code)))
}
