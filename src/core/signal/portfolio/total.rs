//! Waits for a step's readings, and adds them up with an estimate for each that is missing.

use std::collections::BTreeMap;

use super::growth::{Growth, Rescaling};
use super::member::{PortfolioMember, Progress};
use super::tuning::*;
use crate::config::Sum;
use crate::signal::{Granularity, History, Series};
use crate::time::{Micros, end_of_step};

#[derive(Clone, Debug, Default)]
pub struct Portfolio {
    /// That of the settings which its members were read under.
    pub id: u64,
    members: BTreeMap<String, PortfolioMember>,
    /// The end of the open step, and whether one has been closed. Until then it cannot know who is missing.
    open: Option<Micros>,
    has_closed: bool,
    /// The gateway's times at the first and at the latest report for that step.
    reports: Option<[Micros; 2]>,
    /// How many members have gone far ahead since the latest. Those that upload many steps at once do so one at a time.
    gone_ahead: usize,
    pub growth: Growth,
    /// How many members have each `Progress`.
    counts: [usize; 6],
}
crate::mirror!(Portfolio {
    id,
    members,
    open,
    has_closed,
    reports,
    gone_ahead,
    growth,
    counts
});

pub struct Total {
    pub end: Micros,
    /// `None` if few members have one.
    pub value: Option<f64>,
    /// For members that have joined or left.
    pub rescalings: Vec<Rescaling>,
    /// Whether the history has been scaled so far that it is to be learned again.
    pub is_outgrown: bool,
}

impl Portfolio {
    /// Goes on under other settings, with no members yet.
    pub fn restart(&mut self, id: u64) {
        let growth = std::mem::take(&mut self.growth);
        *self = Self {
            id,
            growth,
            ..Self::default()
        };
    }

    pub fn member_count(&self) -> usize {
        self.members.len()
    }

    pub fn bytes(&self) -> usize {
        self.members.len() * (size_of::<PortfolioMember>() + MEMBER_HEAP_BYTES)
    }

    pub fn has_room_for(&self, name: &str) -> bool {
        self.members.len() < MAX_MEMBERS || self.members.contains_key(name)
    }

    /// The members that had no value in the latest step.
    pub fn estimated(&self) -> impl Iterator<Item = &str> {
        let members = self.members.iter();
        members
            .filter(|(_, member)| member.has_joined() && member.estimated_for > 0)
            .map(|(name, _)| &**name)
    }

    fn recount(&mut self, sum: &Sum, open: Micros, gateway: Micros) {
        (self.open, self.counts, self.gone_ahead) = (Some(open), Default::default(), 0);
        for member in self.members.values() {
            self.counts[member.progress(sum, open) as usize] += 1;
        }
        self.reports = (self.count_from(Progress::Reported) > 0).then_some([gateway; 2]);
    }

    fn count_from(&self, least: Progress) -> usize {
        self.counts[least as usize..].iter().sum()
    }

    /// Whether these are most of the members that report.
    fn are_most(&self, count: usize) -> bool {
        let reporting = self
            .members
            .len()
            .saturating_sub(self.counts[Progress::Quiet as usize]);
        2 * count >= reporting.max(1)
    }

    /// Has `take` put a reading for this `time` in a member's series, and returns what that gives.
    pub fn take<T>(
        &mut self,
        sum: &Sum,
        name: &str,
        [time, gateway]: [Micros; 2],
        take: impl FnOnce(&mut Series) -> T,
    ) -> T {
        let own_step = end_of_step(time - sum.step / 2 + 1, sum.step);
        // An edit of the step may have left one open that no longer exists.
        let open = match self.open.filter(|open| open % sum.step == 0) {
            Some(open) if self.has_closed || open <= own_step => open,
            _ => {
                self.recount(sum, own_step, gateway);
                own_step
            }
        };
        let before = self
            .members
            .get(name)
            .map(|member| member.progress(sum, open));
        let member = match self.members.get_mut(name) {
            Some(member) => member,
            None => self
                .members
                .entry(name.to_owned())
                .or_insert(PortfolioMember::new(time)),
        };
        let taken = take(&mut member.series);
        // A member has no history to correct.
        member
            .series
            .settle_rises(&sum.member, &mut History::new(Granularity::Samples), 0);
        (member.latest, member.is_silent) = (time, false);
        let after = member.progress(sum, open);
        if let Some(before) = before {
            self.counts[before as usize] = self.counts[before as usize].saturating_sub(1);
        }
        self.counts[after as usize] += 1;
        if after >= Progress::Reported && before < Some(Progress::Reported) {
            self.reports = Some([
                self.reports
                    .map_or(gateway, |[first, _]| first.min(gateway)),
                gateway,
            ]);
            self.gone_ahead = 0;
        }
        self.gone_ahead += usize::from(after == Progress::FarAhead && before < Some(after));
        if 2 * self.counts[Progress::FarBehind as usize] > self.members.len() {
            self.rewind(sum, time, gateway);
        }
        taken
    }

    /// The members' clocks have been set back to `time`.
    fn rewind(&mut self, sum: &Sum, time: Micros, gateway: Micros) {
        for member in self.members.values_mut() {
            member.series.rewind(&sum.member, time);
            member.latest = member.latest.min(time);
        }
        self.recount(sum, end_of_step(time, sum.step) + sum.step, gateway);
    }

    fn is_complete(&self) -> bool {
        let has_all = self.has_closed && self.counts[Progress::Awaited as usize] == 0;
        self.reports.is_some() && (has_all || self.gone_ahead > 1 && self.are_most(self.gone_ahead))
    }

    /// The gateway's time at which the open step goes on with the readings that there are.
    pub fn due(&self, sum: &Sum) -> Option<Micros> {
        let [first, latest] = self.reports?;
        let at_last = first + sum.step * PATIENCE_QUARTERS / 4;
        Some(match () {
            () if self.is_complete() => latest + 1,
            () if self.are_most(self.count_from(Progress::MovedOn)) => {
                at_last.min(latest + MIN_QUIET.max(2 * (latest - first)))
            }
            () => at_last,
        })
    }

    pub fn is_ready(&self, sum: &Sum, gateway: Micros) -> bool {
        self.is_complete() || self.due(sum).is_some_and(|due| due <= gateway)
    }

    /// Closes the open step.
    pub fn close(&mut self, sum: &Sum, gateway: Micros) -> Option<Total> {
        let (end, mut values) = (self.open?, Vec::with_capacity(self.members.len()));
        let mut rescalings = Vec::from_iter(self.drop_those_that_left(sum.step, end));
        for member in self.members.values_mut() {
            let value = member.close_step(sum, end);
            member.is_silent = value.is_none() && member.latest < end;
            values.push(value);
        }
        let known = values.iter().flatten().count();
        // At the start, a retained message of a device that is long gone must not make a total by itself.
        let counts = |member: &&PortfolioMember| member.has_joined() || !self.has_closed;
        let joined = self.members.values().filter(counts).count();
        for (member, value) in self.members.values_mut().zip(&values).filter(|_| known > 0) {
            member.estimated_for = value.map_or(member.estimated_for + sum.step, |_| 0);
        }
        let has_total = known > 0 && known * MAX_MEMBERS_PER_VALUE >= joined;
        let value = has_total.then(|| self.add_up(sum.step, end, values, &mut rescalings));
        self.has_closed |= has_total;
        let next = if has_total {
            None
        } else {
            self.end_of_gap(sum, end)
        };
        self.recount(sum, next.unwrap_or(end + sum.step), gateway);
        Some(Total {
            end,
            value,
            rescalings,
            is_outgrown: self.growth.take_retraining(),
        })
    }

    /// The step in which most of the members that have a later reading take up again.
    fn end_of_gap(&self, sum: &Sum, end: Micros) -> Option<Micros> {
        let later = self
            .members
            .values()
            .filter_map(|member| member.series.timeline.after(end + 1));
        let mut times = Vec::from_iter(later.map(|entry| entry.time));
        // One wrong clock must not take the others with it.
        let middle = self.members.len().saturating_sub(1) / 2;
        let time = (times.len() > middle).then(|| *times.select_nth_unstable(middle).1)?;
        Some(end_of_step(time - sum.step / 2 + 1, sum.step).max(end + sum.step))
    }

    /// A member without a value is as far from its usual one as the others are from theirs, in proportion to its size.
    fn add_up(
        &mut self,
        step: Micros,
        end: Micros,
        values: Vec<Option<f64>>,
        rescalings: &mut Vec<Rescaling>,
    ) -> f64 {
        let (mut surplus, mut size, mut has_new) = (0.0, 0.0, false);
        for (member, value) in self.members.values().zip(&values) {
            match value {
                Some(value) if member.has_joined() => {
                    (surplus, size) = (surplus + value - member.usual(end), size + member.size)
                }
                Some(_) => has_new = true,
                None => {}
            }
        }
        if has_new {
            self.growth.begin_joining(end);
        }
        let (mut added, mut others, mut sizes) = (0.0, 0.0, [0.0; 2]);
        for (member, value) in self.members.values_mut().zip(values) {
            let share = if size > 0.0 { member.size / size } else { 0.0 };
            let estimate = member
                .has_joined()
                .then(|| member.usual(end) + share * surplus);
            let Some(value) = value.or(estimate) else {
                continue;
            };
            member.is_new = !member.has_joined() || member.is_new && !has_new;
            match member.is_new {
                true => added += value,
                false => {
                    (others, sizes) = (
                        others + value,
                        [sizes[0] + value.abs(), sizes[1] + member.size],
                    )
                }
            }
            member.learn(step, end, value);
        }
        rescalings.extend(
            self.growth
                .follow_joining(end, added * others.signum(), sizes),
        );
        others + added
    }

    fn drop_those_that_left(&mut self, step: Micros, end: Micros) -> Option<Rescaling> {
        let size = |members: &BTreeMap<String, PortfolioMember>| {
            members.values().map(|one| one.size).sum::<f64>()
        };
        let (before, count) = (size(&self.members), self.members.len());
        self.members
            .retain(|_, member| member.estimated_for < LEAVES_AFTER.max(MIN_STEPS_TO_LEAVE * step));
        (self.members.len() < count)
            .then(|| self.growth.leave(end, 1.0 - size(&self.members) / before))?
    }
}
