//! `angd check`: finds what is wrong with a config, or says what it will do.

use std::fmt::Write as _;
use std::io::Write as _;
use std::path::PathBuf;

use angd_core::config::{Model, Source, While};
use angd_core::fault::printable;
use angd_core::time::spell;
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
    if let Some(home) = &config.reads_home_assistant {
        writeln!(report, "home    {}", home.url)?;
    }
    if let Some(weather) = &config.weather {
        let server = weather
            .url
            .as_ref()
            .map_or("Open-Meteo.com", |url| url.as_str());
        writeln!(
            report,
            "weather {server}, which is sent the place to a tenth of a degree"
        )?;
    }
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
    let topic = source.topic.as_str();
    let mut text = match source.field.as_str() {
        "" if source.feed.is_some() => topic.to_owned(),
        "" => format!("the payload on {topic}"),
        field if source.is_state() => field.to_owned(),
        field if source.feed.is_some() => format!("\"{field}\" of {topic}"),
        field => format!("\"{field}\" on {topic}"),
    };
    if source.counter {
        text = format!("the hourly rate of {text}");
    }
    if source.scale != 1.0 {
        text += &format!(", times {}", source.scale);
    }
    for term in &source.add {
        text += &format!(", plus {}", self::source(term));
    }
    if source.angle.is_some() {
        text += ", as an angle";
    }
    if source.ahead && source.away.is_none() && !source.is_other_forecast {
        text += ", at the time predicted";
    }
    text
}

pub(super) fn describe(model: &Model) -> Vec<String> {
    let model = &*model.as_written();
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
    lines.extend(
        model
            .sources()
            .enumerate()
            .skip(1)
            .map(|(place, input)| match &input.away {
                Some(condition) => format!(
                    "knowing{} that nobody is there while {} is {condition}",
                    if input.ahead { " ahead" } else { "" },
                    source(input)
                ),
                None if input.is_other_forecast => {
                    format!(
                        "building on, and scored against, the forecast in {}",
                        source(input)
                    )
                }
                None if model.task.is_watch() && place >= model.watched.len() => {
                    format!("given {}", source(input))
                }
                None => format!("{with} {}", source(input)),
            }),
    );
    // An angle is two inputs.
    lines.dedup();
    for (watched, rule) in model.sources().zip(&model.watched) {
        let lasting = match rule.lasting {
            0 => String::new(),
            _ => format!(" for {}", spell(rule.lasting)),
        };
        for (side, limit) in [("above", rule.above), ("below", rule.below)] {
            lines.extend(limit.map(|limit| {
                format!(
                    "raises an alarm when {} is {side} {limit}{lasting}",
                    source(watched)
                )
            }));
        }
    }
    lines.extend(
        model
            .accept_after
            .map(|after| format!("takes a fault as normal after {}", spell(after))),
    );
    lines.extend(model.period.map(|period| {
        format!("reads Home Assistant every {}, a meter as its rate per hour, and starts from the recorder", spell(period))
    }));
    if let Some(holidays) = &model.holidays {
        lines.push(format!("with the public holidays of {}", holidays.region));
    }
    if let Some(While {
        source: of,
        condition,
    }) = &model.learn_while
    {
        lines.push(format!("learns only while {} is {condition}", source(of)));
    }
    if let Some(threshold) = model.threshold {
        lines.push(format!("says when it gets {threshold}"));
    }
    let mut apart = Vec::new();
    if model.target.topic.wildcards() > 0 {
        apart.push("matching topic".to_owned());
    }
    if !model.instance.is_empty() {
        apart.push(format!("value of \"{}\"", model.instance.join("\" and \"")));
    }
    if let Some(sum) = &model.sum {
        let step = angd_core::config::spell(sum.step);
        lines.push(format!(
            "adds up each {}, every {step}",
            apart.join(" and each ")
        ));
    } else if !apart.is_empty() {
        let mut line = format!("learns apart for each {}", apart.join(" and each "));
        if model.pools() {
            line += ", starting from what the others have learned";
        }
        lines.push(line);
    }
    lines.push(format!("publishes to {}", model.predictions()));
    lines
}
