//! `--by`: replays each device's rows in turn, so that memory does not grow with their number.

use std::fmt::Write;
use std::sync::Arc;

use angd_core::config::Model;
use angd_core::fault::printable;
use anyhow::{Context, ensure};
use serde_json::{Value, json};

use super::args::Args;
use super::out::CsvFile;
use super::replay::TooLittle;
use super::report::title;
use super::seed::Seed;
use super::tables::Tables;
use super::trial::replay_one;
use super::tuning::MAX_DEVICES;

/// Returns the report as text, and with `--json` as JSON.
pub fn run(
    args: &Args,
    tables: &mut Tables,
    model: &Arc<Model>,
    mut seed: Option<&mut Seed>,
    mut warn: impl FnMut(String),
) -> anyhow::Result<(String, Value)> {
    let files = args.tables();
    let rows = tables.row_count();
    let devices = tables.split()?;
    let count = devices.len();
    ensure!(
        count <= MAX_DEVICES,
        "--by finds over {MAX_DEVICES} devices"
    );
    ensure!(count > 0, "{files}: the column of --by is empty");
    tables.warnings().into_iter().for_each(&mut warn);
    if let Some(seed) = &mut seed {
        let keys = devices.iter().map(|device| seed.key_for(device));
        let keys = keys.collect::<anyhow::Result<_>>()?;
        seed.skip_trained(keys, &mut warn)?;
    }
    let mut file = args.out.as_deref().map(CsvFile::create).transpose()?;
    let (mut lines, mut instances) = (Vec::new(), Vec::new());
    for device in &devices {
        let name = printable(&device.join("/"), 100);
        tables.turn_to(device)?;
        if let Some(file) = &mut file {
            file.instance = Some(device.join("/"));
        }
        let warn_of_device = |warning| warn(format!("{name}: {warning}"));
        let mut outcome = match replay_one(args, tables, model, file.as_mut(), warn_of_device) {
            Err(error) if error.is::<TooLittle>() => {
                warn(format!("{name} is left out: {error}"));
                continue;
            }
            outcome => outcome.with_context(|| format!("the rows of {name}"))?,
        };
        if let Some(seed) = &mut seed {
            seed.send(&outcome.engine, &seed.key_for(device)?)?;
        }
        outcome.json["instance"] = device.join("/").into();
        instances.extend(args.json.then_some(outcome.json));
        lines.push((name, tables.row_count(), outcome.summary));
    }
    file.map_or(Ok(()), CsvFile::finish)?;
    let replayed = lines.len();
    ensure!(
        2 * replayed > count,
        "{files}: only {replayed} of {count} values of --by have enough rows; does that column name the devices?"
    );
    let widths = lines.iter().map(|(name, ..)| name.chars().count());
    let width = widths.fold("instance".len(), usize::max);
    let mut text = format!("{}\n{rows} rows of {replayed} instances\n\n", title(model));
    let _ = writeln!(text, "{:width$}      rows", "instance");
    for (name, rows, summary) in lines {
        let _ = writeln!(text, "{name:width$} {rows:9}  {summary}");
    }
    let json = json!({ "title": title(model), "rows": rows, "instances": instances });
    Ok((text, json))
}
