//! A payload's metrics as one list, in which the members of a template follow their instance.

use bytes::Bytes;
use prost::Message;

use super::wire::{Metric, Template, malformed};
use crate::decode::limits::{MAX_DEPTH, MAX_VALUES, too_many_values};
use crate::fault::{Fault, Reason};

pub struct ListedMetric {
    pub metric: Metric,
    /// The index of the template instance that it is a member of.
    pub parent: Option<usize>,
}

pub fn flatten(metrics: Vec<Bytes>) -> Result<Vec<ListedMetric>, Fault> {
    let mut list = Vec::new();
    append(&mut list, metrics, None, 0)?;
    Ok(list)
}

fn append(
    list: &mut Vec<ListedMetric>,
    metrics: Vec<Bytes>,
    parent: Option<usize>,
    depth: usize,
) -> Result<(), Fault> {
    if depth > MAX_DEPTH {
        let detail = format!("the payload's templates nest deeper than {MAX_DEPTH} levels");
        return Err(Fault::new(Reason::TooLarge, detail));
    }
    for bytes in metrics {
        let index = list.len();
        if index == MAX_VALUES {
            return Err(too_many_values());
        }
        let mut metric = Metric::decode(bytes).map_err(malformed)?;
        if let Some(instance) = parent.map(|parent| &list[parent].metric) {
            metric.timestamp = metric.timestamp.or(instance.timestamp);
            metric.is_historical |= instance.is_historical;
            metric.is_null |= !instance.is_usable();
        }
        let template = metric.template.take().map(Template::decode);
        list.push(ListedMetric { metric, parent });
        // The members of a definition have defaults, not readings.
        if let Some(template) = template.transpose().map_err(malformed)?
            && !template.is_definition
        {
            append(list, template.metrics, Some(index), depth + 1)?;
        }
    }
    Ok(())
}
