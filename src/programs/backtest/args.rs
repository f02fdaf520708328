//! The command line of `angd backtest`.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use angd_core::config::Model;
use angd_core::decode::DateOrder;
use angd_core::fault::printable;
use angd_math::Method;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::error::ErrorKind;
use encoding_rs::Encoding;

const MODEL: &str = "The model";
const TABLE: &str = "The table";
const CONFIG: &str = "A model from a config";

#[derive(clap::Args)]
pub struct Args {
    /// A CSV file, or - for standard input; several are joined by their times
    #[arg(value_name = "FILE", required = true)]
    pub files: Vec<PathBuf>,
    /// The column to predict, by its name or its position from 0
    #[arg(long, value_name = "COLUMN", required_unless_present_any = ["config", "text", "watch"])]
    pub target: Option<String>,
    /// Columns that may help
    #[arg(long, value_name = "A,B")]
    pub inputs: Vec<String>,
    /// The column with the time, or several: Date,Time or year,month,day,hour. Of several files, each takes those that it has
    #[arg(long, value_name = "COLUMN")]
    pub time: Vec<String>,
    /// List the alarms that these columns would have raised; with --config, those of the model's watch
    #[arg(long, value_name = "A,B", conflicts_with_all = ["target", "inputs", "horizon", "ahead", "text"])]
    pub watch: Vec<String>,
    /// Learn only while this column is on, or as COLUMN=VALUE while it has that value
    #[arg(long, value_name = "COLUMN")]
    pub learn_while: Option<String>,
    /// Run one instance for each value of this column, or of these
    #[arg(long, value_name = "COLUMN", conflicts_with_all = ["svg", "instance"])]
    pub by: Vec<String>,
    /// Write every prediction, or every row's alarm, to this CSV file
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// Draw actual against predicted, or the alarms, in this SVG file
    #[arg(long, value_name = "FILE", conflicts_with = "text")]
    pub svg: Option<PathBuf>,
    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,

    #[command(flatten)]
    pub options: ModelOptions,

    /// The zone of times without an offset, and of the daily rhythm [default: the system's]
    #[arg(long, value_name = "NAME", allow_hyphen_values = true, help_heading = TABLE)]
    pub timezone: Option<String>,
    /// How to read a date such as 03/04/2026, if no date in the table tells
    #[arg(long, value_name = "ORDER", help_heading = TABLE, value_parser =
        one_of(["day-first", "month-first", "year-first"], [DateOrder::DayFirst, DateOrder::MonthFirst, DateOrder::YearFirst]))]
    pub dates: Option<DateOrder>,
    /// The decimal mark, if no number in the table tells
    #[arg(long, value_name = "MARK", help_heading = TABLE,
        value_parser = one_of(["point", "comma"], ['.', ',']))]
    pub decimal: Option<char>,
    /// The encoding, such as windows-1252 or shift_jis [default: UTF-8, or the byte order mark's]
    #[arg(long, value_name = "NAME", value_parser = encoding, help_heading = TABLE)]
    pub encoding: Option<&'static Encoding>,
    /// Each row holds one sensor's name and value, in these two columns [default for a Home
    /// Assistant export: entity_id,state]
    #[arg(long, value_name = "NAME,VALUE", help_heading = TABLE)]
    pub long: Option<String>,
    /// Use only the rows with this value in this column, or with one of several: site=a,b
    #[arg(long = "where", value_name = "COLUMN=VALUE", value_parser = condition, help_heading = TABLE)]
    pub conditions: Vec<(String, String)>,

    /// Take the model from this config; --target and --inputs can name its columns, in its order
    #[arg(long, short, value_name = "FILE", conflicts_with = "ModelOptions", help_heading = CONFIG)]
    pub config: Option<PathBuf>,
    /// Which model, if the config has several
    #[arg(long, value_name = "NAME", requires = "config", help_heading = CONFIG)]
    pub model: Option<String>,
    /// Which instance of the model the table is from, as in its prediction topic
    #[arg(long, value_name = "KEY", requires = "config", help_heading = CONFIG)]
    pub instance: Option<String>,
    /// Give the trained model to the daemon, whether or not it runs
    #[arg(long, requires = "config", help_heading = CONFIG)]
    pub seed_state: bool,
    /// Seed even if the daemon has already learned something for this instance
    #[arg(long, requires = "seed_state", help_heading = CONFIG)]
    pub replace: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = MODEL)]
pub struct ModelOptions {
    /// Forecast this far ahead: a duration such as 30m, or a count of rows
    #[arg(long)]
    pub horizon: Option<String>,
    /// The time between forecasts [default: about a sixth of the horizon]
    #[arg(long, value_name = "DURATION")]
    pub step: Option<String>,
    /// Forecast every step up to the horizon
    #[arg(long)]
    pub curve: bool,
    /// Take the total of the devices that --by tells apart
    #[arg(long, requires = "by")]
    pub sum: bool,
    /// Columns that are known in advance, such as a weather forecast or a timetable
    #[arg(long, value_name = "COLUMN")]
    pub ahead: Vec<String>,
    /// Say whether and when the target gets to a level: above=4 or below=10
    #[arg(long, value_name = "SIDE=LEVEL", value_parser = threshold, requires = "horizon")]
    pub threshold: Option<(String, f64)>,
    /// The country or part of one whose public holidays count, such as DE or DE-BY
    #[arg(long, value_name = "REGION")]
    pub holidays: Option<String>,
    /// A column that is on while nobody is there, and is known in advance; or COLUMN=VALUE
    #[arg(long, value_name = "COLUMN")]
    pub away: Option<String>,
    /// A column with the forecast that you have today, to build on and to be scored against
    #[arg(long, value_name = "COLUMN", requires = "horizon")]
    pub other_forecast: Option<String>,
    /// Tell which of these classes the target is
    #[arg(
        long,
        value_name = "A,B",
        value_delimiter = ',',
        allow_hyphen_values = true
    )]
    pub classes: Vec<String>,
    /// The target is a meter that counts up: predict its rate per hour
    #[arg(long)]
    pub counter: bool,
    /// The target is in degrees on a circle, such as a wind's direction
    #[arg(long)]
    pub angle: bool,
    /// Numbers that stand for "no value", in the target and the inputs
    #[arg(
        long,
        value_name = "N,N",
        value_delimiter = ',',
        allow_hyphen_values = true
    )]
    pub missing: Vec<f64>,
    /// The values that the target can have
    #[arg(
        long,
        value_name = "LOW,HIGH",
        value_delimiter = ',',
        allow_hyphen_values = true
    )]
    pub range: Vec<f64>,
    /// How long a value holds when no other follows
    #[arg(long, value_name = "DURATION")]
    pub stale: Option<String>,
    /// How to learn [default: ang]
    #[arg(long, value_name = "NAME", value_parser = Method::ALL.map(Method::name))]
    pub optimizer: Option<String>,
    /// How readily to raise one [default: usual]
    #[arg(long, value_name = "HOW_MANY", requires = "watch", value_parser = ["fewer", "usual", "more"])]
    pub alarms: Option<String>,
    /// Columns that every watched one depends on: numbers, or words such as a mode
    #[arg(long, value_name = "A,B", requires = "watch")]
    pub given: Vec<String>,
    /// Take a fault as normal once its alarm has lasted this long [default: never]
    #[arg(long, value_name = "DURATION", requires = "watch")]
    pub accept_after: Option<String>,
    /// Find themes in the text of this column
    #[arg(long, value_name = "COLUMN", conflicts_with_all = ["target", "inputs", "ahead"])]
    pub text: Option<String>,
    /// How many themes [default: 10]
    #[arg(long, value_name = "K", requires = "text")]
    pub themes: Option<u32>,
}

fn one_of<T: Copy + Send + Sync + 'static, const N: usize>(
    names: [&'static str; N],
    values: [T; N],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(names)
        .map(move |name| values[names.iter().position(|known| *known == name).unwrap_or(0)])
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label(label.as_bytes()).ok_or("give a name such as windows-1252 or utf-16le")
}

fn condition(text: &str) -> Result<(String, String), &'static str> {
    let (column, value) = text.split_once('=').ok_or("write it as COLUMN=VALUE")?;
    Ok((column.to_owned(), value.to_owned()))
}

fn column_and_value(text: &str) -> (&str, Option<&str>) {
    let split = text.split_once('=');
    split.map_or((text, None), |(column, value)| (column, Some(value)))
}

fn threshold(text: &str) -> Result<(String, f64), &'static str> {
    let (side, level) = text.split_once('=').unwrap_or_default();
    let side =
        Some(side.trim().to_lowercase()).filter(|side| ["above", "below"].contains(&&**side));
    side.zip(level.trim().parse().ok())
        .ok_or("write it as above=LEVEL or below=LEVEL, such as below=10")
}

/// A wrong command line.
pub fn usage(message: impl AsRef<str>) -> anyhow::Error {
    let message = printable(message.as_ref(), 1000) + "\n";
    clap::Error::raw(ErrorKind::ValueValidation, message).into()
}

impl Args {
    /// Whether the devices of `--by` are replayed one by one, and not added up.
    pub(super) fn replays_fleet(&self, model: &Model) -> bool {
        !self.by.is_empty() && model.sum.is_none()
    }

    /// The files, for a message.
    pub fn tables(&self) -> String {
        let names = self.files.iter().map(|file| file.display().to_string());
        names.collect::<Vec<_>>().join(", ")
    }

    /// The column of `--learn-while`, and its value if one is given.
    pub fn gate(&self) -> Option<(&str, Option<&str>)> {
        self.learn_while.as_deref().map(column_and_value)
    }

    /// The same of `--away`.
    pub fn away(&self) -> Option<(&str, Option<&str>)> {
        self.options.away.as_deref().map(column_and_value)
    }

    /// Refuses to write over a file that this command reads, or to write two things to one file.
    pub fn check_outputs(&self) -> anyhow::Result<()> {
        let identity = |path: &PathBuf| {
            let file = path.metadata().ok().filter(|file| file.is_file());
            file.map(|file| (file.dev(), file.ino()))
                .ok_or(path.clone())
        };
        let stdin = PathBuf::from("/dev/stdin");
        let tables = self.files.iter().map(|file| match file.to_str() {
            Some("-") => &stdin,
            _ => file,
        });
        let mut taken: Vec<_> = self.config.iter().chain(tables).map(identity).collect();
        for path in self.out.iter().chain(&self.svg) {
            if taken.contains(&identity(path)) {
                let path = path.display();
                let why = format!("{path} would be overwritten; write to another file");
                return Err(usage(why));
            }
            taken.push(identity(path));
        }
        Ok(())
    }
}
