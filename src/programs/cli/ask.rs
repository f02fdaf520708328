//! `angd ask`: prints a prediction under other inputs as JSON, and its sentences on standard error.

use std::io::Write;

use angd_core::fault::printable;
use angd_core::model::MAX_QUESTION_BYTES;
use anyhow::{bail, ensure};
use clap::error::ErrorKind;
use serde_json::{Map, Value, json};

use super::operate::StateLocation;
use crate::control::{Reply, Request};
use crate::daemon::logging;

#[derive(clap::Args)]
#[command(
    override_usage = "angd ask <--config <FILE>|--state-dir <FOLDER>> <MODEL> [KEY] [NAME=VALUE]..."
)]
pub struct Args {
    #[command(flatten)]
    place: StateLocation,
    /// The model's name
    model: String,
    /// The instance's key, if the model has several; then the inputs to change, such as set_point=21. One that is
    /// known ahead may be a list: 'plan=[["2026-03-01 17:00", 17], ["2026-03-01 21:00", 17]]'
    #[arg(value_name = "NAME=VALUE")]
    words: Vec<String>,
    /// The instance's key, if that has an = in it
    #[arg(long)]
    key: Option<String>,
}

fn usage(message: String) -> anyhow::Error {
    clap::Error::raw(ErrorKind::ValueValidation, printable(&message, 400) + "\n").into()
}

fn input(word: &str) -> anyhow::Result<(String, Value)> {
    // A field's path may have an = in it, as in `values[id=x].v`.
    let Some((name, value)) = word.rsplit_once('=') else {
        return Err(usage(format!("write \"{word}\" as NAME=VALUE")));
    };
    let value = match value.trim_start().starts_with('[') {
        true => serde_json::from_str(value)
            .map_err(|error| usage(format!("the list for \"{name}\" is not JSON: {error}")))?,
        false => value.into(),
    };
    Ok((name.to_owned(), value))
}

pub fn run(
    Args {
        place,
        model,
        mut words,
        key,
    }: Args,
) -> anyhow::Result<()> {
    logging::init("warn");
    let has_key = words.first().is_some_and(|word| !word.contains('='));
    let key = key.or_else(|| has_key.then(|| words.remove(0)));
    let inputs: Map<_, _> = words
        .iter()
        .map(|word| input(word))
        .collect::<anyhow::Result<_>>()?;
    let json = json!({ "inputs": inputs }).to_string();
    ensure!(
        json.len() <= MAX_QUESTION_BYTES,
        "a question has at most {} KiB",
        MAX_QUESTION_BYTES >> 10
    );
    let mut channel = place.channel()?;
    let Reply::Json(json) = channel.ask(Request::WhatIf { model, key, json })? else {
        bail!("the daemon is of another release; restart it");
    };
    let answer: Value = serde_json::from_str(&json)?;
    match writeln!(std::io::stdout(), "{answer:#}") {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => {}
        written => written?,
    }
    let warnings = answer["warnings"].as_array().into_iter().flatten();
    for sentence in [&answer["text"]]
        .into_iter()
        .chain(warnings)
        .filter_map(Value::as_str)
    {
        eprintln!("{}", printable(sentence, 1000));
    }
    channel.close(false)
}
