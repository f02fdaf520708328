//! The status in plain words, the same on the page and in `angd status`.

use angd_core::cluster::PARTITIONS;
use angd_core::config::closest;
use angd_core::engine::{Lacking, ModelStatus};
use angd_core::fault::{Reason, printable};
use angd_core::model::{CurveOutlook, Dropped, InstanceState, InstanceStatus};
use angd_core::time::{SECOND, spell};

use super::{ClusterHealth, Health, UndeliveredStatus};

/// How long lost predictions stay a problem: long enough to span the usual steps of a forecast.
const RECENT_SECONDS: u64 = 3600;

/// A sentence on each thing that is wrong with the daemon.
pub fn problems(health: &Health) -> Vec<String> {
    let broker = |why| format!("Cannot use the broker ({}): {why}", health.broker);
    let rival = |id| {
        format!(
            "Another angd, with the client id \"{id}\", publishes under the same prefix. Stop one, or give it another prefix under [mqtt]."
        )
    };
    let disk = |why| format!("What angd learns is not being saved: {why}");
    let config = |why| format!("The last reload was refused, so the old config still runs: {why}");
    let stuck = "The engine is stuck, and predicts nothing. See the log, and restart angd.";
    let ahead = "The disk cannot keep up, so readings are acknowledged before they are synced. \
        A power cut could lose the last 5 s of them.";
    let loss = |what| format!("The stored state is not whole: {what}");
    let problems = [
        health.engine_stuck.then(|| stuck.to_owned()),
        health.broker_problem.as_ref().map(broker),
        health.rival.as_ref().map(rival),
        health.disk_problem.as_ref().map(disk),
        health.acknowledging_ahead.then(|| ahead.to_owned()),
        health.config_problem.as_ref().map(config),
        health.misfit.clone(),
    ];
    let lost = health.undelivered.iter().filter_map(undelivered);
    let problems = problems.into_iter().flatten().chain(lost);
    let problems = problems.chain(health.feed_problems.iter().cloned());
    let problems = problems.chain(health.state_losses.iter().map(loss));
    let problems = health.cluster.iter().flat_map(of_cluster).chain(problems);
    problems.map(|problem| printable(&problem, 1000)).collect()
}

/// A sentence on each problem of the cluster and of its other nodes.
fn of_cluster(cluster: &ClusterHealth) -> Vec<String> {
    if let Some(why) = &cluster.problem {
        return vec![format!(
            "Cannot use JetStream, so this node acknowledges and predicts nothing: {why}"
        )];
    }
    let mut problems = Vec::new();
    for node in &cluster.nodes {
        let name = &node.name;
        if let Some(what) = &node.halt {
            problems.push(format!("Node {name} {what}"));
        }
        if let Some(why) = &node.snapshot_problem {
            problems.push(format!(
                "Node {name} cannot write snapshots, so the journal grows: {why}"
            ));
        }
    }
    if cluster.unserved > 0 {
        let count = cluster.unserved;
        problems.push(format!("{count} of {PARTITIONS} partitions are on their way to a node. Their instances are not shown, and their readings wait in the journal."));
    }
    for node in cluster.nodes.iter().filter(|one| one.name != cluster.node) {
        let named = |problem| format!("Node {}: {problem}", node.name);
        problems.extend(node.problems.iter().map(named));
    }
    problems
}

fn predictions_were(count: u64) -> String {
    match count {
        1 => "1 prediction was".to_owned(),
        _ => format!("{count} predictions were"),
    }
}

fn undelivered(lost: &UndeliveredStatus) -> Option<String> {
    (lost.seconds_ago <= RECENT_SECONDS).then(|| {
        let (count, ago) = (predictions_were(lost.count), lost.seconds_ago as i64);
        let (ago, example) = (spell(ago * SECOND), &lost.example);
        format!("{count} not delivered, the latest {ago} ago: {example}")
    })
}

/// The problem of a model that has made predictions which could not be published.
pub fn withheld(model: &str, dropped: &[Dropped]) -> Option<String> {
    let found = dropped.iter().find(|one| one.reason == Reason::NotFinite)?;
    let (count, example) = (predictions_were(found.count), &found.example);
    Some(format!(
        "Model {model}: {count} not finite, and so not published. The latest: {example}"
    ))
}

/// The problem of a model whose Sparkplug data cannot be read.
pub fn missing_birth(model: &str, dropped: &[Dropped]) -> Option<String> {
    let found = dropped.iter().find(|one| one.reason == Reason::NoBirth)?;
    Some(format!("Model {model}: {}", found.example))
}

/// The problem of a model that a limit keeps from taking on new devices.
pub fn refusal(model: &ModelStatus) -> Option<String> {
    let why = printable(model.limit_problem.as_ref()?, 1000);
    Some(format!("Model {} refuses new devices: {why}", model.name))
}

/// The problem of a model that names fields which its messages do not have.
pub fn lacking(Lacking { topic, fields, has }: &Lacking) -> String {
    let field = |field: &String| match closest(field, has.iter().map(String::as_str)) {
        _ if field.is_empty() => "a plain value".to_owned(),
        Some(near) => format!("the field \"{field}\" (did you mean \"{near}\"?)"),
        None => format!("the field \"{field}\""),
    };
    let fields = Vec::from_iter(fields.iter().map(field)).join(" or ");
    let has = match has.is_empty() {
        true => "no fields".to_owned(),
        false => has.join(", "),
    };
    format!("No message on {topic} has had {fields}. They have {has}.")
}

/// A model's verdict, from that on the `mean` of its instances' scores.
pub fn overall(model: &ModelStatus, mean: &str) -> String {
    let (poor, scored) = (model.no_better, model.scored);
    let are = if poor == 1 { "is" } else { "are" };
    let share = match scored < model.instance_count {
        true => format!("{poor} of {scored} scored instances {are} no better"),
        false => format!("{poor} of {scored} instances {are} no better"),
    };
    match poor {
        _ if poor == 0 || scored == 1 => mean.to_owned(),
        _ if 2 * poor < scored => format!("{mean}; {share}"),
        _ => format!("{share} than the baseline"),
    }
}

fn target(model: &ModelStatus) -> String {
    match model.target.as_str() {
        "" => model.topic.clone(),
        field => format!("{field} on {}", model.topic),
    }
}

/// What a model is for.
pub fn purpose(model: &ModelStatus) -> String {
    /// The most names that fit on the line.
    const NAMED: usize = 5;
    let target = match model.counter {
        true => format!("the hourly rate of {}", target(model)),
        false if model.sum => format!("the total of {}", target(model)),
        false => target(model),
    };
    let watched = model
        .watch
        .as_ref()
        .map(|watch| match watch.sources.split_at_checked(NAMED) {
            None | Some((_, [])) => watch.sources.join(", "),
            Some((named, more)) => format!("{} and {} more", named.join(", "), more.len()),
        });
    let is_scattered = model.watch.as_ref().is_some_and(|watch| watch.topics > 1);
    let own = match (model.kind.as_str(), &model.horizon) {
        ("watch", _) if model.target.is_empty() || is_scattered => {
            return format!("Watches {}", watched.unwrap_or_default());
        }
        ("watch", _) => {
            return format!("Watches {} on {}", watched.unwrap_or_default(), model.topic);
        }
        (_, Some(horizon)) => format!("Forecasts {target}, {horizon} ahead"),
        ("classifier", _) => format!("Classifies {target}"),
        ("themes", _) => format!("Finds themes in {target}"),
        _ => format!("Estimates {target}"),
    };
    watched.map_or(own.clone(), |watched| {
        format!("{own}, and watches {watched}")
    })
}

/// A number rounded to `digits` significant digits.
pub fn figure(number: f64, digits: usize) -> String {
    let rounded = format!("{number:.*e}", digits - 1);
    match rounded.parse::<f64>() {
        Ok(plain) if plain == 0.0 || (1e-4..1e12).contains(&plain.abs()) => plain.to_string(),
        _ => rounded,
    }
}

/// What a curve says, in a few words.
pub fn headline(outlook: &CurveOutlook, model: &ModelStatus) -> String {
    let [mean, min, max] = [outlook.mean, outlook.min, outlook.max].map(|value| figure(value, 4));
    let (period, total) = (&outlook.period, figure(outlook.total, 3));
    match model.unit.as_ref().zip(model.total_unit.as_ref()) {
        Some((_, unit)) if outlook.adds_up => format!("{period} {total} {unit}"),
        Some((unit, _)) => format!("{period} {mean} {unit} on average, from {min} to {max}"),
        None => format!("{period} {total} in total, {mean} on average"),
    }
}

/// How many of a model's instances are in each state, or what it waits for while it has none.
pub fn census(model: &ModelStatus) -> String {
    if model.instance_count == 0 {
        let named = |lacking: &&Lacking| {
            lacking.topic == model.topic && !lacking.fields.contains(&model.target)
        };
        return match model.lacking.iter().find(named) {
            Some(Lacking { topic, fields, .. }) => {
                format!("Waiting for {} on {topic}", fields.join(", "))
            }
            None => format!("Waiting for {}", target(model)),
        };
    }
    let working = match model.kind.as_str() {
        "watch" => "armed",
        _ => "predicting",
    };
    let counts = [
        (model.watch.as_ref().map_or(0, |watch| watch.up), "in alarm"),
        (model.predicting, working),
        (model.warming_up, "warming up"),
        (model.waiting, "waiting"),
        (model.stale, "stale"),
        (model.unloaded, "unloaded after a long silence"),
        (model.no_better, "no better than the baseline"),
    ];
    let counts = counts.iter().filter(|(count, _)| *count > 0);
    let counts: Vec<_> = counts.map(|(n, state)| format!("{n} {state}")).collect();
    counts.join(", ")
}

/// An instance's state, with its cause.
pub fn activity(status: &InstanceStatus, only_watches: bool) -> String {
    let watch = status.watch.as_ref().map(|watch| match &watch.alarm {
        Some(alarm) if alarm.is_on() => format!("Alarm: {}", alarm.text.trim_end_matches('.')),
        _ if watch.armed && watch.lacking.is_empty() => "Armed, and all is normal".to_owned(),
        _ if watch.armed => format!("Armed, but with no value from {}", watch.lacking.join(", ")),
        _ if only_watches && status.state == InstanceState::Stale => state(status),
        _ => "Not armed yet: it learns what is normal from about 260 readings".to_owned(),
    });
    let mut text = match watch {
        Some(watch) if only_watches && status.state != InstanceState::Waiting => watch,
        Some(watch) if !only_watches => format!("{}. {watch}", state(status)),
        _ => state(status),
    };
    if let Some(watch) = &status.watch {
        let up = watch.alarm.as_ref().filter(|alarm| alarm.is_on());
        if let Some(seen) = up.and_then(|alarm| alarm.acknowledged.as_ref()) {
            text += &format!(". Acknowledged by {} at {:.0}", seen.by, seen.time);
        }
        if let Some(until) = watch.shelved_until {
            text += &format!(". Shelved until {until:.0}");
        }
    }
    if let Some(portfolio) = &status.portfolio {
        text += &format!(". {}", portfolio.sentence());
    }
    if status.extrapolating == Some(true) && status.state == InstanceState::Predicting {
        text += ". Extrapolating: the inputs are far from all that it has learned";
    }
    if let Some(warning) = status.other_forecast.and_then(|other| other.unit_warning()) {
        text += &format!(". {warning}");
    }
    if let Some(why) = &status.not_learning {
        text += &format!(". Not learning: {why}");
    }
    if !status.fault_codes.is_empty() {
        let codes = status.fault_codes.join(", ");
        text += &format!(". Taken for a fault code: {codes}");
    }
    text
}

fn state(status: &InstanceStatus) -> String {
    let (state, cause, sources) = match status.state {
        InstanceState::Waiting => ("Waiting", " for", &status.waiting_for),
        InstanceState::WarmingUp => {
            let plural = if status.learned == 1 { "" } else { "s" };
            return format!("Warming up: {} sample{plural} so far", status.learned);
        }
        InstanceState::Stale => ("Stale", ": nothing new from", &status.stale),
        InstanceState::Predicting if status.stale.is_empty() => {
            ("Predicting", ", but still without", &status.waiting_for)
        }
        InstanceState::Predicting => ("Predicting", ", but with nothing new from", &status.stale),
    };
    match sources.is_empty() {
        true => state.to_owned(),
        false => format!("{state}{cause} {}", sources.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use angd_core::model::Score;

    #[test]
    fn of_all_that_a_model_drops_only_its_own_predictions_are_a_problem() {
        let dropped =
            [(Reason::Missing, 9), (Reason::NotFinite, 1)].map(|(reason, count)| Dropped {
                reason,
                count,
                example: reason.name().into(),
            });
        assert_eq!(withheld("room", &dropped[..1]), None);
        let expected =
            "Model room: 1 prediction was not finite, and so not published. The latest: not_finite";
        assert_eq!(withheld("room", &dropped).unwrap(), expected);
    }

    #[test]
    fn lost_predictions_are_a_problem_while_they_are_recent() {
        let lost = |seconds_ago| UndeliveredStatus {
            reason: "refused".into(),
            count: 3,
            example: "why".into(),
            seconds_ago,
        };
        let health = Health {
            undelivered: vec![lost(120), lost(2 * RECENT_SECONDS)],
            ..Health::default()
        };
        let expected = "3 predictions were not delivered, the latest 2m ago: why";
        assert_eq!(problems(&health), [expected]);
    }

    #[test]
    fn a_verdict_claims_no_more_than_the_score_shows() {
        for (error, baseline, start) in [
            (0.5, 2.0, "75% less error"),
            (1e-4, 1.0, "99% less error"),
            (0.99, 1.0, "No better"),
            (3.0, 1.0, "Worse than the baseline, which takes the mean"),
            (0.0, 0.0, "No better"),
        ] {
            let verdict = Score {
                guess: angd_core::model::Guess::Mean,
                error,
                baseline,
                coverage: None,
                whole_curve: false,
            }
            .verdict();
            assert!(verdict.starts_with(start), "{verdict}");
        }
    }
}
