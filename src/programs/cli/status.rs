//! `angd status`: asks a running daemon whether each model is working, and whether it is any good.

use std::collections::HashSet;
use std::io::Write;

use angd_core::fault::printable;
use angd_core::model::{Dropped, Guess};
use angd_core::time::{SECOND, spell};
use anyhow::{Context, Result, bail, ensure};
use url::Url;

use super::request::{address, ask_daemon};
use crate::http::api::{InstanceView, MAX_PAGE, ModelView, Overview};
use crate::http::wording::figure;
use crate::http::{NodeHealth, Up};

/// In the environment, where other users cannot see it as they could on the command line.
const TOKEN: &str = "ANGD_HTTP_TOKEN";

#[derive(clap::Args)]
#[command(after_help = "If the daemon has a token, put it in ANGD_HTTP_TOKEN.")]
pub struct Args {
    /// The address of the daemon's page
    #[arg(long, value_name = "HTTP_URL", default_value = "http://127.0.0.1:8383", value_parser = address)]
    url: Url,
    /// Print JSON, as /api/models gives it
    #[arg(long)]
    json: bool,
    /// Show only this model
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Show only the instances with this text in their key
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// Show only the instances in this state
    #[arg(long, value_parser = ["waiting", "warming_up", "predicting", "stale"])]
    state: Option<String>,
    /// Show only the instances that do no better than the baseline
    #[arg(long)]
    no_better: bool,
    /// List first the instances with the largest error, those least like their fleet, or the longest silent
    #[arg(long, value_name = "BY", value_parser = ["key", "error", "fleet", "silence"])]
    sort: Option<String>,
    /// Show every instance, not only the first 100 of each model
    #[arg(long)]
    all: bool,
}

pub fn run(args: Args) -> Result<()> {
    let mut overview = fetch(&args, args.model.as_deref(), 0)?;
    for model in overview.models.iter_mut().filter(|_| args.all) {
        while model.instances.len() < model.matching {
            let more = fetch(&args, Some(&model.status.name), model.instances.len())?.models;
            match more.into_iter().next() {
                Some(more) if !more.instances.is_empty() => model.instances.extend(more.instances),
                _ => break,
            }
        }
        // An instance that appears meanwhile shifts the pages.
        let mut seen = HashSet::new();
        model
            .instances
            .retain(|one| seen.insert(one.status.key.clone()));
    }
    let text = match args.json {
        true => serde_json::to_string_pretty(&overview)? + "\n",
        false => (report(&overview).iter())
            .map(|line| printable(line, 1000) + "\n")
            .collect(),
    };
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

fn fetch(args: &Args, model: Option<&str>, offset: usize) -> Result<Overview> {
    const MAX_BYTES: u64 = 256 << 20;
    let place = args.url.origin().ascii_serialization();
    let (offset, limit) = (offset.to_string(), MAX_PAGE.to_string());
    let selection = [
        ("model", model),
        ("search", args.search.as_deref()),
        ("state", args.state.as_deref()),
        ("no_better", args.no_better.then_some("true")),
        ("sort", args.sort.as_deref()),
        ("offset", Some(&offset)),
        ("limit", args.all.then_some(&limit)),
    ];
    let selection = selection.into_iter().filter_map(|(k, v)| Some((k, v?)));
    let mut request = ureq::get(args.url.join("api/models")?.as_str()).query_pairs(selection);
    if let Ok(token) = std::env::var(TOKEN) {
        ensure!(token.is_ascii(), "{TOKEN} can hold only ASCII characters");
        request = request.header("Authorization", format!("Bearer {token}"));
    }
    let mut response = ask_daemon(request, &place)?;
    let status = response.status().as_u16();
    let body = response.body_mut().with_config().limit(MAX_BYTES);
    let body = body.lossy_utf8(true).read_to_string()?;
    match status {
        200 => (serde_json::from_str(&body).ok())
            .with_context(|| format!("{place} answers, but not as angd does; check --url")),
        401 => bail!("{place} needs its token; put the one under [http] in {TOKEN}"),
        _ => bail!("{place} answers {status}: {}", printable(body.trim(), 600)),
    }
}

fn report(overview: &Overview) -> Vec<String> {
    let health = &overview.health;
    let alarm = |up: &Up| {
        let name = format!("{} {}", up.model, up.name);
        let (since, text) = (&up.alarm.since, &up.alarm.text);
        let seen = up.alarm.acknowledged.as_ref();
        let seen = seen.map_or(String::new(), |seen| {
            format!(", acknowledged by {}", seen.by)
        });
        format!("ALARM: {}, since {since:.0}{seen}: {text}", name.trim_end())
    };
    let mut lines: Vec<String> = overview.alarms.iter().map(alarm).collect();
    lines.extend([
        format!(
            "angd {}, up {}; broker: {}",
            overview.version,
            spell((health.uptime_seconds as i64).saturating_mul(SECOND)),
            health.broker
        ),
        format!(
            "{} messages received, {} predictions published, {} dropped",
            health.messages_received, health.predictions_published, health.predictions_dropped
        ),
    ]);
    if let Some(cluster) = &health.cluster {
        lines.extend(cluster.nodes.iter().map(node));
    }
    lines.extend(overview.problems.iter().map(|p| format!("PROBLEM: {p}")));
    for model in &overview.models {
        let heading = format!("{}: {}", model.status.name, model.purpose);
        lines.extend([String::new(), heading]);
        lines.extend(model.problems.iter().map(|p| format!("  PROBLEM: {p}")));
        if model.status.instance_count != 1 {
            lines.push(format!("  {}", model.census));
        }
        lines.extend(model.awaited.iter().map(|line| format!("  {line}")));
        // A lone instance's own list may already say it all.
        let dropped = &model.status.dropped;
        if !matches!(&model.instances[..], [only] if only.status.dropped == *dropped) {
            let line = |one| format!("  dropped {}", reason(one));
            lines.extend(dropped.iter().map(line));
        }
        for instance in &model.instances {
            lines.push(match instance.name.as_str() {
                "" => format!("  {}", instance.activity),
                name => format!("  {name}: {}", instance.activity),
            });
            let facts = facts(model, instance).into_iter();
            lines.extend(facts.map(|(name, fact)| format!("    {name:<10}{fact}")));
        }
        if let hidden @ 1.. = model.matching.saturating_sub(model.instances.len()) {
            lines.push(format!(
                "  and {hidden} more; use --all, --search or --state"
            ));
        }
    }
    lines
}

fn node(node: &NodeHealth) -> String {
    let (name, partitions, instances) = (&node.name, node.partitions.len(), node.instances);
    let mut line = format!("node {name}: {partitions} partitions with {instances} instances");
    if node.intake {
        line += ", and the MQTT session";
    }
    if node.leaving {
        line += "; it is leaving";
    }
    line
}

fn reason(dropped: &Dropped) -> String {
    let (count, name) = (dropped.count, dropped.reason.name());
    format!("{count} {name}, latest: {}", dropped.example)
}

fn facts(model: &ModelView, instance: &InstanceView) -> Vec<(&'static str, String)> {
    let status = &instance.status;
    let unit = model.status.unit.as_ref();
    let unit = unit.map_or(String::new(), |unit| format!(" {unit}"));
    let mut facts = Vec::new();
    if let Some(value) = status.value.as_ref().filter(|value| *value != "") {
        let value = match (value.as_f64(), value.as_str()) {
            _ if let Some(headline) = &instance.headline => headline.clone(),
            (Some(number), _) => figure(number, digits(number)) + &unit,
            (_, Some(text)) => text.to_owned(),
            _ => value.to_string(),
        };
        let note = instance
            .unusual
            .then_some(" (the last reading was unusual)");
        facts.push(("predicts", value + note.unwrap_or_default()));
    }
    let last = status.last_reading;
    let last = last.map_or(String::new(), |at| format!(", the last at {at:.0}"));
    facts.push(("readings", format!("{} taken{last}", status.readings)));
    if let Some(latest) = status.watch.as_ref().and_then(|watch| watch.alarm.as_ref()) {
        let (id, since, text) = (latest.id, &latest.since, &latest.text);
        let fact = format!("{id}, the latest since {since:.0}: {text}");
        facts.push(("alarms", fact));
    }
    if model.status.kind != "watch" {
        let learned = format!("{} samples, pass {}", status.learned, status.pass);
        facts.push(("learned", learned));
    }
    if let Some((score, verdict)) = status.score.zip(instance.verdict.as_ref()) {
        let has_unit = model.status.classes.is_empty() && model.status.kind != "themes";
        let [error, baseline] = [score.error, score.baseline].map(|x| match has_unit {
            true => figure(x, 3) + &unit,
            false => format!("{:.1}% wrong", 100.0 * x),
        });
        let whose = match score.guess {
            Guess::OtherForecast => "the other forecast's",
            _ => "the baseline's",
        };
        facts.push(("error", format!("{error}; {whose} is {baseline}")));
        facts.push(("verdict", verdict.text.clone()));
        facts.extend((instance.simple_verdict.iter()).map(|simple| ("", simple.text.clone())));
        if let Some(share) = score.coverage {
            let fact = format!("{:.0}% inside the 90% interval", 100.0 * share);
            facts.push(("coverage", fact));
        }
    } else if model.status.kind != "watch" {
        facts.push(("error", "not scored yet".into()));
    }
    if let Some(distance) = status.fleet_distance {
        let fact = format!("{} times as far from it as is usual", figure(distance, 2));
        facts.push(("fleet", fact));
    }
    for sentence in &instance.following {
        facts.push(("dynamics", sentence.clone()));
    }
    facts.extend(instance.node.clone().map(|node| ("node", node)));
    facts.extend(status.dropped.iter().map(|one| ("dropped", reason(one))));
    if status.fallbacks > 0 {
        let fact = format!("{}, to the last good weights", status.fallbacks);
        facts.push(("fallbacks", fact));
    }
    facts
}

/// The significant digits to show: six, or all of a large reading's whole part, since 123,456,720 may move by
/// 3.
fn digits(number: f64) -> usize {
    match number.abs() {
        size @ 1e6..1e12 => size.log10() as usize + 1,
        _ => 6,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_their_digits_at_any_scale() {
        let figures = [0.0, 0.012345, -21.56, 12345.6, 9.08e-7, 1e30].map(|x| figure(x, 3));
        assert_eq!(figures.join(" "), "0 0.0123 -21.6 12300 9.08e-7 1.00e30");
    }
}
