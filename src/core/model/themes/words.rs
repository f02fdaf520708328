//! A message to its words, without its secrets, or the numbers, ids and addresses that differ every time.

use unicode_segmentation::UnicodeSegmentation;

use super::secrets::without_secrets;
use super::tuning::{
    MAX_HEX_LETTERS, MAX_SHORT_STEM_BYTES, MAX_WORD_BYTES, MAX_WORDS, MIN_HEX_GROUPS,
};
/// The one word of a message that has none, so that such messages are a kind of their own.
const NO_WORDS: &str = "(no words)";

/// The words of a message by Unicode's rules (UAX 29), in folded case. There is at least one.
pub fn words(text: &str) -> Vec<String> {
    let text = without_addresses(&without_secrets(text));
    let mut words: Vec<String> = (text.unicode_words())
        .flat_map(|word| {
            // `req_8f3a` is a word and an id, while `TIME_TICK` is one name.
            let has_digit = word.contains(char::is_numeric);
            word.split(move |c| c == ':' || (has_digit && matches!(c, '_' | '.')))
        })
        .filter_map(name)
        .map(fold)
        .filter(|word| word.len() <= MAX_WORD_BYTES)
        .take(MAX_WORDS)
        .collect();
    if words.is_empty() {
        words.push(NO_WORDS.into());
    }
    words
}

/// Addresses go first, because Unicode's rules would cut them into pieces that pass for words.
fn without_addresses(text: &str) -> String {
    let in_address = |c: char| c.is_ascii_alphanumeric() || ".:/\\@_-+%~?&".contains(c);
    let mut kept = String::with_capacity(text.len());
    let mut in_query = false;
    for piece in text.split_inclusive(|c| !in_address(c)) {
        let run = piece.trim_end_matches(|c| !in_address(c));
        let dropped = in_query || is_address(run);
        in_query = dropped && run.contains(['?', '&']) && piece.ends_with('=');
        kept.push_str(if dropped { &piece[run.len()..] } else { piece });
    }
    kept
}

/// A URL, an e-mail address, a path, or groups of hex digits such as a MAC address or a UUID.
fn is_address(run: &str) -> bool {
    let groups = || run.split([':', '-', '.']).filter(|group| !group.is_empty());
    let is_hex = |group: &str| group.bytes().all(|b| b.is_ascii_hexdigit());
    run.starts_with('/')
        || (run.contains(['@', '/', '\\'])
            && (run.contains('@') || run.matches(['/', '\\']).count() > 1))
        || groups().filter(|group| is_hex(group)).count() >= MIN_HEX_GROUPS
}

/// The part of a word that is a name: `node` of `node388`, all of `co2`, and none of `8f3a`.
fn name(word: &str) -> Option<&str> {
    let stem = word.trim_end_matches(char::is_numeric);
    if stem.contains(char::is_numeric) || !stem.contains(char::is_alphabetic) {
        return None;
    }
    let is_hex = stem.bytes().all(|b| b.is_ascii_hexdigit());
    match word.len() - stem.len() {
        0 => (!is_hex || stem.len() <= MAX_HEX_LETTERS).then_some(word),
        _ if is_hex || stem.len() == 1 => None,
        1 if stem.len() <= MAX_SHORT_STEM_BYTES => Some(word),
        _ => Some(stem),
    }
}

/// By way of upper case, so that `Straße` and `STRASSE` meet.
fn fold(word: &str) -> String {
    if word.is_ascii() {
        word.to_ascii_lowercase()
    } else {
        word.to_uppercase().to_lowercase()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_split_by_unicode_rules_and_folded() {
        for (text, expected) in [
            (
                "Pump OVERHEATED, can't re-start!",
                "pump overheated can't re start",
            ),
            (
                "Straße STRASSE Ошибка ΟΔΟΣ οδος",
                "strasse strasse ошибка οδος οδος",
            ),
            ("温度http://a.example/x高", "温 度 高"),
            ("action:intent.TIME_TICK", "action intent.time_tick"),
            (
                "CO2 high on eth0, I/O bad: decade",
                "co2 high on eth0 i o bad decade",
            ),
            ("", NO_WORDS),
            ("12 34.5 -- ٣٤", NO_WORDS),
        ] {
            assert_eq!(words(text).join(" "), expected);
        }
    }

    #[test]
    fn numbers_ids_and_addresses_are_left_out() {
        for noise in [
            "-1.5e3 0xDEAD 250ms ffffffff",
            "2024-05-01T10:00:00Z",
            "172.16.96.116:47696",
            "fe80::abcd:ef:1%eth0",
            "DE:AD:BE:EF:00:FA",
            "550e8400-abcd-41d4-face-446655440000",
            "https://example.com/a/b?token=xyz&user=kim",
            "kim@example.com",
            "/var/log/syslog C:\\Users\\kim",
            "k3xqz9pw",
        ] {
            let found = words(&format!("lost {noise} again"));
            assert_eq!(found, ["lost", "again"], "{noise}");
        }
        let stems = words("node388 pump1 req_8f3a core.61");
        assert_eq!(stems, ["node", "pump", "req", "core"]);
    }

    #[test]
    fn a_huge_message_gives_a_bounded_list() {
        assert_eq!(words(&"word ".repeat(10_000)).len(), MAX_WORDS);
        assert_eq!(words(&"z".repeat(10_000)), [NO_WORDS]);
    }
}
