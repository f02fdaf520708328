//! Passes an instance's alarms to its announcer, and carries out the commands that answer them.

use crate::model::alarm_message::Acknowledgement;
use crate::model::instance::Instance;
use crate::model::kind::Effects;
use crate::model::plan::Plan;
use crate::stored::journal::{AlarmAction, AlarmCommand};
use crate::stored::{LoggedCommand, Sections};
use crate::time::{Micros, timestamp};

/// What a command comes to, as things stand.
enum Step {
    Acknowledge(u64),
    Accept,
    AcceptPast(u64),
    Shelve(Micros),
    Unshelve,
}

impl Instance {
    /// To be called after each event. It makes the messages to publish of what the watch has found.
    pub fn announce(&mut self, gateway: Micros, effects: &mut Effects) {
        let now = || timestamp(self.sensors.clock.now(gateway));
        // A watch that was built anew after a panic knows nothing of its alarm.
        if let Some(orphan) = self.alarms.up().filter(|_| self.kind.alarm().0.is_none()) {
            effects.alarms.push(orphan.clone().removed(now()).alarm);
        }
        for closing in effects.replaced_alarms.drain(..) {
            self.alarms.log.end_replaced(&closing);
        }
        for alarm in effects.alarms.drain(..) {
            effects.announced.extend(self.alarms.take(alarm));
        }
        if self.is_shelving_over(gateway) {
            effects.announced.extend(self.alarms.unshelve(now()));
        }
    }

    pub(in crate::model::instance) fn is_shelving_over(&self, gateway: Micros) -> bool {
        (self.alarms.shelved_until).is_some_and(|until| until <= gateway)
    }

    fn step(&self, action: AlarmAction) -> Result<Step, String> {
        let up = self.alarms.up().map(|alarm| alarm.id);
        let meant = |named: Option<u64>| named.or(up).ok_or("no alarm is up");
        match action {
            AlarmAction::Shelve { duration } => Ok(Step::Shelve(duration)),
            AlarmAction::Unshelve => match self.alarms.shelved_until {
                Some(_) => Ok(Step::Unshelve),
                None => Err("it is not shelved".to_owned()),
            },
            AlarmAction::Acknowledge { alarm } => match meant(alarm)? {
                id if Some(id) == up => Ok(Step::Acknowledge(id)),
                id => Err(format!("alarm {id} is not the one that is up")),
            },
            AlarmAction::Accept { alarm } => {
                let id = meant(alarm)?;
                if Some(id) == up {
                    return Ok(Step::Accept);
                }
                let past = self.alarms.log.past_alarms();
                match past.iter().find(|past| past.alarm.id == id) {
                    Some(past) if past.until.is_some() => Ok(Step::AcceptPast(id)),
                    Some(_) => Err(format!(
                        "a later alarm has replaced alarm {id}; accept that one, or wait for its end"
                    )),
                    None => Err(format!(
                        "its log has no alarm {id}; `angd export --alarms` lists them"
                    )),
                }
            }
        }
    }

    fn accept_past(&mut self, id: u64) -> Result<(), String> {
        self.kind.accept_past(id).then_some(()).ok_or(format!(
            "the watch cannot take alarm {id} as normal, because it is too old, or was raised by a \
             fixed limit or by silence"
        ))
    }

    /// An error says why a command would be refused.
    pub fn check_alarm_action(&self, plan: &Plan, action: AlarmAction) -> Result<(), String> {
        let Step::AcceptPast(id) = self.step(action)? else {
            return Ok(());
        };
        // Only the watch can tell, so a copy of it is made to try.
        let bytes = self.store(plan);
        let copy = Sections::from_bytes(&bytes).and_then(|all| Self::restore(plan, &all));
        copy.map_err(|unfit| unfit.0)?.accept_past(id)
    }

    /// Carries out a command and logs it. An error says why nothing was done.
    pub fn answer_alarm(
        &mut self,
        plan: &Plan,
        command: &AlarmCommand,
        gateway: Micros,
        effects: &mut Effects,
    ) -> Result<(), String> {
        let now = self.sensors.clock.now(gateway);
        let mut entry = LoggedCommand {
            time: gateway,
            name: command.action.name().to_owned(),
            alarm: self.alarms.up().map(|alarm| alarm.id),
            until: None,
            by: command.by.clone(),
            note: command.note.clone(),
        };
        match self.step(command.action)? {
            Step::Acknowledge(id) => {
                let (time, by) = (timestamp(gateway), command.by.clone());
                let message = self.alarms.acknowledge(id, Acknowledgement { time, by });
                effects.announced.extend(message);
            }
            Step::Accept => self.with_kind(plan, effects, |kind, cx| kind.accept(cx, now)),
            Step::AcceptPast(id) => {
                self.accept_past(id)?;
                entry.alarm = Some(id);
            }
            Step::Shelve(duration) => {
                entry.until = Some(gateway.saturating_add(duration));
                self.alarms.shelved_until = entry.until;
            }
            Step::Unshelve => (effects.announced).extend(self.alarms.unshelve(timestamp(now))),
        }
        self.alarms.log.add_command(entry);
        Ok(())
    }
}
