//! `--by`: replays each device's rows in turn, so that memory does not grow with their number.

use std::fmt::Write;
use std::sync::Arc;

use angd_core::config::Model;
use angd_core::fault::printable;
use anyhow::{Context, ensure};

use super::args::Args;
use super::out::Sheet;
use super::outcome::TooLittle;
use super::report::title;
use super::seed::Seed;
use super::tables::Tables;
use super::trial::replay_one;

/// A column with more values is taken not to name devices.
const MAX_DEVICES: usize = 1_000_000;

/// Returns the report.
pub fn run(
    args: &Args,
    tables: &mut Tables,
    model: &Arc<Model>,
    mut seed: Option<&mut Seed>,
    mut warn: impl FnMut(String),
) -> anyhow::Result<String> {
    let (rows, devices) = (tables.row_count(), tables.split()?);
    ensure!(
        devices.len() <= MAX_DEVICES,
        "--by finds over {MAX_DEVICES} devices"
    );
    ensure!(
        !devices.is_empty(),
        "{}: the column of --by is empty",
        args.tables()
    );
    tables.warnings().into_iter().for_each(&mut warn);
    if let Some(seed) = &mut seed {
        let keys = devices.iter().map(|device| seed.key_for(device));
        let keys = keys.collect::<anyhow::Result<_>>()?;
        seed.spare(keys, &mut warn)?;
    }
    let mut sheet = args.out.as_deref().map(Sheet::create).transpose()?;
    let mut lines = Vec::new();
    for device in &devices {
        let name = printable(&device.join("/"), 100);
        tables.turn_to(device)?;
        sheet
            .iter_mut()
            .for_each(|sheet| sheet.instance = Some(device.join("/")));
        let outcome = match replay_one(args, tables, model, sheet.as_mut(), |warning| {
            warn(format!("{name}: {warning}"))
        }) {
            Err(error) if error.is::<TooLittle>() => {
                warn(format!("{name} is left out: {error}"));
                continue;
            }
            outcome => outcome.with_context(|| format!("the rows of {name}"))?,
        };
        if let Some(seed) = &mut seed {
            seed.plant(&outcome.engine, &seed.key_for(device)?)?;
        }
        lines.push((name, tables.row_count(), outcome.summary));
    }
    sheet.map_or(Ok(()), Sheet::finish)?;
    ensure!(
        2 * lines.len() > devices.len(),
        "{}: only {} of {} values of --by have enough rows; does that column name the devices?",
        args.tables(),
        lines.len(),
        devices.len()
    );
    let width = lines
        .iter()
        .map(|line| line.0.chars().count())
        .fold("instance".len(), usize::max);
    let mut text = format!(
        "{}\n{rows} rows of {} instances\n\n{:width$}      rows\n",
        title(model),
        lines.len(),
        "instance"
    );
    for (name, rows, summary) in lines {
        let _ = writeln!(text, "{name:width$} {rows:9}  {summary}");
    }
    Ok(text)
}
