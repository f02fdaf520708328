//! The tables of one replay, and which of them has each series that the model needs.

use std::cell::Cell;
use std::collections::BTreeSet;

use angd_core::config::{Angle, Model, Source};
use angd_core::decode::table::TableError;
use angd_core::fault::Reason;
use angd_core::model::Dropped;
use angd_core::time::Micros;
use anyhow::{Context, bail};

use super::args::{Args, usage};
use super::chosen::ChosenModel;
use super::columns::{names, spellings};
use super::devices;
use super::recording::{DeviceKey, Recording};

/// The target, an input, the source of `learn_while`, or a term of a sum.
pub struct WantedSeries {
    /// What it may be called, the most exact first; and what to call it if it is not found.
    spellings: Vec<String>,
    pub name: String,
    pub ahead: bool,
    pub role: ColumnRole,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ColumnRole {
    Source,
    Gate,
    Term,
}

pub struct Tables {
    pub all: Vec<Recording>,
    /// In the order of the model's sources, each named as in the first table that has it.
    pub series: Vec<WantedSeries>,
    /// The names of the inputs that a seed goes without, for want of a column.
    pub lacking: Vec<String>,
    /// The first and the latest time that were replayed.
    pub span: Cell<Option<[Micros; 2]>>,
    /// How many of the target's cells were filled, and how many of those could not be read.
    pub labels: Cell<[u64; 2]>,
}

impl WantedSeries {
    fn named(name: &str, ahead: bool) -> Self {
        Self {
            spellings: vec![name.to_owned()],
            name: name.to_owned(),
            ahead,
            role: ColumnRole::Source,
        }
    }

    fn of(source: &Source, given: Option<&str>) -> Self {
        let spellings = given.map_or_else(|| spellings(source), |name| vec![name.to_owned()]);
        Self {
            name: spellings[usize::from(spellings.len() > 2)].clone(),
            spellings,
            ahead: source.ahead,
            role: ColumnRole::Source,
        }
    }
}

/// The sources that have a column of their own.
fn columned(model: &Model) -> impl Iterator<Item = &Source> {
    model
        .sources()
        .filter(|source| source.angle != Some(Angle::Cosine))
}

fn wanted(
    args: &Args,
    model: Option<&Model>,
    is_column: &dyn Fn(&str) -> bool,
) -> anyhow::Result<Vec<WantedSeries>> {
    let [watched, inputs, ahead] =
        [&args.watch, &args.inputs, &args.options.ahead].map(|lists| names(lists, is_column));
    let target = args
        .target
        .as_ref()
        .or(args.options.text.as_ref())
        .or(watched.first());
    let inputs: Vec<&String> = inputs.iter().chain(watched.iter().skip(1)).collect();
    let gate = args.gate().map(|(column, _)| column);
    let (mut series, gate): (Vec<WantedSeries>, _) = match model {
        None => {
            let present = target
                .into_iter()
                .chain(inputs)
                .map(|name| WantedSeries::named(name, false));
            (
                present
                    .chain(ahead.iter().map(|name| WantedSeries::named(name, true)))
                    .collect(),
                gate.map(|name| WantedSeries::named(name, false)),
            )
        }
        Some(model) => {
            let own = columned(model).count() - 1;
            let (option, count, what) = match model.task.is_watch() {
                true => ("--watch", 1 + own, "watched sources"),
                false => ("--inputs", own, "inputs"),
            };
            if inputs.len() + watched.len() > 0 && inputs.len() != own {
                return Err(usage(format!(
                    "{option} must name a column for each of the model's {count} {what}"
                )));
            }
            if args
                .gate()
                .is_some_and(|(_, value)| value.is_some() || model.gate().is_none())
            {
                return Err(usage(
                    "with --config, --learn-while only names the column of the model's own learn_while",
                ));
            }
            let given = [target]
                .into_iter()
                .chain((0..).map(|index| inputs.get(index).copied()));
            let sources = columned(model)
                .zip(given)
                .map(|(source, given)| WantedSeries::of(source, given.map(String::as_str)));
            (
                sources.collect(),
                model.gate().map(|source| WantedSeries::of(source, gate)),
            )
        }
    };
    series.extend(gate.map(|gate| WantedSeries {
        role: ColumnRole::Gate,
        ..gate
    }));
    let terms = model
        .into_iter()
        .flat_map(columned)
        .flat_map(|source| &source.add);
    series.extend(terms.map(|term| WantedSeries {
        role: ColumnRole::Term,
        ..WantedSeries::of(term, None)
    }));
    Ok(series)
}

impl Tables {
    /// Takes the inputs that are `lacking` out of the chosen model.
    pub fn open(args: &Args, chosen: &mut ChosenModel) -> anyhow::Result<Self> {
        let open = |path: &std::path::PathBuf| {
            Recording::open(path, args, chosen).with_context(|| path.display().to_string())
        };
        let all: Vec<Recording> = args.files.iter().map(open).collect::<anyhow::Result<_>>()?;
        let is_column = |name: &str| all.iter().any(|table| !table.layout.find(name).is_empty());
        let named = args
            .conditions
            .iter()
            .map(|(name, _)| name.clone())
            .chain(names(args.long.as_slice(), is_column))
            .chain(names(&args.by, is_column));
        if let Some(name) = named.into_iter().find(|name| !is_column(name)) {
            bail!(TableError(format!(
                "none of the tables has a column \"{name}\""
            )));
        }
        let mut tables = Self {
            series: Vec::new(),
            all,
            lacking: Vec::new(),
            span: Cell::default(),
            labels: Cell::default(),
        };
        // A misspelt column is told before all rows are read, but the long form has its names in them.
        let is_long = tables.all.iter().any(|table| table.columns.long.is_some());
        if !is_long {
            tables.choose_series(args, chosen)?;
        }
        for table in &mut tables.all {
            table.look(args).with_context(|| table.name.clone())?;
        }
        if is_long {
            tables.choose_series(args, chosen)?;
        }
        for table in &mut tables.all {
            table.conflict = devices::check_spellings(table)
                .and_then(|()| devices::check(table))
                .with_context(|| table.name.clone())?;
        }
        Ok(tables)
    }

    fn choose_series(&mut self, args: &Args, chosen: &mut ChosenModel) -> anyhow::Result<()> {
        let is_column = |name: &str| {
            self.all
                .iter()
                .any(|table| !table.layout.find(name).is_empty())
        };
        chosen.read_export(is_column);
        if args.seed_state && args.inputs.is_empty() && args.watch.is_empty() {
            let finds = |table: &Recording, name: &String| {
                table
                    .columns
                    .find(name, &table.layout, &table.sensors)
                    .is_ok()
            };
            let is_found = |name: &String| self.all.iter().any(|table| finds(table, name));
            self.lacking = chosen.drop_inputs(|source| spellings(source).iter().any(is_found));
        }
        self.series = wanted(args, chosen.configured_model(), &is_column)?;
        self.find_series(chosen.configured.is_some())
            .with_context(|| args.tables())
    }

    /// The devices that `--by` tells apart.
    pub fn split(&mut self) -> anyhow::Result<BTreeSet<DeviceKey>> {
        let mut devices = BTreeSet::new();
        for table in &mut self.all {
            devices.extend(table.split().with_context(|| table.name.clone())?);
        }
        Ok(devices)
    }

    pub fn turn_to(&mut self, device: &DeviceKey) -> anyhow::Result<()> {
        (self.span, self.labels) = Default::default();
        self.all
            .iter_mut()
            .try_for_each(|table| table.turn_to(device))
    }

    fn find_series(&mut self, is_configured: bool) -> anyhow::Result<()> {
        let advice = if is_configured {
            ". Name the model's columns with --target and --inputs"
        } else {
            ""
        };
        let several = self.all.len() > 1;
        for wanted in &mut self.series {
            let (mut name, mut errors) = (None, Vec::new());
            for table in &mut self.all {
                let find = |name: &String| table.columns.find(name, &table.layout, &table.sensors);
                let found = wanted
                    .spellings
                    .iter()
                    .find_map(|name| find(name).ok())
                    .map_or_else(|| find(&wanted.name), Ok);
                match &found {
                    Ok(series) => _ = name.get_or_insert(series.name.clone()),
                    Err(error) if several => errors.push(format!("in {}, {}", table.name, error.0)),
                    Err(error) => errors.push(error.0.clone()),
                }
                table.columns.series.push(found.ok());
            }
            wanted.name = name.ok_or_else(|| TableError(errors.join("; ") + advice))?;
        }
        if let Some(idle) = self
            .all
            .iter()
            .find(|table| table.columns.series.iter().all(Option::is_none))
        {
            bail!(TableError(format!(
                "{} has none of the model's columns",
                idle.name
            )));
        }
        self.check_apart(is_configured)
    }

    fn check_apart(&self, is_configured: bool) -> anyhow::Result<()> {
        for (index, one) in self
            .series
            .iter()
            .enumerate()
            .filter(|(_, one)| one.role == ColumnRole::Source)
        {
            let is_same = |other: &WantedSeries| other.name == one.name && other.ahead == one.ahead;
            if is_configured && self.series[..index].iter().any(is_same) {
                bail!(TableError(format!(
                    "\"{}\" fits two of the model's sources; name its columns with --target and --inputs",
                    one.name
                )));
            }
            if one.ahead && one.name == self.series[0].name {
                return Err(usage(
                    "the target cannot be known ahead; that would give the answer away",
                ));
            }
        }
        Ok(())
    }

    /// After a replay: a score from a small part of the rows must not pass for that of the table.
    pub fn check_used(&self, dropped: &[Dropped]) -> anyhow::Result<()> {
        let count = |reason| {
            dropped
                .iter()
                .filter(|one| one.reason == reason)
                .map(|one| one.count)
                .sum::<u64>()
        };
        let (rows, [filled, unreadable]) = (self.row_count(), self.labels.get());
        let skipped =
            self.all.iter().map(Recording::skipped_count).sum::<u64>() + count(Reason::Late);
        let why = match () {
            () if 2 * skipped > rows => {
                format!("{skipped} of its {rows} rows have a time that cannot be used")
            }
            () if 2 * unreadable > filled => format!(
                "{unreadable} of the {filled} values of \"{}\" cannot be read",
                self.series[0].name
            ),
            () => return Ok(()),
        };
        bail!(TableError(format!(
            "{why}, so a score would say little; the warnings have examples"
        )))
    }

    /// Whether the rows have times. Several tables always do.
    pub fn are_timed(&self) -> bool {
        self.all[0].columns.is_timed()
    }

    pub fn row_count(&self) -> u64 {
        self.all.iter().map(Recording::row_count).sum()
    }

    /// The usual time between the target's rows, if that is a day or more.
    pub fn days_apart(&self) -> Option<Micros> {
        self.all
            .iter()
            .find(|table| table.columns.series[0].is_some())?
            .days_apart()
    }

    pub fn warnings(&self) -> Vec<String> {
        let named = |table: &Recording| {
            let place = if self.all.len() > 1 {
                format!("{}: ", table.name)
            } else {
                String::new()
            };
            table
                .warnings()
                .into_iter()
                .map(move |warning| place.clone() + &warning)
        };
        self.all.iter().flat_map(named).collect()
    }
}
