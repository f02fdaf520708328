//! All that is known of one source, and which of its monitors has found a fault.

use super::given::GivenMonitor;
use super::limit::Breach;
use super::silence::Silence;
use super::source_monitor::SourceMonitor;
use super::text::SourceMoment;
use crate::model::alarm::{Alarm, AlarmReason};
use crate::model::plan::Plan;
use crate::time::Micros;

#[derive(Default)]
pub struct WatchedSource {
    pub monitor: SourceMonitor,
    pub silence: Silence,
    pub breach: Option<Breach>,
    /// If it is given others: their names, and what it should be at their values.
    pub given: Option<(Vec<String>, Box<GivenMonitor>)>,
    /// When its alarm began and when that was last published, leaving out any time in which angd did not listen.
    pub alarm_began: Micros,
    pub alarm_published: Micros,
    /// Whether its latest reading came on a holiday or a trip.
    pub was_lenient: bool,
    /// Its latest value, and its latest trusted one.
    pub value: f64,
    pub trusted: Option<f64>,
    /// Whether it has reported in the round that is open.
    pub is_fresh: bool,
    /// What the others say of it, and how far off that it has been lately, in its usual distance.
    pub others: f64,
    pub blame: f64,
}
crate::mirror!(WatchedSource {
    monitor,
    silence,
    breach,
    given,
    alarm_began,
    alarm_published,
    was_lenient,
    value,
    trusted,
    is_fresh,
    others,
    blame
});

/// What a source's fault is found by. If several apply, the alarm tells the first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Cause {
    Limit,
    Loss,
    Habits,
}

impl Cause {
    pub fn of(alarm: &Alarm) -> Self {
        match alarm.reason {
            AlarmReason::Limit => Self::Limit,
            _ if alarm.deviation.is_some() => Self::Loss,
            _ => Self::Habits,
        }
    }
}

impl WatchedSource {
    pub fn moment<'a>(&'a self, plan: &'a Plan, source: usize) -> SourceMoment<'a> {
        SourceMoment {
            source: plan.source(source),
            zone: &plan.model.zone,
            habits: &self.monitor.habits,
            time: self.silence.heard,
            value: self.value,
            growth: 1.0,
        }
    }

    pub fn given(&self) -> Option<&GivenMonitor> {
        self.given.as_ref().map(|(_, given)| &**given)
    }

    pub fn given_mut(&mut self) -> Option<&mut GivenMonitor> {
        self.given.as_mut().map(|(_, given)| &mut **given)
    }

    pub fn cause(&self) -> Option<Cause> {
        let found = [
            (
                Cause::Limit,
                self.breach
                    .is_some_and(|breach| breach.is_due && breach.accepted.is_none()),
            ),
            (
                Cause::Loss,
                self.given()
                    .is_some_and(|given| given.losses.loss.is_some()),
            ),
            (Cause::Habits, self.monitor.has_fault()),
        ];
        found
            .into_iter()
            .find_map(|(cause, has_found)| has_found.then_some(cause))
    }

    /// What a monitor has found, if the latest reading shows it.
    pub fn alarm(
        &self,
        plan: &Plan,
        (source, growth): (usize, f64),
        cause: Cause,
        blamed: bool,
    ) -> Option<Alarm> {
        let moment = SourceMoment {
            growth,
            ..self.moment(plan, source)
        };
        Some(match cause {
            Cause::Limit => moment.past_limit(self.breach?),
            Cause::Loss => {
                let given = plan.model.watched[source].given.iter();
                moment.loss(
                    self.given()?.losses.loss?,
                    given.map(|place| plan.source(*place)),
                )
            }
            Cause::Habits => {
                let (aspect, sign) = self.monitor.sign(blamed)?;
                moment.found(aspect, sign, self.others)
            }
        })
    }

    /// Notes the id of its alarm, by which that can be accepted once it is over.
    pub fn note_alarm(&mut self, id: u64) {
        if let Some(trouble) = &mut self.monitor.trouble {
            trouble.episode.alarm = id;
        }
        if let Some(loss) = self
            .given_mut()
            .and_then(|given| given.losses.loss.as_mut())
        {
            loss.alarm = id;
        }
    }

    /// Takes all that is wrong with its values now as normal.
    pub fn accept(&mut self) {
        if let Some(breach) = &mut self.breach {
            breach.accepted = breach.is_due.then_some(breach.size);
        }
        if let Some(given) = self.given_mut() {
            given.losses.accept();
        }
        if let Some(trouble) = &mut self.monitor.trouble {
            trouble.accepted = Some(trouble.episode.size);
        }
    }

    /// Returns whether that alarm was one of its own, and can be learned from.
    pub fn accept_past(&mut self, id: u64) -> bool {
        self.monitor.episodes.accept(id)
            | self
                .given_mut()
                .is_some_and(|given| given.losses.accept_past(id))
    }
}
