//! The public holidays of a country or a part of one, from 2000 to 2050.

use std::collections::BTreeSet;

/// A line for each region: its code, a colon, and its holidays. Each is the count of days since the one before, or
/// since 1970. The line of a country's part has only the days on which it differs from the country.
const TABLE: &str = include_str!(concat!(env!("OUT_DIR"), "/holidays.txt"));

#[derive(Debug, PartialEq)]
pub struct Holidays {
    /// Its code in ISO 3166, such as `DE` or `DE-BY`.
    pub region: String,
    /// Days since 1970, in order.
    days: Vec<i64>,
}

fn lines() -> impl Iterator<Item = (&'static str, &'static str)> {
    TABLE.lines().filter_map(|line| line.split_once(':'))
}

fn days_in_line(region: &str) -> Option<BTreeSet<i64>> {
    let (_, gaps) = lines().find(|(code, _)| *code == region)?;
    let mut day = 0;
    let add = |gap: &str| {
        day += gap.parse::<i64>().ok()?;
        Some(day)
    };
    gaps.split_whitespace().map(add).collect()
}

impl Holidays {
    /// Takes a code in any letter case. An error says which codes there are.
    pub fn of(code: &str) -> Result<Self, String> {
        let region = code.trim().to_uppercase().replace('_', "-");
        let country = region.split('-').next().unwrap_or_default();
        let Some(mut days) = days_in_line(country) else {
            return Err("the two-letter code of a country that angd has holidays for, such as \"DE\" or \"GB\", \
                or that of a part of one, such as \"DE-BY\"".into());
        };
        if region != country {
            let is_own = |code: &&str| code.starts_with(country);
            let codes = || Vec::from_iter(lines().map(|(code, _)| code).filter(is_own));
            let own = days_in_line(&region).ok_or_else(|| format!("one of {}", codes().join(", ")));
            days = &days ^ &own?;
        }
        let days = days.into_iter().collect();
        Ok(Self { region, days })
    }

    /// `day` counts the local days since 1970.
    pub fn has(&self, day: i64) -> bool {
        self.days.binary_search(&day).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::DAY;

    fn is_holiday(region: &str, date: &str) -> bool {
        let midnight: jiff::Timestamp = format!("{date}T00:00Z").parse().unwrap();
        Holidays::of(region)
            .unwrap()
            .has(midnight.as_microsecond() / DAY)
    }

    #[test]
    fn a_part_of_a_country_has_its_own_holidays_and_may_lack_the_countrys() {
        for (region, date, expected) in [
            ("DE", "2027-03-26", true),
            ("DE", "2027-01-06", false),
            ("de_by", "2027-01-06", true),
            ("DE-BY", "2027-10-03", true),
            ("DE-BY", "2027-01-07", false),
            ("US", "2026-10-12", true),
            ("US-FL", "2026-10-12", false),
            ("AU-VIC", "2026-11-03", true),
            ("AT-9", "2050-12-26", true),
        ] {
            assert_eq!(is_holiday(region, date), expected, "{region} {date}");
        }
    }

    #[test]
    fn an_unknown_part_is_answered_with_those_that_there_are() {
        assert!(Holidays::of("DE-XX").unwrap_err().contains("DE-BY, "));
        assert!(Holidays::of("Germany").is_err() && Holidays::of("").is_err());
    }
}
