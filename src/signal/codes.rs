//! The numbers that firmware sends when it has no reading.

/// Whether a value has the digits of a register's limit (127, 255, 32767, 65535 and so on), of a
/// row of nines, or of a DS18B20 at power-on, wherever its decimal point is.
///
/// That never makes a value doubted. It only keeps a doubted one from being believed.
pub fn is_spelt_like_a_code(value: f64) -> bool {
    let digits = |number: f64| number / 10f64.powf(number.log10().floor());
    let limits = [7, 8, 15, 16, 23, 24, 31, 32].map(|bits| 2f64.powi(bits));
    let limits = limits.into_iter().flat_map(|limit| [limit - 1.0, limit]);
    let nines = (3..8).map(|count| 10f64.powi(count) - 1.0);
    let own = digits(value.abs());
    limits
        .chain(nines)
        .chain([85.0])
        .any(|code| (own / digits(code) - 1.0).abs() < 2e-7)
}
