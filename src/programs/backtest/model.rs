//! The model to test: from the options or from a config, with its sources pointed at the rows.

use angd_core::config::{Angle, Backtest, Model, Problem, Settings, Source};
use angd_core::decode::Format;
use angd_core::topic::Filter;
use toml::{Table, Value};

use super::args::{Args, usage};
use super::chosen::ChosenModel;
use super::tables::{ColumnRole, Tables, WantedSeries};

/// No column has this name, because a header loses the spaces around it.
pub const TIME_FIELD: &str = " time";

/// The topic of the rows, or of the series at this index if it is known ahead.
pub fn topic(ahead: Option<usize>) -> String {
    ahead.map_or("table".to_owned(), |index| format!("table/{index}"))
}

/// Checks the options as the settings of the same names are checked.
fn read(settings: Table) -> anyhow::Result<Model> {
    let text = format!("model.backtest = {}", Value::Table(settings));
    match Settings::from_toml(&text).map_err(anyhow::Error::downcast::<Problem>) {
        Ok(settings) => Ok(Model::clone(&settings.models[0])),
        Err(Ok(problem)) if problem.message.starts_with("needs") => Err(usage(
            "give --horizon to forecast, or --inputs to estimate from; or --watch in place of --target",
        )),
        Err(Ok(problem))
            if ["input ", "given "]
                .iter()
                .any(|what| problem.message.starts_with(what)) =>
        {
            Err(usage(problem.message))
        }
        Err(Ok(problem)) => Err(usage(format!("in the options, {}", problem.message))),
        Err(Err(error)) => Err(error),
    }
}

/// The model as the engine is to run it. One from a config keeps its name and its meaning.
/// Rows that are days apart set the step, unless that is given.
pub fn model(chosen: &ChosenModel, args: &Args, tables: &Tables) -> anyhow::Result<Model> {
    let mut model = match chosen.configured_model() {
        Some(model) => model.clone(),
        None => Model {
            zone: chosen.zone.clone(),
            ..read(settings(args, tables))?
        },
    };
    if chosen.configured.is_none()
        && args.options.step.is_none()
        && let Some(apart) = tables.days_apart()
    {
        model.task.slow_to(apart);
    }
    model.instance.clear();
    // Without members the table has their total, as an export does.
    model.sum.take_if(|_| args.by.is_empty());
    let step = model.task.clock_step();
    if let Some(sum) = &mut model.sum {
        // A seed's members are not the daemon's, which have other names.
        (sum.fields, sum.step, sum.id) = (tables.member_columns(), step.unwrap_or(sum.step), 0);
    }
    (model.host, model.period) = (None, None);
    model.backtest = Some(Backtest::EVERY_STEP);
    let point = |source: &mut Source, index: usize| {
        source.topic =
            Filter::new(&topic(source.ahead.then_some(index))).map_err(anyhow::Error::msg)?;
        (source.field, source.format, source.quality) =
            (tables.series[index].name.clone(), Format::Auto, None);
        source.feed = None;
        source.time = tables.are_timed().then(|| TIME_FIELD.to_owned());
        anyhow::Ok(())
    };
    let (mut count, mut terms) = (0, Vec::new());
    let gate = model.learn_while.as_mut().map(|rule| &mut rule.source);
    let sources = [&mut model.target].into_iter().chain(&mut model.inputs);
    for source in sources.chain(gate) {
        // The two halves of an angle have one column.
        count += usize::from(source.angle != Some(Angle::Cosine));
        point(source, count - 1)?;
        terms.push((source.angle == Some(Angle::Cosine), &mut source.add));
    }
    for (is_again, terms) in terms {
        count -= if is_again { terms.len() } else { 0 };
        for term in terms {
            point(term, count)?;
            term.is_never_late = true;
            count += 1;
        }
    }
    Ok(model)
}

fn settings(args: &Args, tables: &Tables) -> Table {
    fn table<const N: usize>(entries: [(&str, Option<Value>); N]) -> Table {
        let given = entries.into_iter();
        given
            .filter_map(|(k, v)| Some((k.to_owned(), v?)))
            .collect()
    }
    fn list<T: Clone + Into<Value>>(values: &[T]) -> Option<Value> {
        (!values.is_empty()).then(|| values.to_vec().into())
    }
    let options = &args.options;
    let text = |option: &Option<String>| option.clone().map(Value::from);
    let flag = |on: bool| on.then_some(Value::from(true));
    let series = tables.series.iter();
    let series = series.filter(|one| one.role != ColumnRole::Member);
    let (gate, mut sources): (Vec<_>, Vec<_>) =
        series.partition(|one| one.role == ColumnRole::Gate);
    let rule = |series: &WantedSeries, value: Option<&str>| {
        Value::from(table([
            ("field", Some(series.name.as_str().into())),
            ("is", value.map(Value::from)),
            ("ahead", flag(series.ahead)),
            ("time", series.ahead.then(|| TIME_FIELD.into())),
        ]))
    };
    let away = args
        .away()
        .and_then(|(_, value)| Some(rule(sources.pop()?, value)));
    let other = options.other_forecast.as_ref().and_then(|_| sources.pop());
    let other = other.map(|series| {
        table([
            ("field", Some(series.name.as_str().into())),
            ("missing", list(&options.missing)),
            ("time", Some(TIME_FIELD.into())),
        ])
    });
    let inputs = sources[1..].iter().map(|series| {
        table([
            ("field", Some(series.name.as_str().into())),
            ("missing", list(&options.missing)),
            ("ahead", flag(series.ahead)),
            ("time", series.ahead.then(|| TIME_FIELD.into())),
        ])
    });
    let horizon = options.horizon.as_deref();
    let horizon = horizon.map(|h| h.parse().map_or(h.into(), Value::Integer));
    let target = options.text.as_ref().map_or("target", |_| "text");
    let watches = !args.watch.is_empty();
    let names: Vec<&str> = sources.iter().map(|series| series.name.as_str()).collect();
    let inputs: Vec<Table> = inputs.collect();
    let is_column = |name: &str| names.contains(&name);
    let watched = super::columns::names(&args.watch, is_column)
        .len()
        .min(names.len());
    let given = &inputs[watched.saturating_sub(1)..];
    let with_given = |name: &&str| match given {
        [] => Value::from(*name),
        _ => Value::from(table([
            ("field", Some((*name).into())),
            ("given", list(given)),
            ("counter", flag(options.counter)),
            ("angle", flag(options.angle)),
            ("missing", list(&options.missing)),
            ("range", list(&options.range)),
        ])),
    };
    let watched = Vec::from_iter(names[..watched].iter().map(with_given));
    let learn_while = args
        .gate()
        .and_then(|(_, value)| Some(rule(gate.first()?, value)));
    let changes_only = tables.all.iter().any(|table| table.columns.changes_only);
    let usual_stale = (changes_only && !watches).then(|| "1d".into());
    table([
        ("topic", Some(topic(None).into())),
        (target, (!watches).then(|| names[0].into())),
        ("inputs", list(&inputs).filter(|_| !watches)),
        ("watch", list(&watched)),
        ("accept_after", text(&options.accept_after)),
        ("alarms", text(&options.alarms)),
        ("learn_while", learn_while),
        ("away", away),
        ("other_forecast", other.map(Value::from)),
        (
            "threshold",
            options
                .threshold
                .clone()
                .map(|(side, level)| Table::from_iter([(side, level.into())]).into()),
        ),
        ("holidays", text(&options.holidays)),
        ("horizon", horizon),
        ("step", text(&options.step)),
        ("sum", flag(options.sum)),
        ("instance", list(&tables.member_columns())),
        ("curve", flag(options.curve)),
        ("classes", list(&options.classes)),
        ("counter", flag(options.counter)),
        ("angle", flag(options.angle)),
        ("missing", list(&options.missing)),
        ("range", list(&options.range)),
        ("stale", text(&options.stale).or(usual_stale)),
        ("optimizer", text(&options.optimizer)),
        ("themes", options.themes.map(Value::from)),
    ])
}
