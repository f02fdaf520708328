//! How devices' names are searched and ordered: whatever their case and accents, and with numbers by their value.

use std::cmp::Ordering;
use std::iter::Peekable;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

fn letters(text: &str) -> impl Iterator<Item = char> {
    let bare = text.nfd().filter(|letter| !is_combining_mark(*letter));
    bare.flat_map(char::to_lowercase)
}

/// What a user has typed to find something.
pub struct Search(String);

impl Search {
    pub fn new(typed: &str) -> Self {
        Self(letters(typed.trim()).collect())
    }

    pub fn finds(&self, text: &str) -> bool {
        match text.is_ascii() {
            _ if self.0.is_empty() => true,
            true => text.to_ascii_lowercase().contains(&self.0),
            false => String::from_iter(letters(text)).contains(&self.0),
        }
    }
}

/// The next letter, or for a run of digits `0` and its value.
fn token(letters: &mut Peekable<impl Iterator<Item = char>>) -> Option<(char, u128)> {
    if !letters.peek()?.is_ascii_digit() {
        return letters.next().map(|letter| (letter, 0));
    }
    let digits = std::iter::from_fn(|| letters.next_if(char::is_ascii_digit)?.to_digit(10));
    let append = |number: u128, digit: u32| number.saturating_mul(10).saturating_add(digit.into());
    Some(('0', digits.fold(0, append)))
}

/// Puts `pump-2` before `pump-10`, and `Ärmel` before `bad`.
pub fn name_order(one: &str, other: &str) -> Ordering {
    // A fleet's names mostly start alike. That part is skipped, up to where no number or letter is cut.
    let same = one.bytes().zip(other.bytes()).take_while(|(a, b)| a == b);
    let is_whole = |byte: &u8| byte.is_ascii() && !byte.is_ascii_digit();
    let cut = one.as_bytes()[..same.count()].iter().rposition(is_whole);
    let [first, second] = [one, other].map(|name| {
        let mut rest = letters(&name[cut.map_or(0, |at| at + 1)..]).peekable();
        std::iter::from_fn(move || token(&mut rest))
    });
    first.cmp(second).then_with(|| one.cmp(other))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn names_are_ordered_as_people_count_and_spell() {
        let names = [
            "Ärmel", "bad", "pump", "pump-2", "Pump-3", "pump-10", "pump-10a", "Zoo",
        ];
        assert!(names.is_sorted_by(|a, b| name_order(a, b).is_lt()));
    }

    #[test]
    fn a_search_ignores_case_accents_and_spaces_around_it() {
        for typed in ["kuche", " KÜCHE ", "ku\u{308}che"] {
            let search = Search::new(typed);
            assert!(
                search.finds("Die Küche") && search.finds("Ku\u{308}che") && search.finds("kuche")
            );
            assert!(!search.finds("Keller"));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn the_order_is_total(mut names in prop::collection::vec("[aAä01\u{301}-]{0,5}", 12)) {
            names.sort_by(|a, b| name_order(a, b));
            for (place, one) in names.iter().enumerate() {
                for other in &names[place..] {
                    prop_assert_eq!(name_order(one, other).is_lt(), one != other);
                }
            }
        }
    }
}
