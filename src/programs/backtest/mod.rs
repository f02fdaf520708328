//! Replays a recorded table through the engine, and scores the predictions.

mod alarms;
mod args;
mod chart;
mod chosen;
mod columns;
mod crossings;
mod devices;
mod fleet;
mod input;
mod messages;
mod model;
mod out;
mod overlap;
mod pairing;
mod recording;
mod replay;
mod report;
mod responses;
mod rows;
mod scores;
mod seed;
mod seed_steps;
mod spill;
mod table_summary;
mod tables;
mod totals;
mod traces;
mod trial;
mod tuning;

use std::sync::Arc;

pub use args::Args;
use out::CsvFile;
pub use out::escape_formula;
use seed::Seed;
use tables::Tables;
use trial::replay_one;

/// Returns the report. `warn` is told of what was skipped, also when that leaves nothing to score.
pub fn run(args: &Args, mut tell: impl FnMut(String)) -> anyhow::Result<String> {
    let mut warnings = Vec::new();
    let mut warn = |warning: String| {
        warnings.extend(args.json.then(|| warning.clone()));
        tell(warning);
    };
    let mut chosen = chosen::ChosenModel::new(args)?;
    let key = seed::key(args, &chosen)?;
    let mut tables = Tables::open(args, &mut chosen)?;
    for input in &tables.lacking {
        let input = angd_core::fault::printable(input, 100);
        warn(format!(
            "no column fits the input \"{input}\"; it joins in when its values come, or name its column with --inputs"
        ));
    }
    let model = Arc::new(model::model(&chosen, args, &tables)?);
    args.check_outputs()?;
    let mut seed = Seed::open(args, &chosen)?;
    let (text, mut json) = if !args.replays_fleet(&model) {
        if let Some(seed) = &mut seed {
            seed.skip_trained(vec![key.clone()], &mut warn)?;
        }
        let mut file = args.out.as_deref().map(CsvFile::create).transpose()?;
        let outcome = replay_one(args, &tables, &model, file.as_mut(), warn)?;
        file.map_or(Ok(()), CsvFile::finish)?;
        if let Some(seed) = &mut seed {
            seed.send(&outcome.engine, &key)?;
        }
        (outcome.text, outcome.json)
    } else {
        fleet::run(args, &mut tables, &model, seed.as_mut(), warn)?
    };
    let seeded = seed.map(Seed::finish).transpose()?;
    if !args.json {
        return Ok(text + &seeded.unwrap_or_default());
    }
    json["warnings"] = warnings.into();
    json["seeded"] = seeded.as_deref().map(str::trim).into();
    Ok(format!("{json:#}\n"))
}
