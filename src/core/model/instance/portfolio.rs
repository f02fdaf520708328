//! With `sum`: takes the members' readings, and gives the model their total as its target.

use std::borrow::Cow;

use super::fields::good_value;
use super::intake::RoutedMessage;
use super::state::Instance;
use crate::config::Sum;
use crate::decode::Row;
use crate::fault::{Fault, Reason, printable};
use crate::model::kind::Effects;
use crate::model::plan::{Plan, no_field};
use crate::model::status::PortfolioStatus;
use crate::signal::{Field, Keep, MAX_MEMBERS, Series, Total, When};
use crate::stored::Arrived;
use crate::time::Micros;
use crate::topic::MAX_KEY_BYTES;

/// The silent members that the status names.
const NAMED_MEMBERS: usize = 5;

/// Its topic, and then the values of the fields that tell members on one topic apart.
fn member_name<'t>(sum: &Sum, topic: &'t str, row: &Row) -> Result<Cow<'t, str>, Fault> {
    let mut name = Cow::Borrowed(topic);
    for field in &sum.fields {
        let value = row.get(field);
        let text = value.as_ref().and_then(|value| value.text());
        let text = text.ok_or_else(|| no_field(field, topic, row))?;
        name = format!("{name} {text}").into();
    }
    if name.len() > MAX_KEY_BYTES {
        let detail = format!("a member's name is over the limit of {MAX_KEY_BYTES} bytes");
        return Err(Fault::new(Reason::TooLarge, detail).on(topic));
    }
    Ok(name)
}

impl Instance {
    pub(super) fn take_member(
        &mut self,
        plan: &Plan,
        sum: &Sum,
        message: &RoutedMessage,
        row: &Row,
        effects: &mut Effects,
    ) -> Result<(), Fault> {
        let (topic, arrival, target) = (message.topic, message.arrival, &plan.model.target);
        let Some(value) = good_value(target, row) else {
            // Once others have the field, this is a partial update or a device of another kind.
            let has_members =
                (self.sensors.portfolio.as_ref()).is_some_and(|all| all.member_count() > 0);
            return if has_members {
                Ok(())
            } else {
                Err(no_field(&target.field, topic, row))
            };
        };
        let (name, faults) = (member_name(sum, topic, row)?, effects.faults.len());
        let device = self.device_time(plan, message, row, effects);
        if effects.faults.len() > faults || message.retained && device.is_none() {
            return Ok(());
        }
        let portfolio = self.sensors.portfolio.get_or_insert_default();
        if portfolio.id != sum.id {
            portfolio.restart(sum.id);
        }
        if !portfolio.has_room_for(&name) {
            let detail = format!("a sum has at most {MAX_MEMBERS} members");
            return Err(Fault::new(Reason::Limit, detail).on(topic));
        }
        let when = When {
            time: device.unwrap_or(arrival) - sum.member.delay,
            timed: device.is_some(),
            listening: device.map_or(self.listening, |_| Micros::MIN),
            queued: false,
            paused: false,
            watched: false,
        };
        let take = |series: &mut Series| {
            let unit = target.unit.as_deref().or(plan.model.unit.as_deref());
            let field = value.map_or(Field::Missing, |value| {
                series.inlet.scaled(&sum.member, &value, unit)
            });
            let is_new = !(when.timed && series.repeats(&sum.member, when.time, &field));
            is_new
                .then(|| series.take(&sum.member, when, &field, Keep::Steps(sum.step), None))?
                .refusal
        };
        if let Some((reason, why)) = portfolio.take(sum, &name, [when.time, arrival], take) {
            effects.fault(reason, format!("the value of {name} {why}"));
        }
        self.close_totals(plan, arrival, effects);
        Ok(())
    }

    /// The gateway's time at which a step goes on without the members that it waits for.
    pub(super) fn total_due(&self, plan: &Plan) -> Option<Micros> {
        let (sum, portfolio) = plan
            .model
            .sum
            .as_ref()
            .zip(self.sensors.portfolio.as_ref())?;
        portfolio.due(sum).filter(|_| portfolio.id == sum.id)
    }

    /// Closes the steps that need wait no longer, or as many of them as one event has time for.
    pub(super) fn close_totals(&mut self, plan: &Plan, gateway: Micros, effects: &mut Effects) {
        let Some(sum) = &plan.model.sum else {
            return;
        };
        for _ in 0..=self.sensors.allowance / 4 {
            let portfolio = self.sensors.portfolio.as_mut();
            let ready = portfolio.filter(|all| all.id == sum.id && all.is_ready(sum, gateway));
            match ready.and_then(|portfolio| portfolio.close(sum, gateway)) {
                Some(total) => self.take_total(plan, total, gateway, effects),
                None => return,
            }
        }
    }

    fn take_total(&mut self, plan: &Plan, total: Total, gateway: Micros, effects: &mut Effects) {
        // A watch does not go by its history. Its monitors take each total over the growth.
        if !plan.model.task.is_watch() {
            for (before, factor) in total.rescalings {
                self.sensors.history.scale_labels(before, factor);
                self.sensors.prediction_logs.scale(before, factor);
            }
            if total.is_outgrown {
                self.sensors.bounds = Default::default();
                self.start_over(plan);
                self.relearn(plan, self.sensors.allowance / 4);
            }
        }
        if total.is_outgrown {
            self.sensors.series[0].forget_sizes();
        }
        let arrived = Arrived {
            route: plan.routes.len() - 1,
            device: Some(total.end),
            arrival: gateway,
            listening: self.listening,
            retained: false,
            is_old: false,
        };
        if let Some(value) = total.value.filter(|value| value.is_finite()) {
            let topic = plan.model.target.topic.as_str();
            self.deliver(plan, arrived, topic, &mut [Field::Number(value)], effects);
        }
    }

    pub(super) fn portfolio_status(&self) -> Option<PortfolioStatus> {
        let portfolio = self.sensors.portfolio.as_ref()?;
        let named = portfolio.estimated().take(NAMED_MEMBERS);
        Some(PortfolioStatus {
            members: portfolio.member_count(),
            estimated: portfolio.estimated().count(),
            silent: named.map(|name| printable(name, 200)).collect(),
        })
    }
}
