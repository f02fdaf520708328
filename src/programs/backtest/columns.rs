//! Which columns of the table hold the time, the target and the inputs.

use std::collections::{BTreeMap, BTreeSet};

use angd_core::config::{Model, Source, closest};
use angd_core::decode::table::{TableError, TableLayout};

use super::args::{Args, usage};

/// The columns of a Home Assistant history export.
const HOME_ASSISTANT: [&str; 3] = ["entity_id", "state", "last_changed"];

/// Where the target's or an input's values are.
pub struct SeriesColumn {
    /// The column's name, or in the long form the sensor's.
    pub name: String,
    pub column: usize,
    /// In the long form, the sensor whose rows it is in.
    pub sensor: Option<String>,
}

pub struct Columns {
    pub time: Vec<usize>,
    /// For each series that the model needs, where it is if this table has it.
    pub series: Vec<Option<SeriesColumn>>,
    /// In the long form, the columns with the sensor's name and with its value.
    pub long: Option<[usize; 2]>,
    /// Whether it is a Home Assistant export, which has a row only when a value changes.
    pub changes_only: bool,
    /// The columns that tell a fleet's devices apart. A table without them is for all devices.
    pub by: Vec<usize>,
    /// A row is used if each of these columns has one of its values.
    pub conditions: Vec<(usize, Vec<String>)>,
}

/// The names that a source's column may have, the most exact first.
pub fn spellings(source: &Source) -> Vec<String> {
    let (topic, field) = (source.topic.as_str(), source.field.as_str());
    let last = |path: &str, separator| path.rsplit(separator).next().unwrap_or("").to_owned();
    match field {
        "" => vec![topic.to_owned(), last(topic, '/')],
        _ => vec![
            format!("{topic}/{field}"),
            field.into(),
            topic.into(),
            last(field, '.'),
        ],
    }
}

/// Every name that the header may hold.
pub fn expected_names(args: &Args, model: Option<&Model>) -> Vec<String> {
    let ahead = &args.options.ahead;
    let given = [&args.inputs, &args.time, ahead, &args.watch, &args.by]
        .into_iter()
        .flatten()
        .chain(&args.target)
        .chain(&args.options.text)
        .chain(&args.options.other_forecast)
        .chain(&args.long)
        .map(String::as_str)
        .chain(args.gate().map(|(column, _)| column));
    let given = given.flat_map(|list| list.split(',').chain([list]));
    let mut names: BTreeSet<String> = given.chain(HOME_ASSISTANT).map(String::from).collect();
    let sources = model.into_iter().flat_map(Model::all_sources);
    names.extend(sources.flat_map(spellings));
    names.into_iter().collect()
}

fn not_found(what: &str, name: &str, known: &[String], listed: &[String]) -> TableError {
    const MAX_LISTED: usize = 40;
    let guess = closest(name, known.iter().map(String::as_str));
    let guess = guess.map_or(String::new(), |name| format!(" (did you mean \"{name}\"?)"));
    let mut listed: Vec<&str> = listed.iter().map(String::as_str).collect();
    listed.retain(|name| !name.is_empty());
    if listed.len() > MAX_LISTED {
        listed.splice(MAX_LISTED.., ["…"]);
    }
    let listed = listed.join(", ");
    let mut message = format!("no {what} \"{name}\"{guess}; the table has {listed}");
    if message.contains(char::REPLACEMENT_CHARACTER) {
        message += "; it is not UTF-8, so give its --encoding";
    }
    TableError(message)
}

fn column(layout: &TableLayout, name: &str) -> Result<usize, TableError> {
    match layout.find(name)[..] {
        [column] => Ok(column),
        [first, second, ..] => Err(TableError(format!(
            "more than one column is named \"{name}\"; give its position, {first} or {second}"
        ))),
        [] if layout.has_header => Err(not_found("column", name, &layout.names, &layout.names)),
        [] => {
            let examples = layout.names.iter().zip(&layout.example);
            let listed: Vec<String> = examples.map(|(n, cell)| format!("{n} ({cell})")).collect();
            let mut error = not_found("column", name, &[], &listed);
            error.0 += "; it has no header, so give positions";
            Err(error)
        }
    }
}

/// Lists split at their commas, except where a column's own name holds one.
pub fn names(lists: &[String], is_column: impl Fn(&str) -> bool) -> Vec<String> {
    let split = |list: &String| match is_column(list) {
        false => list.split(',').map(|name| name.trim().to_owned()).collect(),
        true => vec![list.clone()],
    };
    lists.iter().flat_map(split).collect()
}

/// The conditions on rows: from `--where`, and from `--instance` for a model whose fields tell devices apart.
fn conditions(
    args: &Args,
    model: Option<&Model>,
    layout: &TableLayout,
) -> anyhow::Result<Vec<(usize, Vec<String>)>> {
    let mut conditions = BTreeMap::<usize, Vec<String>>::new();
    for (name, list) in &args.conditions {
        if args.files.len() == 1 || !layout.find(name).is_empty() {
            let values = list.split(',').map(str::trim).chain([list.as_str()]);
            let allowed = conditions.entry(column(layout, name)?).or_default();
            allowed.extend(values.map(String::from));
        }
    }
    let model = model.filter(|_| args.by.is_empty());
    let fields = model.map_or(&[][..], |model| &model.instance);
    let mut parts = args.instance.iter().flat_map(|key| key.rsplit('/'));
    for (field, part) in fields.iter().rev().map(|field| (field, parts.next())) {
        if let Ok(devices) = column(layout, field)
            && !conditions.contains_key(&devices)
        {
            let name = &layout.names[devices];
            let part = part.ok_or_else(|| {
                usage(format!(
                    "\"{name}\" tells devices apart; choose one with --instance, or run all with --by"
                ))
            })?;
            let device = angd_core::topic::read_part(part).into_owned();
            conditions.insert(devices, vec![device]);
        }
    }
    Ok(conditions.into_iter().collect())
}

impl Columns {
    /// Finds every column but those of the series, which in the long form need a look at the rows first.
    pub fn new(args: &Args, model: Option<&Model>, layout: &TableLayout) -> anyhow::Result<Self> {
        // Of several tables, each need have only some of the columns that the options name.
        let several = args.files.len() > 1;
        let has = |name: &str| !layout.find(name).is_empty();
        let columns = |lists: &[String]| -> Result<Vec<usize>, TableError> {
            let names = names(lists, has);
            names.iter().map(|name| column(layout, name)).collect()
        };
        let optional = |lists: &[String]| match columns(lists) {
            Err(_) if several => Ok(Vec::new()),
            found => found,
        };
        let unfolded = layout.unfolded();
        let exported = columns(&HOME_ASSISTANT.map(String::from)).ok();
        let given = optional(args.long.as_slice())?;
        let long = match (given.as_slice(), &exported) {
            (&[name, value], _) => Some([name, value]),
            ([], Some(exported)) => Some([exported[0], exported[1]]),
            ([], None) => unfolded.and_then(|(_, values, names)| Some([names?, values])),
            _ => {
                let why = "--long takes two columns: the sensor's name and its value";
                return Err(usage(why));
            }
        };
        let changes_only = exported.is_some();
        let mut time = names(&args.time, has);
        if several && (changes_only || unfolded.is_some() || time.iter().any(|name| has(name))) {
            time.retain(|name| has(name));
        }
        let mut time = columns(&time)?;
        if time.is_empty() {
            let own = model.and_then(|model| model.target.time.as_ref());
            let own = own.and_then(|field| column(layout, field).ok());
            let usual = exported.map(|columns| columns[2]);
            time.extend(own.or(usual).or(unfolded.map(|(time, ..)| time)));
        }
        let needs_time = match model {
            Some(model) => {
                model.sources().any(|source| source.counter) || model.task.clock_step().is_some()
            }
            None => {
                args.options.counter
                    || (args.options.horizon.as_ref()).is_some_and(|h| h.parse::<i64>().is_err())
            }
        };
        if time.is_empty() && (needs_time || several || long.is_some()) {
            let example = layout.date_column().unwrap_or("COLUMN");
            let why = format!("this model needs the rows' times; give --time {example}");
            return Err(usage(why));
        }

        let conditions = conditions(args, model, layout)?;
        Ok(Self {
            by: optional(&args.by)?,
            time,
            series: Vec::new(),
            long,
            changes_only,
            conditions,
        })
    }

    pub fn is_timed(&self) -> bool {
        !self.time.is_empty()
    }

    /// In the long form, the sensors whose rows the model reads.
    pub fn sensors(&self) -> impl Iterator<Item = &String> {
        let series = self.series.iter().flatten();
        series.filter_map(|series| series.sensor.as_ref())
    }

    /// A column of `--by`, as a series that tells which member of a sum each of the target's rows is from.
    pub fn member(&self, name: &str, layout: &TableLayout) -> Option<SeriesColumn> {
        Some(SeriesColumn {
            column: column(layout, name).ok()?,
            name: name.to_owned(),
            sensor: self.series.first()?.as_ref()?.sensor.clone(),
        })
    }

    /// Finds a series among the columns, or in the long form among `sensors`. There,
    /// `SENSOR.COLUMN` is another column of a sensor's rows, such as an attribute.
    pub fn find(
        &self,
        name: &str,
        layout: &TableLayout,
        sensors: &[String],
    ) -> Result<SeriesColumn, TableError> {
        let Some([_, values]) = self.long else {
            let column = column(layout, name)?;
            let header = &layout.names[column];
            if self.by.contains(&column) {
                let why = format!("\"{header}\" tells devices apart, and so is no series");
                return Err(TableError(why));
            }

            let name = match !header.is_empty() && layout.find(header) == [column] {
                true => header.split_whitespace().collect::<Vec<_>>().join(" "),
                false => format!("column {column}"),
            };
            return Ok(SeriesColumn {
                name,
                column,
                sensor: None,
            });
        };
        let in_column =
            |sensor: &String, rest: &str| Some((sensor.clone(), *layout.find(rest).first()?));
        let attribute = |sensor: &String| {
            let rest = name.strip_prefix(sensor.as_str())?.strip_prefix('.')?;
            in_column(sensor, rest)
        };
        let of_only_sensor = || match sensors {
            [only] => in_column(only, name),
            _ => None,
        };
        let own = sensors.iter().find(|sensor| *sensor == name);
        let (sensor, column) = own
            .map(|sensor| (sensor.clone(), values))
            .or_else(|| sensors.iter().find_map(attribute))
            .or_else(of_only_sensor)
            .ok_or_else(|| not_found("sensor", name, sensors, sensors))?;
        let name = if column == values {
            sensor.clone()
        } else {
            format!("{sensor}.{}", layout.names[column])
        };
        Ok(SeriesColumn {
            name,
            column,
            sensor: Some(sensor),
        })
    }
}
