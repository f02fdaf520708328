//! `angd check`: finds what is wrong with a config, or says what it will do.

use std::fmt::Write as _;
use std::io::Write as _;
use std::path::PathBuf;

use angd_core::config::{Condition, Model, Source};
use angd_core::fault::printable;
use anyhow::Context;

use crate::config::Config;

#[derive(clap::Args)]
pub struct Args {
    /// The config file
    #[arg(long, short, value_name = "FILE")]
    config: PathBuf,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let (config, unavailable) = Config::inspect(&args.config)?;
    let file = args.config.display();
    for missing in unavailable {
        if !missing.only_here {
            return Err(missing.problem).context(file.to_string());
        }
        eprintln!(
            "warning: {file}: {}. The daemon will need it.",
            missing.problem
        );
    }
    let broker = match &config.mqtt.address {
        Some(address) => address.to_string(),
        None => format!("embedded, on {}", config.broker.listen),
    };
    let mut report = format!(
        "{file} is valid.\n\nbroker  {broker}\npage    http://{}/\nstate   {}\n",
        config.http.listen,
        config.place()
    );
    for model in &config.settings.models {
        if model.host.is_none() {
            writeln!(report, "\nmodel {}", model.name)?;
        }
        for line in describe(model) {
            writeln!(report, "  {}", printable(&line, 400))?;
        }
    }
    Ok(std::io::stdout().write_all(report.as_bytes())?)
}

fn source(source: &Source) -> String {
    let rate = if source.counter {
        "the hourly rate of "
    } else {
        ""
    };
    let ahead = if source.ahead {
        ", at the time predicted"
    } else {
        ""
    };
    let field = match source.field.as_str() {
        "" => "the payload".to_owned(),
        field => format!("\"{field}\""),
    };
    let scale = if source.scale == 1.0 {
        String::new()
    } else {
        format!(", times {}", source.scale)
    };
    let terms: String = source
        .add
        .iter()
        .map(|term| format!(", plus {}", self::source(term)))
        .collect();
    let angle = if source.angle.is_some() {
        ", as an angle"
    } else {
        ""
    };
    format!(
        "{rate}{field} on {}{scale}{terms}{angle}{ahead}",
        source.topic.as_str()
    )
}

fn describe(model: &Model) -> Vec<String> {
    let target = source(&model.target);
    let on_own_topic = |input: &Source| input.topic == model.target.topic;
    let paced_by_target = model.inputs.iter().any(on_own_topic);
    let zone = model.zone.iana_name().unwrap_or("by rule");
    let mut lines = vec![model.task.sentence(&target, paced_by_target, zone)];
    let with = if model.task.is_watch() {
        "and"
    } else {
        "using"
    };
    lines.extend(model.inputs.iter().map(|i| format!("{with} {}", source(i))));
    // An angle is two inputs.
    lines.dedup();
    lines.extend(model.learn_while.as_ref().map(|rule| {
        let state = match &rule.condition {
            Condition::On => "on".to_owned(),
            Condition::Is(values) => values.join(" or "),
            Condition::Above(level) => format!("above {level}"),
        };
        format!("learns only while {} is {state}", source(&rule.source))
    }));
    lines.extend(
        model
            .threshold
            .map(|threshold| format!("says when it gets {threshold}")),
    );
    let apart = [
        (model.target.topic.wildcards() > 0).then(|| "matching topic".to_owned()),
        (!model.instance.is_empty())
            .then(|| format!("value of \"{}\"", model.instance.join("\" and \""))),
    ];
    let apart: Vec<String> = apart.into_iter().flatten().collect();
    if !apart.is_empty() {
        let start = if model.pools() {
            ", starting from what the others have learned"
        } else {
            ""
        };
        lines.push(format!(
            "learns apart for each {}{start}",
            apart.join(" and each ")
        ));
    }
    lines.push(format!("publishes to {}", model.predictions()));
    lines
}
