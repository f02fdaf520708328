//! Instances' keys as people type them.

use angd_core::engine::InstanceListing;
use angd_core::fault::printable;
use angd_core::topic::{self, Filter, read_key};
use anyhow::bail;

/// How many similar keys are suggested for one that matches nothing.
const NEAR: usize = 5;

/// What a message to the user calls a model, or one of its instances.
pub fn name(model: &str, key: &str) -> String {
    let model = format!("model \"{}\"", printable(model, 100));
    match key {
        "" => model,
        _ => format!("instance \"{}\" of {model}", printable(&read_key(key), 200)),
    }
}

pub fn names(model: &str, keys: &[String]) -> String {
    match keys {
        [key] => name(model, key),
        _ => format!("{} instances of {}", keys.len(), name(model, "")),
    }
}

/// The key with this number of `levels` that `text` stands for, as a device's name or as in a topic.
pub fn key_of(text: &str, levels: usize) -> Option<String> {
    let parts: Vec<_> = match levels {
        1 => vec![topic::read_part(text)],
        _ => text.split('/').map(topic::read_part).collect(),
    };
    let mut key = String::new();
    topic::write_key(
        &mut key,
        &parts.iter().map(|part| &**part).collect::<Vec<_>>(),
    );
    (parts.len() == levels && !text.is_empty()).then_some(key)
}

/// `*` stands for any text.
fn fits(pattern: &str, text: &str) -> bool {
    let [first, middle @ .., last] = &pattern.split('*').collect::<Vec<_>>()[..] else {
        return false;
    };
    let rest = text.strip_prefix(first);
    let rest = middle
        .iter()
        .fold(rest, |rest, piece| Some(rest?.split_once(piece)?.1));
    rest.is_some_and(|rest| rest.ends_with(last))
}

/// The one key that is spelt so, or else those that fit it as a pattern; without one, all.
pub fn matching(listing: &InstanceListing, typed: Option<&str>) -> Vec<String> {
    let keys = || listing.members.keys();
    let Some(typed) = typed else {
        return keys().cloned().collect();
    };
    let named = keys().find(|key| read_key(key) == typed);
    if let Some(key) = named.or_else(|| keys().find(|key| *key == typed)) {
        return vec![key.clone()];
    }
    let level = |level: &str| match level {
        "+" | "#" => level.to_owned(),
        _ => key_of(level, 1).unwrap_or_default(),
    };
    let filter = Filter::new(&typed.split('/').map(level).collect::<Vec<_>>().join("/")).ok();
    let is_meant = |key: &&String| {
        fits(typed, &read_key(key))
            || filter
                .as_ref()
                .is_some_and(|filter| filter.captures(key).is_some())
    };
    keys().filter(is_meant).cloned().collect()
}

pub fn check_model(listing: &InstanceListing, model: &str) -> anyhow::Result<()> {
    if !listing.models.contains(model) {
        let model = printable(model, 100);
        let known = Vec::from_iter(listing.models.iter().cloned()).join(", ");
        bail!("there is no model \"{model}\"; the daemon has: {known}");
    }
    Ok(())
}

/// As `matching`, where finding none is an error that lists the near ones.
pub fn find_with_unloaded(
    listing: &InstanceListing,
    model: &str,
    typed: Option<&str>,
) -> anyhow::Result<Vec<String>> {
    check_model(listing, model)?;
    let found = matching(listing, typed);
    if !found.is_empty() {
        return Ok(found);
    }
    let (typed, model_name) = (printable(typed.unwrap_or_default(), 200), name(model, ""));
    let (wanted, keys) = (typed.to_lowercase(), matching(listing, None));
    let mut near: Vec<_> = keys
        .iter()
        .map(|key| printable(&read_key(key), 200))
        .collect();
    near.sort_by_cached_key(|key| {
        let key = key.to_lowercase();
        (!key.contains(&wanted), strsim::osa_distance(&key, &wanted))
    });
    near.truncate(NEAR);
    match &near[..] {
        [] => bail!("{model_name} has no instance yet"),
        [only] if only.is_empty() => bail!("{model_name} has only one instance; leave out the key"),
        _ => bail!(
            "{model_name} has no instance \"{typed}\"; the nearest are \"{}\"",
            near.join("\", \"")
        ),
    }
}

/// Those of them that are in memory.
pub fn find(
    listing: &InstanceListing,
    model: &str,
    typed: Option<&str>,
) -> anyhow::Result<Vec<String>> {
    let found = find_with_unloaded(listing, model, typed)?.into_iter();
    let (unloaded, loaded): (Vec<_>, Vec<_>) =
        found.partition(|key| listing.member(key).is_unloaded);
    if loaded.is_empty() {
        bail!(
            "nothing was done for {}: after a long silence, an unloaded instance can only be reset or renamed until its \
             next reading",
            names(model, &unloaded)
        );
    }
    Ok(loaded)
}

pub fn find_one(
    listing: &InstanceListing,
    model: &str,
    typed: Option<&str>,
) -> anyhow::Result<String> {
    only(model, find(listing, model, typed)?)
}

/// The one of the `keys` that were found.
pub fn only(model: &str, keys: Vec<String>) -> anyhow::Result<String> {
    match &keys[..] {
        [key] => Ok(key.clone()),
        keys => bail!(
            "that fits {} instances, such as {}; give the key of one",
            keys.len(),
            name(model, &keys[0])
        ),
    }
}
