//! Takes passwords, tokens and keys out of a message, by the names in front of them.

use std::borrow::Cow;
use std::ops::Range;

use super::tuning::MAX_SECRET_NAMES;

/// What follows one of these is a secret, also if it is part of a longer name. In lower case.
const SURE: [&str; 28] = [
    "password",
    "passwd",
    "passphrase",
    "passcode",
    "pwd",
    "secret",
    "token",
    "credential",
    "authorization",
    "authorisation",
    "bearer",
    "cookie",
    "private key",
    "private_key",
    "privatekey",
    "passwort",
    "kennwort",
    "wachtwoord",
    "mot de passe",
    "contraseña",
    "senha",
    "lösenord",
    "hasło",
    "пароль",
    "密码",
    "密碼",
    "パスワード",
    "비밀번호",
];
/// These are also ordinary words, or parts of them, so they count only as whole words, and for one value.
/// The last two are options of commands.
const LIKELY: [&str; 15] = [
    "key",
    "keys",
    "pass",
    "pw",
    "psk",
    "pin",
    "puk",
    "otp",
    "auth",
    "jwt",
    "creds",
    "signature",
    "sessionid",
    " -p",
    " -u",
];
/// Words that stand between a name and its value.
const LINKS: [&str; 9] = [
    "is", "was", "set", "changed", "to", "code", "basic", "digest", "bearer",
];

/// A name by its number: first those of `SURE`, and then those of `LIKELY`.
const fn name(number: usize) -> &'static str {
    match number.checked_sub(SURE.len()) {
        None => SURE[number],
        Some(number) => LIKELY[number],
    }
}

/// For a name's first and second byte, a bit for each name that has this byte there. Every byte of every
/// message is looked up, and few get further.
static STARTS: [[u64; 256]; 2] = {
    let (mut starts, mut number) = ([[0; 256]; 2], 0);
    while number < SURE.len() + LIKELY.len() {
        let bytes = name(number).as_bytes();
        starts[0][bytes[0] as usize] |= 1 << number;
        starts[1][bytes[1] as usize] |= 1 << number;
        number += 1;
    }
    starts
};

/// The text with a space in place of each secret.
pub fn without_secrets(text: &str) -> Cow<'_, str> {
    let text = without_logins(text);
    let lower = lower_case(&text);
    // The text is in `kept` or left out up to `from`.
    let (mut kept, mut from, mut searched) = (String::new(), 0, 0);
    for _ in 0..MAX_SECRET_NAMES {
        // What passed for a value may be a name itself, as in `auth token: …`, so it is searched too.
        let Some((name, is_sure)) = find_name(&text, &lower, searched) else {
            return if from == 0 {
                text
            } else {
                (kept + &text[from..]).into()
            };
        };
        if from <= name.start {
            kept.extend([&text[from..name.end], " "]);
        }
        // In a URL or a path, a value has no spaces.
        let run = text[searched..name.start].rsplit(is_boundary).next();
        let in_address = run.is_some_and(|run| run.starts_with('/') || run.contains("://"));
        let after = &text[name.end..];
        let is_option = text[name.start..].starts_with(" -");
        let rest = match is_option && after.starts_with(char::is_alphanumeric) {
            true => after.trim_start_matches(|c: char| !c.is_whitespace()),
            false => after_value(after, is_sure && !in_address),
        };
        (from, searched) = (from.max(text.len() - rest.len()), name.end);
    }
    kept.into()
}

/// Where the first name of a secret ends.
pub fn end_of_first_name(text: &str) -> Option<usize> {
    find_name(text, &lower_case(text), 0).map(|(name, _)| name.end)
}

fn is_boundary(c: char) -> bool {
    c.is_whitespace() || c == '"'
}

/// Without the `user:password` of each `user:password@host`.
fn without_logins(text: &str) -> Cow<'_, str> {
    if !text.contains('@') {
        return text.into();
    }
    let runs = text.split_inclusive(is_boundary);
    runs.map(|run| match run.rfind('@') {
        Some(at) if run[..at].contains(':') => &run[at..],
        _ => run,
    })
    .collect()
}

/// Each character keeps its place, so the few whose lower case has another length stay as they are.
fn lower_case(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let lower = |c: char| {
        c.to_lowercase()
            .find(|lower| lower.len_utf8() == c.len_utf8())
    };
    text.chars().map(|c| lower(c).unwrap_or(c)).collect()
}

/// The first name at or after `from`, and whether it is `SURE`.
fn find_name(text: &str, lower: &str, from: usize) -> Option<(Range<usize>, bool)> {
    // `wifiPass` has two words, and `bypass` one.
    let is_edge = |at: usize| match (text[..at].chars().next_back(), text[at..].chars().next()) {
        (Some(a), Some(b)) if a.is_ascii_alphanumeric() && b.is_ascii_alphabetic() => {
            !a.is_ascii_uppercase() && b.is_ascii_uppercase()
        }
        _ => true,
    };
    let bytes = lower.as_bytes();
    for (start, pair) in (from..).zip(bytes[from..].windows(2)) {
        let mut numbers = STARTS[0][usize::from(pair[0])] & STARTS[1][usize::from(pair[1])];
        while numbers != 0 {
            let number = numbers.trailing_zeros() as usize;
            numbers &= numbers - 1;
            let (name, is_sure) = (name(number), number < SURE.len());
            let end = start + name.len();
            // `apikey` and `appkey` are written as one word, and an option may have its value attached.
            let is_anywhere = is_sure || name.starts_with(" -");
            if bytes[start..].starts_with(name.as_bytes())
                && (is_anywhere || is_edge(end) && (name == "key" || is_edge(start)))
            {
                return Some((start..end, is_sure));
            }
        }
    }
    None
}

/// What is left of the text after a name once its value is gone. A password may hold spaces, so after a sure
/// name only quotes or the next `field=` show where it ends.
fn after_value(text: &str, is_sure: bool) -> &str {
    let text = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_-.".contains(c));
    let text = text.strip_prefix(['"', '\'']).unwrap_or(text);
    let mut value = text.trim_start_matches(|c: char| c.is_whitespace() || ":=>-]".contains(c));
    let sign = &text[..text.len() - value.len()];
    let after_run = |text| str::trim_start_matches(text, |c: char| !c.is_whitespace());
    if !is_sure {
        while let Some((word, rest)) = value.split_once(char::is_whitespace)
            && (LINKS.iter()).any(|link| link.eq_ignore_ascii_case(word.trim_end_matches(':')))
        {
            value = rest.trim_start();
        }
    }
    match after_quotes(value) {
        Some(rest) if !is_sure || sign.contains([':', '=']) => rest,
        _ if !is_sure => after_run(value),
        _ if sign == "=" => {
            let mut rest = after_run(value);
            while !rest.is_empty() && !starts_with_field(rest.trim_start()) {
                rest = after_run(rest.trim_start());
            }
            rest
        }
        _ => "",
    }
}

/// The text after the quoted value that it starts with, if it does. A quote that never closes leaves none.
fn after_quotes(text: &str) -> Option<&str> {
    let quote = text.chars().next().filter(|c| "\"'`".contains(*c))?;
    let mut is_escaped = false;
    let closing = text[1..].split_once(|c| {
        let closes = c == quote && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        closes
    });
    // SQL and shells write a quote in a value by closing the quotes and opening them again.
    let rest = closing.map_or("", |(_, rest)| rest);
    let has_ended = rest.starts_with(|c: char| c.is_whitespace() || ",;)]}".contains(c));
    Some(if has_ended { rest } else { "" })
}

fn starts_with_field(text: &str) -> bool {
    let rest = text.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
    let value = rest.strip_prefix('=').filter(|_| rest.len() < text.len());
    value.is_some_and(|value| value.starts_with(|c: char| c != '=' && !c.is_whitespace()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::model::themes::words;

    #[test]
    fn what_follows_the_name_of_a_secret_is_no_word() {
        for (text, expected) in [
            ("login password=tulip", "login password"),
            ("PASSWORD=tulip in bloom user=kim", "password user kim"),
            ("password: tulip in bloom", "password"),
            ("password:\n  tulip", "password"),
            ("the password for kim is tulip", "the password"),
            ("password 'rose' changed to 'tulip'", "password"),
            (r#"{"token": "tu\" lip", "msg":"up"}"#, "token msg up"),
            (r#"{\"token\":\"tulip\"}"#, "token"),
            ("secret='tu''lip rose' set", "secret"),
            ("token=\"tulip rose", "token"),
            ("<password>tulip</password>", "password"),
            ("Authorization: Bearer tulip", "authorization"),
            ("auth: Basic tulip sent", "auth sent"),
            ("auth token: tulip", "auth"),
            ("Cookie: a=rose; b=tulip", "cookie"),
            ("api_key=tulip sent", "api_key sent"),
            ("X-Api-Key: tulip sent", "x api key sent"),
            ("APIKEY tulip sent", "apikey sent"),
            ("the key is tulip", "the key"),
            ("wifiPass => 'tulip rose' set", "wifipass set"),
            ("clientSecretValue=tulip", "clientsecret"),
            (
                "mosquitto_pub -u kim -P tulip failed",
                "mosquitto_pub u p failed",
            ),
            ("lost mqtt://kim:tu!lip@broker again", "lost again"),
            ("lost kim:tu#lip@broker again", "lost again"),
            ("GET /a?access_token=tu!lip failed", "get failed"),
            ("BEGIN PRIVATE KEY-----\nrose\ntulip", "begin private key"),
            ("ПАРОЛЬ: тюльпан", "пароль"),
            ("密码是tulip", "密 码"),
            (
                "bypass spinning keyboard passed",
                "bypass spinning keyboard passed",
            ),
        ] {
            assert_eq!(words(text).join(" "), expected, "{text}");
        }
    }

    #[test]
    fn an_options_value_is_left_out_also_where_it_is_attached() {
        for text in ["mysql -p s3cr!t started", "mysql -ps3cr!t started"] {
            let kept = super::without_secrets(text);
            let kept = Vec::from_iter(kept.split_whitespace());
            assert_eq!(kept, ["mysql", "-p", "started"]);
        }
    }

    proptest! {
        #[test]
        fn no_text_around_it_brings_a_password_back(
            before in "(key|token|pin|[ =:@/\"'\\\\İßẞ密a]){0,12}",
            after in "(key|token|[ =:@/\"'\\\\İßẞ密a]){0,12}",
        ) {
            let found = words(&format!("{before} password=tulip {after}"));
            prop_assert!(!found.contains(&"tulip".to_owned()), "{found:?}");
        }
    }
}
