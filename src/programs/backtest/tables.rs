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
    /// It tells the members of a sum apart.
    Member,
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

fn has_column(tables: &[Recording], name: &str) -> bool {
    tables.iter().any(|one| !one.layout.find(name).is_empty())
}

fn wanted(
    args: &Args,
    model: Option<&Model>,
    is_column: &dyn Fn(&str) -> bool,
) -> anyhow::Result<Vec<WantedSeries>> {
    let [watched, inputs, ahead, given] = [
        &args.watch,
        &args.inputs,
        &args.options.ahead,
        &args.options.given,
    ]
    .map(|lists| names(lists, is_column));
    let target = args.target.as_ref().or(args.options.text.as_ref());
    let target = target.or(watched.first());
    let inputs: Vec<&String> = inputs.iter().chain(watched.iter().skip(1)).collect();
    let gate = args.gate().map(|(column, _)| column);
    let (mut series, gate): (Vec<WantedSeries>, _) = match model {
        None => {
            let present = target.into_iter().chain(inputs).chain(&given);
            let present = present.map(|name| WantedSeries::named(name, false));
            let ahead = ahead.iter().chain(&args.options.other_forecast);
            let ahead = ahead.map(|name| WantedSeries::named(name, true));
            let gate = gate.map(|name| WantedSeries::named(name, false));
            let away = args.away().map(|(name, _)| WantedSeries::named(name, true));
            (present.chain(ahead).chain(away).collect(), gate)
        }
        Some(model) => {
            let own = model
                .watched
                .len()
                .checked_sub(1)
                .unwrap_or(columned(model).count() - 1);
            let (option, count, what) = match model.task.is_watch() {
                true => ("--watch", 1 + own, "watched sources"),
                false => ("--inputs", own, "inputs"),
            };
            if inputs.len() + watched.len() > 0 && inputs.len() != own {
                return Err(usage(format!(
                    "{option} must name a column for each of the model's {count} {what}"
                )));
            }
            if let Some((_, value)) = args.gate()
                && (value.is_some() || model.gate().is_none())
            {
                return Err(usage(
                    "with --config, --learn-while only names the column of the model's own learn_while",
                ));
            }
            let inputs = (0..).map(|index| inputs.get(index).copied());
            let sources = columned(model)
                .zip([target].into_iter().chain(inputs))
                .map(|(source, given)| WantedSeries::of(source, given.map(String::as_str)));
            let gate = model.gate().map(|source| WantedSeries::of(source, gate));
            (sources.collect(), gate)
        }
    };
    series.extend(gate.map(|gate| WantedSeries {
        role: ColumnRole::Gate,
        ..gate
    }));
    let sources = model.into_iter().flat_map(columned);
    let terms = sources.flat_map(|source| &source.add);
    series.extend(terms.map(|term| WantedSeries {
        role: ColumnRole::Term,
        ..WantedSeries::of(term, None)
    }));
    if is_sum(args, model) {
        series.extend(names(&args.by, is_column).iter().map(|name| WantedSeries {
            role: ColumnRole::Member,
            ..WantedSeries::named(name, false)
        }));
    }
    Ok(series)
}

/// Whether the devices of `--by` are added up, and not replayed one by one.
pub fn is_sum(args: &Args, model: Option<&Model>) -> bool {
    !args.by.is_empty() && (args.options.sum || model.is_some_and(|model| model.sum.is_some()))
}

impl Tables {
    /// Takes the inputs that are `lacking` out of the chosen model.
    pub fn open(args: &Args, chosen: &mut ChosenModel) -> anyhow::Result<Self> {
        let open = |path: &std::path::PathBuf| {
            Recording::open(path, args, chosen).with_context(|| path.display().to_string())
        };
        let all: Vec<Recording> = args.files.iter().map(open).collect::<anyhow::Result<_>>()?;
        let is_column = |name: &str| has_column(&all, name);
        let mut named = Vec::from_iter(args.conditions.iter().map(|(name, _)| name.clone()));
        named.extend(names(args.long.as_slice(), is_column));
        named.extend(names(&args.by, is_column));
        if let Some(name) = named.iter().find(|name| !is_column(name)) {
            let why = format!("none of the tables has a column \"{name}\"");
            bail!(TableError(why));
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
            // Each member's rows may come in one piece.
            table.needs_sorting |= is_sum(args, chosen.configured_model());
        }
        Ok(tables)
    }

    fn choose_series(&mut self, args: &Args, chosen: &mut ChosenModel) -> anyhow::Result<()> {
        let is_column = |name: &str| has_column(&self.all, name);
        chosen.read_export(is_column);
        if args.seed_state && args.inputs.is_empty() && args.watch.is_empty() {
            let is_found = |name: &String| self.all.iter().any(|table| table.find(name).is_ok());
            self.lacking = chosen.drop_inputs(|source| spellings(source).iter().any(is_found));
        }
        self.series = wanted(args, chosen.configured_model(), &is_column)?;
        self.find_series(chosen.configured.is_some())
            .with_context(|| args.tables())
    }

    /// The columns that tell the members of a sum apart.
    pub fn member_columns(&self) -> Vec<String> {
        let members = self
            .series
            .iter()
            .filter(|one| one.role == ColumnRole::Member);
        members.map(|one| one.name.clone()).collect()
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
        self.all.iter_mut().try_for_each(|one| one.turn_to(device))
    }

    fn find_series(&mut self, is_configured: bool) -> anyhow::Result<()> {
        let advice = match is_configured {
            true => ". Name the model's columns with --target and --inputs",
            false => "",
        };
        let several = self.all.len() > 1;
        for wanted in &mut self.series {
            let (mut name, mut errors) = (None, Vec::new());
            for table in &mut self.all {
                let found = wanted.spellings.iter().find_map(|one| table.find(one).ok());
                let member = (wanted.role == ColumnRole::Member)
                    .then(|| table.columns.member(&wanted.name, &table.layout));
                let found = member
                    .flatten()
                    .or(found)
                    .map_or_else(|| table.find(&wanted.name), Ok);
                match &found {
                    Ok(series) => _ = name.get_or_insert(series.name.clone()),
                    Err(error) if several => errors.push(format!("in {}, {}", table.name, error.0)),
                    Err(error) => errors.push(error.0.clone()),
                }
                table.columns.series.push(found.ok());
            }
            wanted.name = name.ok_or_else(|| TableError(errors.join("; ") + advice))?;
        }
        for table in &self.all {
            if table.columns.series.iter().all(Option::is_none) {
                let why = format!("{} has none of the model's columns", table.name);
                bail!(TableError(why));
            }
        }
        self.check_apart(is_configured)
    }

    fn check_apart(&self, is_configured: bool) -> anyhow::Result<()> {
        let series = self.series.iter().enumerate();
        for (index, one) in series.filter(|(_, one)| one.role == ColumnRole::Source) {
            let is_same = |other: &WantedSeries| other.name == one.name && other.ahead == one.ahead;
            if is_configured && self.series[..index].iter().any(is_same) {
                bail!(TableError(format!(
                    "\"{}\" fits two of the model's sources; name its columns with --target and --inputs",
                    one.name
                )));
            }
            if one.ahead && one.name == self.series[0].name {
                let why = "the target cannot be known ahead; that would give the answer away";
                return Err(usage(why));
            }
        }
        Ok(())
    }

    /// After a replay: a score from a small part of the rows must not pass for that of the table.
    pub fn check_used(&self, dropped: &[Dropped]) -> anyhow::Result<()> {
        let late = dropped.iter().filter(|one| one.reason == Reason::Late);
        let skipped = self.all.iter().map(Recording::skipped_count);
        let skipped: u64 = skipped.chain(late.map(|one| one.count)).sum();
        let rows = self.row_count();
        let [filled, unreadable] = self.labels.get();
        let why = if 2 * skipped > rows {
            format!("{skipped} of its {rows} rows have a time that cannot be used")
        } else if 2 * unreadable > filled {
            let target = &self.series[0].name;
            format!("{unreadable} of the {filled} values of \"{target}\" cannot be read")
        } else {
            return Ok(());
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
        let has_target = |table: &&Recording| table.columns.series[0].is_some();
        self.all.iter().find(has_target)?.days_apart()
    }

    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for table in &self.all {
            let named = |warning| match self.all.len() {
                1 => warning,
                _ => format!("{}: {warning}", table.name),
            };
            warnings.extend(table.warnings().into_iter().map(named));
        }
        warnings
    }
}
