//! One `[model.NAME]` table to a checked model.

use std::sync::Arc;

use angd_math::{Method, RobbinsMonro, Shape, Tuning};

use super::document::{Checked, ConfigItem, ConfigTable};
use super::tuning::TEXT_BATCH;
use super::{
    Alarms, Defaults, Learning, Model, Source, Task, Threshold, feed, keys, source, sum, task,
    watch,
};
use crate::decode::Format;
use crate::holidays::Holidays;
use crate::time::DAY;

const MAX_LAYERS: usize = 8;
const MAX_PARAMETERS: usize = 1_000_000;
/// A full inverse Fisher for about 7,200 parameters.
const MAX_OPTIMIZER_BYTES: usize = 200 << 20;
/// The window holds 4 bytes for each feature of each sample.
const MAX_WINDOW_BYTES: usize = 128 << 20;

/// The models of one table: the model itself, its watch, or both in that order.
pub(super) fn models(
    item: &ConfigItem,
    usual: &Defaults,
    prefix: &Arc<str>,
) -> Checked<Vec<Model>> {
    /// Room for a name in a topic, a metric label and a folder's name.
    const MAX_NAME_BYTES: usize = 64;
    let name = item.key;
    if !item.value().is_table() && keys::MODEL.contains(&name) {
        return Err(item.fail("a model needs a name: write [model.NAME], such as [model.room]"));
    }
    let plain = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
    if name.is_empty() || name.len() > MAX_NAME_BYTES || !name.chars().all(plain) {
        return Err(item.fail(format!(
            "a model's name is 1 to {MAX_NAME_BYTES} letters, digits, _ or -, such as living_room"
        )));
    }
    let table = item.table()?;
    table.allow(keys::MODEL)?;
    let watches = watch::is_asked(&table);
    if !watches {
        let why = "needs something to watch, such as watch = true";
        table.refuse(&["alarms", "accept_after"], why)?;
    }
    let task = task::read(&table, watches)?;
    let target = source::target(&table, task.is_watch())?;
    let has_instance = table.has("instance");
    let has_days = task.is_watch() || task.clock_step().is_some_and(|step| step <= DAY);
    if !has_days {
        let why = "needs a horizon in clock time, such as \"24h\", with a step of at most a day; or a model that only watches";
        table.refuse(&["holidays", "away"], why)?;
    }
    let holidays = table.read("holidays", holidays)?;
    let mut inputs = source::inputs(&table, &target, &task)?;
    let other = |item: &_| source::other_forecast(item, (&target, &inputs), &task, has_instance);
    inputs.extend(table.read("other_forecast", other)?);
    inputs.extend(table.read("away", |item| source::away(item, &target, has_instance))?);
    let mut model = Model {
        name: name.to_owned(),
        meaning: 0,
        inputs,
        instance: table.list("instance", source::field)?,
        prefix: prefix.clone(),
        rebirth: table.flag_or("rebirth", false)?,
        zone: (table.read("timezone", ConfigItem::zone)?).unwrap_or_else(|| usual.zone.clone()),
        learning: learning(&table, &task)?,
        unit: table.read("unit", ConfigItem::name)?,
        threshold: table.read("threshold", |item| threshold(item, &task))?,
        retain: table.flag_or("retain", false)?,
        host: None,
        alarms: Alarms::default(),
        watched: Vec::new(),
        accept_after: None,
        learn_while: table.read("learn_while", |item| {
            source::rule(item, keys::WHILE, &target, has_instance)
        })?,
        holidays: holidays
            .unwrap_or(usual.holidays.clone())
            .filter(|_| has_days),
        fleet: table.flag_or("fleet", true)?,
        backtest: None,
        sum: None,
        period: None,
        target,
        task,
    };
    check_whole(&model, &table)?;
    check_size(&model, &table)?;
    model.meaning = model.what_it_predicts();
    let mut watch = watches.then(|| watch::model(&table, &model)).transpose()?;
    feed::apply(&table, &mut model, None, &usual.units)?;
    if let Some(watch) = &mut watch {
        feed::apply(&table, watch, model.period, &usual.units)?;
    }
    let step = model.task.clock_step();
    let predicting = (!model.task.is_watch()).then_some(model);
    let models = predicting.into_iter().chain(watch);
    models
        .map(|model| sum::apply(&table, model, step))
        .collect()
}

/// A region's code, or `false` for none.
pub(super) fn holidays(item: &ConfigItem) -> Checked<Option<Arc<Holidays>>> {
    if item.value().as_bool() == Some(false) {
        return Ok(None);
    }
    let holidays = Holidays::of(item.value().as_str().unwrap_or_default());
    Ok(Some(holidays.map_err(|what| item.must_be(what))?.into()))
}

fn threshold(item: &ConfigItem, task: &Task) -> Checked<Threshold> {
    if task.clock_step().is_none() {
        return Err(item.fail("threshold needs a horizon in clock time, such as \"6h\""));
    }
    let form = || item.must_be("one level, such as { above = 4 } or { below = 20 }");
    let table = item.table().map_err(|_| form())?;
    table.allow(keys::THRESHOLD)?;
    let level = |side| table.read(side, ConfigItem::number);
    match (level("above")?, level("below")?) {
        (Some(level), None) if level.is_finite() => Ok(Threshold::Above(level)),
        (None, Some(level)) if level.is_finite() => Ok(Threshold::Below(level)),
        _ => Err(form()),
    }
}

fn learning(table: &ConfigTable, task: &Task) -> Checked<Learning> {
    let (mut usual, mut steps) = (Learning::default(), RobbinsMonro::default());
    if task.is_text() {
        (usual.batch, steps) = (TEXT_BATCH, RobbinsMonro::THEMES);
    }
    let positive = |item: &ConfigItem| match item.number()? {
        number if number > 0.0 && number.is_finite() => Ok(number),
        _ => Err(item.must_be("above 0")),
    };
    let methods = Method::ALL.map(|method| (method.name(), method));
    let tau = table.read("tau", ConfigItem::number)?;
    let kappa = table.read("kappa", ConfigItem::number)?;
    let schedule = (tau.is_some() || kappa.is_some()).then(|| {
        let (tau, kappa) = (tau.unwrap_or(steps.tau()), kappa.unwrap_or(steps.kappa()));
        RobbinsMonro::new(tau, steps.kappa()).map_err(|why| table.fail("tau", why))?;
        RobbinsMonro::new(tau, kappa).map_err(|why| table.fail("kappa", why))
    });
    let tuning = Tuning {
        method: (table.read("optimizer", |i| i.choice(&methods))?).unwrap_or_default(),
        rate: table.read("rate", positive)?,
        prior: table.read("prior", positive)?,
        schedule: schedule.transpose()?,
    };
    let hidden = table.read("hidden", |item| match item.list(|i| i.count(1..=4096))? {
        layers if layers.len() <= MAX_LAYERS => Ok(layers),
        _ => Err(item.must_be(format!("at most {MAX_LAYERS} layers, such as [32, 16]"))),
    })?;
    let batch = (table.read("batch", |i| i.count(1..=1024))?).unwrap_or(usual.batch);
    let seed = table.read("seed", |item| {
        let seed = item.integer().and_then(|seed| i64::try_from(seed).ok());
        seed.ok_or_else(|| item.must_be("a whole number"))
    })?;
    Ok(Learning {
        tuning,
        hidden: hidden.unwrap_or(usual.hidden),
        skip: table.flag_or("skip", usual.skip)?,
        batch,
        window: (table.read("window", |i| i.count(batch..=10_000_000))?).unwrap_or(usual.window),
        replay: (table.read("replay", |i| i.count(0..=64))?).unwrap_or(usual.replay),
        tracker: table.flag_or("tracker", usual.tracker)?,
        seed: seed.map_or(usual.seed, i64::cast_unsigned),
    })
}

/// Settings that are each right, but wrong together.
fn check_whole(model: &Model, table: &ConfigTable) -> Checked<()> {
    const MAX_INSTANCE_FIELDS: usize = 8;
    let is_misplaced = |field: &String| {
        field.is_empty()
            || model.target.field.is_empty() && !model.task.is_watch()
            || *field == model.target.field
    };
    if !(1..=MAX_INSTANCE_FIELDS).contains(&model.instance.len())
        || model.instance.iter().any(is_misplaced)
    {
        let why = format!(
            "must be a field beside the target, such as \"id\", or a list of up to {MAX_INSTANCE_FIELDS}"
        );
        table.refuse(&["instance"], &why)?;
    }
    let is_sparkplug = |source: &Source| source.format == Format::Sparkplug;
    if !model.all_sources().any(is_sparkplug) && !table.has("watch") {
        table.refuse(&["rebirth"], "is for a model that reads Sparkplug")?;
    }
    if model.target.angle.is_some() {
        let why = "cannot go with angle, which has no above or below";
        table.refuse(&["threshold"], why)?;
    }
    if model.task.classifies() || model.task.is_text() {
        let why = "is for a target that is a number";
        table.refuse(&["scale", "add", "angle"], why)?;
    }
    if !model.task.is_estimate() && model.sources().any(|source| source.delay > DAY) {
        return Err(table.fail("delay", "delay can be at most 24h, except in an estimate"));
    }
    if !model.task.is_estimate() {
        return Ok(());
    }
    if model.inputs.is_empty() {
        let message =
            "needs a horizon to forecast, such as \"30m\", inputs to estimate from, or a watch";
        return Err(table.fail("inputs", message));
    }
    if model.task.classifies() && (model.target.counter || model.target.range.is_some()) {
        let why = "cannot go with counter or range, which are for numbers";
        table.refuse(&["classes"], why)?;
    }
    Ok(())
}

fn check_size(model: &Model, table: &ConfigTable) -> Checked<()> {
    let Some(outputs) = model.task.outputs() else {
        return Ok(());
    };
    let learning = &model.learning;
    let shape = Shape {
        inputs: model.features(),
        hidden: learning.hidden.clone(),
        outputs,
        skip: learning.skip,
    };
    let parameters = shape.parameters();
    let fits = |method: Method| {
        parameters <= MAX_PARAMETERS && method.state_bytes(&shape) <= MAX_OPTIMIZER_BYTES
    };
    if !fits(learning.tuning.method) {
        let other = match fits(Method::AngBlock) {
            true => ", or the optimizer \"ang-block\"",
            false => "",
        };
        let message = format!(
            "a network of {parameters} parameters is past the limit for \"{}\"; \
             use fewer hidden units or inputs{other}",
            learning.tuning.method.name()
        );
        return Err(table.fail("hidden", message));
    }
    let most = MAX_WINDOW_BYTES / (4 * (shape.inputs + 1));
    if learning.window > most {
        let message = format!("with these inputs, window can be at most {most}");
        return Err(table.fail("window", message));
    }
    Ok(())
}
