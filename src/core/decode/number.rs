//! Numbers as devices and spreadsheets spell them. An ambiguous spelling is not read as a number.

/// What a value means as a number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ParsedNumber {
    /// Always finite.
    Value(f64),
    /// A word for on or off, or a boolean.
    Switch(bool),
    /// `null`, `nan`, `unavailable` and their like.
    Missing,
    Invalid,
}

/// A unit that a device may give another prefix as its value grows.
#[derive(Clone, Debug, PartialEq)]
pub struct Unit {
    pub base: String,
    /// The prefix, as a power of ten.
    pub power: i64,
}
crate::mirror!(Unit { base, power });

impl Unit {
    pub fn named(name: &str) -> Option<Self> {
        const BASES: &str = "w wh va vah var varh v a ah hz pa bar l l/h l/min g m m/s s j lx Ω ohm b bit b/s bit/s bps";
        const PREFIXES: [(char, i64); 10] = [
            ('µ', -6),
            ('μ', -6),
            ('u', -6),
            ('m', -3),
            ('c', -2),
            ('h', 2),
            ('k', 3),
            ('K', 3),
            ('M', 6),
            ('G', 9),
        ];
        let split = |&(prefix, power): &(char, i64)| Some((name.strip_prefix(prefix)?, power));
        let mut splits = std::iter::once((name, 0)).chain(PREFIXES.iter().filter_map(split));
        let (base, power) = splits.find(|(base, _)| listed(BASES, base))?;
        Some(Self {
            base: base.to_lowercase(),
            power,
        })
    }

    /// The unit that follows a number.
    pub(super) fn after(number: &str) -> Option<Self> {
        let mut parts = number.rsplit(|c: char| c.is_ascii_digit() || c.is_whitespace());
        Self::named(parts.next().filter(|unit| !unit.is_empty())?)
    }
}

/// With Excel's booleans in German, French, Spanish, Italian, Portuguese and Dutch.
const ON: &str = "on true yes open opened active enabled occupied detected locked home \
    wahr vrai verdadero vero verdadeiro waar";
const OFF: &str = "off false no closed close inactive disabled unoccupied undetected unlocked \
    not_home falsch faux falso onwaar";
const MISSING: &str = "null none nil na n/a n.a. <na> unknown unavailable undefined missing \
    offline error err ovf - -- --- – — ? #n/a #nv #div/0! #value! #num! #ref!";
/// The units that may touch their number. Any other letters there are more likely line noise.
const UNITS: &str = "c f v mv kv a ma w kw mw wh kwh mwh va kva var hz khz pa hpa kpa bar mbar \
    psi ppm ppb lx lux db dba dbm mm cm m km m3 l ml g kg s ms min h rpm m/s km/h mph l/s l/min \
    l/h m3/h ug/m3 w/m2 mm/h";

pub(super) fn listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|one| one.eq_ignore_ascii_case(word))
}

/// Whether somebody is there, if this is a presence sensor's word.
pub fn presence(text: &str) -> Option<bool> {
    let is_there = listed("home occupied detected present", text.trim());
    (is_there || listed("not_home unoccupied undetected away absent", text.trim()))
        .then_some(is_there)
}

/// Reads trimmed text. `decimal` is the decimal mark, `.` or `,`, where a table's is known.
pub(super) fn read(text: &str, decimal: Option<char>) -> ParsedNumber {
    let grouped = decimal == Some(',') && text.contains('.');
    match text.parse::<f64>() {
        Ok(value) if value.is_finite() && !grouped => ParsedNumber::Value(value),
        Ok(_) if !text.ends_with(|c: char| c.is_ascii_digit() || c == '.') => ParsedNumber::Missing,
        _ if text.contains(|c: char| c.is_ascii_digit()) && !text.starts_with('#') => {
            spelled(text, decimal).map_or(ParsedNumber::Invalid, ParsedNumber::Value)
        }
        _ if listed(ON, text) => ParsedNumber::Switch(true),
        _ if listed(OFF, text) => ParsedNumber::Switch(false),
        _ if text.is_empty() || listed(MISSING, text) => ParsedNumber::Missing,
        _ => ParsedNumber::Invalid,
    }
}

fn groups_digits(c: char) -> bool {
    matches!(c, ' ' | '\u{a0}' | '\u{202f}' | '\'' | '’')
}

/// A number with a decimal comma, grouped digits, a typeset minus, a currency or a unit.
fn spelled(text: &str, decimal: Option<char>) -> Option<f64> {
    let (sign, text) = match text.strip_prefix(['-', '−']) {
        Some(rest) => ("-", rest),
        None => ("", text.strip_prefix('+').unwrap_or(text)),
    };
    let text = text.strip_prefix(['$', '€', '£']).unwrap_or(text);
    let end =
        text.find(|c: char| !(c.is_ascii_digit() || c == '.' || c == ',' || groups_digits(c)));
    let digits = text[..end.unwrap_or(text.len())].trim_end();
    let (exponent, unit) = split_exponent(&text[digits.len()..]);
    if !is_unit(unit) {
        return None;
    }
    let plain = [decimal.unwrap_or('.'), decimal.map_or(',', other_mark)]
        .map(|mark| without_groups(digits, mark));
    let plain = match plain {
        // Without a known mark, `1,234` is two different numbers, and `1,234,567` may be three.
        [Some(_), _] if decimal.is_none() && digits.contains(',') && !digits.contains('.') => None,
        [None, Some(_)] if !digits.contains(',') && digits.matches('.').count() > 1 => None,
        [first, second] => first.or(second),
    }?;
    let value: f64 = format!("{sign}{plain}{exponent}").parse().ok()?;
    value.is_finite().then_some(value)
}

fn other_mark(mark: char) -> char {
    if mark == '.' { ',' } else { '.' }
}

fn split_exponent(text: &str) -> (&str, &str) {
    let Some(signed) = text.strip_prefix(['e', 'E']) else {
        return ("", text);
    };
    let digits = signed.strip_prefix(['+', '-']).unwrap_or(signed);
    let rest = digits.trim_start_matches(|c: char| c.is_ascii_digit());
    text.split_at(text.len() - rest.len())
}

/// The digits with a decimal point, if they are well grouped for this decimal mark.
fn without_groups(digits: &str, mark: char) -> Option<String> {
    let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, "0"));
    let groups: Vec<&str> = whole
        .split(|c| c == other_mark(mark) || groups_digits(c))
        .collect();
    let well_grouped = groups.len() == 1
        || (1..=3).contains(&groups[0].len())
            && !whole.starts_with('0')
            && groups[1..].iter().all(|group| group.len() == 3);
    let whole_fraction = !fraction.is_empty() && fraction.bytes().all(|b| b.is_ascii_digit());
    (well_grouped && whole_fraction && !digits.is_empty())
        .then(|| format!("{}.{fraction}", groups.concat()))
}

/// Whether what follows a number is nothing, or its unit.
fn is_unit(rest: &str) -> bool {
    const MAX_UNIT_CHARS: usize = 10;
    let unit = rest.trim_start();
    // A degree sign in Latin-1 arrives as the replacement character.
    if unit.is_empty() || matches!(unit, "\u{fffd}C" | "\u{fffd}F" | "° C" | "° F") {
        return true;
    }
    let symbol = |c| "°º%‰µμΩ℃℉€$£²³·".contains(c);
    let body = unit.strip_suffix(['2', '3']).unwrap_or(unit);
    let set_apart = unit.len() < rest.len() && unit.starts_with(char::is_alphabetic);
    (set_apart || unit.starts_with(symbol) || listed(UNITS, unit))
        && unit.chars().count() <= MAX_UNIT_CHARS
        && (body.len() == unit.len() || body.ends_with(['m', 's', '^']))
        && (body.chars()).all(|c| c.is_alphabetic() || symbol(c) || "/^()".contains(c))
}
