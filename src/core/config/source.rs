//! A model's target and inputs: where each comes from, and how they join.

use super::document::{Checked, ConfigItem, ConfigTable};
use super::tuning::SPARKPLUG_STALE;
use super::{Angle, Condition, Quality, Response, Source, Task, While, feed, keys};
use crate::decode::{Format, sparkplug};
use crate::time::{DAY, MILLISECOND, Micros};
use crate::topic::Filter;

pub const MAX_INPUTS: usize = 256;
pub(super) const MAX_STALE: Micros = 3660 * DAY;
const MAX_TERMS: usize = 32;
pub(super) const FORMATS: [(&str, Format); 4] = [
    ("auto", Format::Auto),
    ("csv", Format::Csv),
    ("influx", Format::Influx),
    ("sparkplug", Format::Sparkplug),
];

const NOT_SPARKPLUG_DATA: &str = "a Sparkplug topic is spBv1.0/GROUP/DDATA/NODE/DEVICE or spBv1.0/GROUP/NDATA/NODE, \
    with + for any of the names; births and deaths are implied";

impl Source {
    /// A field with no other settings.
    pub fn new(topic: Filter, field: String) -> Self {
        let is_sparkplug = sparkplug::is_data(topic.as_str());
        Self {
            topic,
            feed: None,
            field,
            format: if is_sparkplug {
                Format::Sparkplug
            } else {
                Format::Auto
            },
            time: None,
            delay: 0,
            range: None,
            missing: Vec::new(),
            counter: false,
            stale: is_sparkplug.then_some(SPARKPLUG_STALE),
            ahead: false,
            unit: None,
            response: None,
            quality: None,
            scale: 1.0,
            add: Vec::new(),
            is_never_late: false,
            angle: None,
            away: None,
            is_other_forecast: false,
        }
    }

    /// Its field, or its topic if the payload is the value.
    pub fn name(&self) -> &str {
        if self.field.is_empty() {
            self.topic.as_str()
        } else {
            &self.field
        }
    }

    /// The source's name in the status.
    pub fn describe(&self) -> String {
        match self.field.as_str() {
            "" => self.topic.as_str().to_owned(),
            field if self.is_state() => field.to_owned(),
            field => format!("{field} on {}", self.topic.as_str()),
        }
    }

    /// Another field in the same messages.
    fn sibling(&self, field: String) -> Self {
        if let Some(sibling) = feed::sibling(self, &field) {
            return sibling;
        }
        Self {
            format: self.format,
            time: self.time.clone(),
            stale: self.stale,
            quality: self.quality_of(&field),
            ..Self::new(self.topic.clone(), field)
        }
    }

    /// If this source is a tag's value with a quality field beside it, the quality field of another tag.
    fn quality_of(&self, field: &str) -> Option<Quality> {
        let (quality, (tag, value)) = (self.quality.as_ref()?, self.field.rsplit_once('.')?);
        let flag = quality.field.strip_prefix(tag)?;
        let (other, _) = field.rsplit_once('.').filter(|(_, own)| *own == value)?;
        flag.starts_with('.').then(|| Quality {
            field: format!("{other}{flag}"),
            ..quality.clone()
        })
    }
}

fn filter(item: &ConfigItem) -> Checked<Filter> {
    Filter::new(&item.text()?).map_err(|why| item.fail(why))
}

/// A dotted path, or a column's position.
pub(super) fn field(item: &ConfigItem) -> Checked<String> {
    match item.integer() {
        Some(position @ 0..) => Ok(position.to_string()),
        _ if item.value().as_str() == Some("") => Ok(String::new()),
        _ => item.name(),
    }
}

fn range(item: &ConfigItem) -> Checked<[f64; 2]> {
    match item.list(ConfigItem::number)?[..] {
        [low, high] if low < high => Ok([low.max(f64::MIN), high.min(f64::MAX)]),
        _ => Err(item.must_be("[low, high] with low below high, such as [0, 100] or [0, inf]")),
    }
}

/// A field, or a table with a field and its good values.
fn quality(item: &ConfigItem) -> Checked<Quality> {
    if !item.value().is_table() {
        return Ok(Quality {
            field: field(item)?,
            is: Vec::new(),
        });
    }
    let table = item.table()?;
    table.allow(keys::QUALITY)?;
    let form = || item.must_be("a field, or a table such as { field = \"status\", is = [0] }");
    Ok(Quality {
        field: table.read("field", field)?.ok_or_else(form)?,
        is: table.list("is", ConfigItem::word)?,
    })
}

/// With terms it may be 0, for a source that only tells when to add those up.
fn scale(item: &ConfigItem, has_terms: bool) -> Checked<f64> {
    Some(item.number()?)
        .filter(|scale| scale.is_normal() || *scale == 0.0 && has_terms)
        .ok_or_else(|| item.must_be("a number other than 0, such as 0.001"))
}

/// The sources that are added to one, in a model with this `target`.
fn terms(table: &ConfigTable, source: &Source, target: &Source) -> Checked<Vec<Source>> {
    let term = |item: &ConfigItem| {
        let is_table = item.value().is_table();
        let term = input(item, if is_table { target } else { source }, keys::TERM)?;
        match cannot_join(&term, target, false) {
            Some(why) => Err(item.fail(format!("the topic of a term {why}"))),
            None if term.topic == source.topic && (term.field.is_empty() || source.field.is_empty()) => {
                Err(item.fail("a term on the same topic needs a field; write another topic as { topic = \"…\" }"))
            }
            None => Ok(term),
        }
    };
    let terms = table.read("add", |list| match list.list(term)? {
        terms if terms.len() <= MAX_TERMS && !source.ahead => Ok(terms),
        _ => Err(list.must_be(format!(
            "at most {MAX_TERMS} terms, for a source that does not look ahead"
        ))),
    })?;
    Ok(terms.unwrap_or_default())
}

/// `base` with the settings that the table gives.
fn describe(table: &ConfigTable, base: Source) -> Checked<Source> {
    let angle = table.flag_or("angle", false)?;
    if angle {
        table.refuse(&["range", "counter"], "cannot go with angle")?;
    }
    if base.format != Format::Sparkplug
        && base.topic.as_str().starts_with(sparkplug::NAMESPACE)
        && !table.has("format")
        && base.topic.wildcards() > 0
    {
        return Err(table.fail("topic", NOT_SPARKPLUG_DATA));
    }
    let quality = table.read("quality", quality)?.or(base.quality);
    Ok(Source {
        quality: quality.filter(|quality| !quality.field.is_empty()),
        scale: table
            .read("scale", |item| scale(item, table.has("add")))?
            .unwrap_or(1.0),
        angle: angle.then_some(Angle::Whole),
        format: (table.read("format", |i| i.choice(&FORMATS))?).unwrap_or(base.format),
        time: (table.read("time", field)?.or(base.time)).filter(|time| !time.is_empty()),
        delay: (table.read("delay", |i| i.duration(0..=7 * DAY))?).unwrap_or(base.delay),
        range: table.read("range", range)?,
        missing: table.list("missing", ConfigItem::number)?,
        counter: table.flag_or("counter", false)?,
        stale: (table.read("stale", |i| i.duration(MILLISECOND..=MAX_STALE))?).or(base.stale),
        ahead: table.flag_or("ahead", base.ahead)?,
        ..base
    })
}

fn readable(table: &ConfigTable, source: Source) -> Checked<Source> {
    match unreadable(&source) {
        Some(why) => Err(table.fail("format", why)),
        None => Ok(source),
    }
}

/// Why no payload could ever give this source a value.
fn unreadable(source: &Source) -> Option<&'static str> {
    let mut fields = source.time.iter().chain([&source.field]);
    match source.format {
        Format::Csv if fields.any(|field| field.parse::<usize>().is_err()) => {
            Some("a field of a CSV payload is its column's position, counted from 0, such as \"1\"")
        }
        Format::Sparkplug if !sparkplug::is_data(source.topic.as_str()) => Some(NOT_SPARKPLUG_DATA),
        Format::Sparkplug if source.field.is_empty() => {
            Some("a Sparkplug payload has named metrics; name the one to read")
        }
        Format::Influx if source.field.is_empty() => {
            Some("an Influx line has named fields; name the one to read")
        }
        Format::Auto if source.field.is_empty() && source.time.is_some() => {
            Some("a payload that is a plain value has no time field; name the value's field too")
        }
        _ => None,
    }
}

/// Reads the target. A watch that stands alone needs none, if it lists its fields.
pub(super) fn target(table: &ConfigTable, is_watch: bool) -> Checked<Source> {
    let field = table.read("target", field)?.or(table.read("text", field)?);
    let is_list = |item: ConfigItem| item.value().as_bool().is_none();
    let lists = is_watch && field.is_none() && table.get("watch").is_some_and(is_list);
    let field = field.unwrap_or_default();
    let base = match (
        feed::read(table, &field, false)?,
        table.read("topic", filter)?,
    ) {
        (Some(fed), _) => fed,
        (None, Some(topic)) => Source::new(topic, field),
        (None, None) => {
            let message = "needs a topic to read, such as topic = \"zigbee2mqtt/+\", or an entity";
            return Err(table.fail("topic", message));
        }
    };
    let mut source = describe(table, base)?;
    source.add = terms(table, &source, &source)?;
    if let Some(why) = cannot_join(&source, &source, table.has("instance")) {
        return Err(table.fail("add", format!("the topic of a term {why}")));
    }
    if lists {
        Ok(source)
    } else {
        readable(table, source)
    }
}

/// A field of the target's messages, or a table with the keys `known`.
pub(super) fn input(item: &ConfigItem, target: &Source, known: &[&str]) -> Checked<Source> {
    if !item.value().is_table() {
        let source = target.sibling(field(item)?);
        return unreadable(&source).map_or(Ok(source), |why| Err(item.fail(why)));
    }
    let table = item.table()?;
    table.allow(known)?;
    let field = table.read("field", field)?.unwrap_or_default();
    let is_ahead =
        known == keys::OTHER_FORECAST || known == keys::AWAY && feed::names_calendar(&table);
    let fed = feed::read(&table, &field, table.flag_or("ahead", is_ahead)?)?;
    let mut base = match (fed, table.read("topic", filter)?) {
        (Some(fed), _) => fed,
        (None, Some(topic)) if topic != target.topic || target.is_state() => {
            Source::new(topic, field)
        }
        (None, _) => target.sibling(field),
    };
    base.unit = table.read("unit", ConfigItem::name)?;
    base.response = response(&table)?;
    let mut source = readable(&table, describe(&table, base)?)?;
    source.add = terms(&table, &source, target)?;
    Ok(source)
}

/// Reads the dead time and the lag. If only one is given, the other is zero.
fn response(table: &ConfigTable) -> Checked<Option<Response>> {
    let read = |key| table.read(key, |item| item.duration(0..=DAY));
    let (dead_time, lag) = (read("dead_time")?, read("lag")?);
    Ok(dead_time.or(lag).map(|_| Response {
        dead_time: dead_time.unwrap_or(0),
        lag: lag.unwrap_or(0),
    }))
}

/// The source and the condition of `learn_while` or `away`, whose table may have the keys `known`.
pub(super) fn rule(
    item: &ConfigItem,
    known: &[&str],
    target: &Source,
    has_instance: bool,
) -> Checked<While> {
    let mut source = input(item, target, known)?;
    if let Some(why) = cannot_join(&source, target, has_instance) {
        return Err(item.fail(format!("the topic of {} {why}", item.key)));
    }
    let mut condition = Condition::On;
    if item.value().is_table() {
        let table = item.table()?;
        if let Some(values) = table.read("is", |item| item.list(ConfigItem::word))? {
            table.refuse(&["above"], "cannot go with is; leave one out")?;
            if values.is_empty() {
                return Err(table.fail("is", "is needs a value, such as [\"run\"]"));
            }
            condition = Condition::Is(values);
        }
        let level = table.read("above", ConfigItem::number)?;
        condition = level.map_or(condition, Condition::Above);
    }
    // Its last value holds for good.
    source.stale = None;
    Ok(While { source, condition })
}

pub(super) fn away(item: &ConfigItem, target: &Source, has_instance: bool) -> Checked<Source> {
    let While { source, condition } = rule(item, keys::AWAY, target, has_instance)?;
    Ok(Source {
        stale: Some(MAX_STALE),
        away: Some(condition),
        ..source
    })
}

/// The source of `other_forecast`, in a model that has these `inputs`.
pub(super) fn other_forecast(
    item: &ConfigItem,
    (target, inputs): (&Source, &[Source]),
    task: &Task,
    has_instance: bool,
) -> Checked<Source> {
    let source = Source {
        ahead: true,
        is_other_forecast: true,
        ..input(item, target, keys::OTHER_FORECAST)?
    };
    let why = match misfit(&source, inputs, target, task, has_instance) {
        _ if task.clock_step().is_none() => "needs a horizon in clock time, such as \"24h\"",
        _ if target.angle.is_some() => "cannot go with angle",
        _ if (&source.topic, &source.field) == (&target.topic, &target.field) => {
            "is the target itself; name the topic and the field of the forecast"
        }
        Some(why) => &format!("counts as an input, and {why}"),
        None => return Ok(source),
    };
    Err(item.fail(format!("other_forecast {why}")))
}

/// An input that is an angle becomes two: its sine and its cosine.
pub(super) fn angle_parts(input: &Source) -> &'static [Option<Angle>] {
    match input.angle {
        Some(_) => &[Some(Angle::Sine), Some(Angle::Cosine)],
        None => &[None],
    }
}

pub(super) fn inputs(table: &ConfigTable, target: &Source, task: &Task) -> Checked<Vec<Source>> {
    let mut earlier: Vec<Source> = Vec::new();
    table.list("inputs", |item| {
        let mut input = input(item, target, keys::INPUT)?;
        for &angle in angle_parts(&input) {
            input.angle = angle;
            if let Some(why) = misfit(&input, &earlier, target, task, table.has("instance")) {
                return Err(item.fail(why));
            }
            earlier.push(input.clone());
        }
        Ok(())
    })?;
    Ok(earlier)
}

/// Why this source's topic cannot be joined with the model's.
pub(super) fn cannot_join(
    source: &Source,
    target: &Source,
    has_instance: bool,
) -> Option<&'static str> {
    if source.topic.wildcards() <= target.topic.wildcards() {
        None
    } else if has_instance {
        Some(
            "cannot have more wildcards than the model's topic, because instance tells the devices apart",
        )
    } else {
        Some(
            "can have at most as many wildcards as the model's topic, so that it joins on the leading ones",
        )
    }
}

/// Why this input cannot join the model.
fn misfit(
    input: &Source,
    earlier: &[Source],
    target: &Source,
    task: &Task,
    has_instance: bool,
) -> Option<String> {
    let own = input.topic == target.topic;

    let same = |other: &Source| other.topic == input.topic && other.field == input.field;
    let why = if earlier.len() == MAX_INPUTS {
        &format!("is one more than the limit of {MAX_INPUTS}")
    } else if same(target) && task.is_estimate() {
        "is the target itself, which would give the answer away; leave it out"
    } else if same(target)
        && input.counter == target.counter
        && !input.ahead
        && target.add.is_empty()
    {
        "is the target itself, whose history a forecast already uses; leave it out"
    } else if (earlier.iter()).any(|e| {
        same(e) && (e.counter, e.ahead, e.angle) == (input.counter, input.ahead, input.angle)
    }) {
        "is listed twice; leave one out"
    } else if own && target.field.is_empty() && !input.field.is_empty() {
        "is a field, but without a target the payload is one plain value; name the target, \
         or write another topic as { topic = \"…\" }"
    } else if own && input.field.is_empty() && !target.field.is_empty() {
        "is on the model's own topic, so it needs a field"
    } else if let Some(why) = cannot_join(input, target, has_instance) {
        why
    } else if input.response.is_some() && !task.is_estimate() {
        "has a dead_time or a lag, which only an estimate takes; leave it out"
    } else if input.ahead && task.clock_step().is_none() {
        "looks ahead, which needs a horizon in clock time, such as horizon = \"6h\""
    } else if input.ahead && input.counter {
        "cannot be both ahead and a counter; leave one out"
    } else {
        return None;
    };
    let name = if own || input.feed.is_some() && !input.field.is_empty() {
        &input.field
    } else {
        input.topic.as_str()
    };
    Some(format!("input \"{name}\" {why}"))
}
