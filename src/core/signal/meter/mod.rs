//! A meter's totals as a rate per hour.
//!
//! A total that stands still says only that less than one tick was used, so a single tick, or a
//! total that is updated less often than it is sent, is spread over the time from change to change.
//! The rates add up to the total all the same. A jump counts for nothing until the next change shows
//! what it was: a glitch is undone, a reset is not, and a real load or an export goes on. `rises` has
//! the glitches that take longer to be undone.

mod rises;
mod tuning;

use super::cadence::is_about;
use super::codes::is_code;
use super::judge::{Judge, is_sane};
use crate::time::{HOUR, Micros};
use rises::{Rise, Rises};
use tuning::*;

pub fn per_hour(increase: f64, took: Micros) -> f64 {
    increase * HOUR as f64 / took as f64
}

fn over(rate: f64, took: Micros) -> f64 {
    rate * took as f64 / HOUR as f64
}

/// A total at a time.
type Total = (Micros, f64);

/// A fall, or a rise at a rate that the judge finds far.
#[derive(Clone, Copy, Debug)]
struct Jump {
    to: Total,
    rate: f64,
    repeats: u32,
}
crate::mirror!(Jump { to, rate, repeats });

#[derive(Clone, Debug, Default)]
pub struct Meter {
    /// The latest change that was believed, or the first reading.
    changed: Option<Total>,
    /// The size of that change; zero if it is only the first reading, which no rate can be measured from.
    increase: f64,
    /// Readings since then.
    repeats: u32,
    /// The times of the last two readings, the later first.
    read_at: [Micros; 2],
    /// The rate that the change is given out at, how much of it is left, and the time up to which
    /// rates have been given.
    rate: Option<f64>,
    left: f64,
    accounted: Micros,
    /// Whether it is being given out over more than one reading.
    spreads: bool,
    jump: Option<Jump>,
    /// The total before the last jump that was accepted, should it come back to that.
    before_jump: Option<f64>,
    falls: u32,
    counts_backwards: bool,
    /// The smallest step that the total has been seen to take; zero until it has changed.
    tick: f64,
    /// The last two times between changes, the later first; zero if no reading came in between.
    waits: [Micros; 2],
    /// The increase since the last step was closed, and the time that it took.
    gained: f64,
    took: Micros,
    /// An increase that is being spread over several steps: what is left, and the time for it.
    owed: (f64, Micros),
    /// While readings may be a broker's backlog: the interval at which they were really made.
    backlog: Option<Micros>,
    pub rises: Rises,
}
crate::mirror!(Meter {
    changed,
    increase,
    repeats,
    read_at,
    rate,
    left,
    accounted,
    spreads,
    jump,
    before_jump,
    falls,
    counts_backwards,
    tick,
    waits,
    gained,
    took,
    owed,
    backlog,
    rises
});

impl Meter {
    /// For a meter that is timed by arrival. After an outage its queued readings come all at once,
    /// and say nothing about the rate.
    pub fn expect(&mut self, time: Micros, usual: Micros) {
        let leeway = (usual * LATE_QUARTERS / 4).max(NETWORK_DELAY);
        if time - self.read_at[0] > usual + leeway && self.changed.is_some() {
            self.interrupt();
            self.backlog = Some(usual);
        }
    }

    /// The next reading cannot be compared with the last.
    pub fn interrupt(&mut self) {
        (self.changed, self.jump, self.left) = (None, None, 0.0);
    }

    /// Whether it reports more often than its total moves, as with coarse ticks or a cached total.
    pub fn repeats_itself(&self) -> bool {
        self.waits.iter().all(|wait| *wait > 0)
    }

    fn go_on_from(&mut self, total: Total) {
        (self.changed, self.accounted, self.repeats) = (Some(total), total.0, 0);
    }

    /// The rate since the last one that was given, if that can be told, and the time that it is for.
    /// Unless it `may_withhold`, a lone rise counts at once.
    pub fn read(
        &mut self,
        now: Total,
        judge: &mut Judge,
        may_withhold: bool,
    ) -> Option<(f64, Micros)> {
        if !is_sane(now.1)
            || self.changed.is_some() && self.backlog.is_none() && now.0 <= self.read_at[0]
        {
            return None;
        }
        let rate = self
            .rate_up_to(now, judge, may_withhold)
            .or(self.rate_in_doubt());
        self.rises.expire(now.0);
        self.read_at = [now.0, self.read_at[0]];
        Some((rate?, now.0 - std::mem::replace(&mut self.accounted, now.0)))
    }

    /// A meter that moves in bursts is most likely at rest. Of any other, nothing can be told.
    fn rate_in_doubt(&self) -> Option<f64> {
        (self.jump.is_some() && self.waits[0] > 0 && !self.spreads).then_some(0.0)
    }

    fn rate_up_to(&mut self, now: Total, judge: &mut Judge, may_withhold: bool) -> Option<f64> {
        let Some(changed) = self.changed.filter(|_| self.backlog.is_none()) else {
            self.backlog.take_if(|usual| {
                self.changed
                    .is_some_and(|(before, _)| now.0 - before >= *usual / BACKLOG_DIVISOR)
            });
            self.go_on_from(now);
            return None;
        };
        if let Some(mut jump) = self.jump.take() {
            if now.1 == jump.to.1 && jump.repeats < SETTLING_READINGS {
                jump.repeats += 1;
                self.jump = Some(jump);
                return None;
            }
            let off_line = |from: Total| {
                (now.1 - from.1 - over(self.rate.unwrap_or(0.0), now.0 - from.0)).abs()
            };
            if now.1 == jump.to.1 || off_line(jump.to) < off_line(changed) {
                self.accept(changed, jump, now, judge, may_withhold);
            }
        }
        if self.changed?.1 == now.1 {
            self.repeats = self.repeats.saturating_add(1);
        } else {
            self.measure(now, judge)?;
        }
        self.give(now.0 - self.accounted)
    }

    /// The total has stayed where it jumped to, or gone on from there.
    fn accept(
        &mut self,
        from: Total,
        jump: Jump,
        now: Total,
        judge: &mut Judge,
        may_withhold: bool,
    ) {
        let (to, increase) = (jump.to.1, jump.to.1 - from.1);
        let seemed_at_rest = self.accounted >= jump.to.0;
        self.go_on_from((jump.to.0.max(self.accounted), to));
        self.falls = if increase < 0.0 {
            self.falls.saturating_add(1)
        } else {
            0
        };
        let next_rate = per_hour(now.1 - to, now.0 - jump.to.0);
        let goes_on = SAME_LOAD.contains(&(next_rate / jump.rate));
        let returns = self.returns(from.1, jump.to, goes_on);
        if goes_on && (increase > 0.0 || self.counts_backwards) {
            // Its own interval was given a rate of zero, which the next one makes up for.
            if seemed_at_rest && !returns {
                self.left += increase;
            }
            return judge.believe(now.0, jump.rate);
        }
        let is_small = match judge.knows_only_zero() {
            true => increase <= PLAUSIBLE_TIMES * from.1 && !is_code(to),
            false => increase <= PLAUSIBLE_TIMES * self.tick,
        };
        let plausible = is_small || jump.rate <= PLAUSIBLE_TIMES * judge.magnitude();
        if increase < 0.0 || returns || !plausible {
            return;
        }
        let rise = |span| Rise {
            span,
            size: increase,
            rate: jump.rate,
            ceiling: judge.magnitude(),
            is_open: true,
        };
        let is_lone = !is_small && (next_rate <= 0.0 || !judge.is_far(next_rate));
        if may_withhold && is_lone && self.rises.withhold(rise([jump.to.0; 2])) {
            return;
        }
        let took = (increase / jump.rate * HOUR as f64) as Micros;
        self.count(rise([now.0, now.0.saturating_add(took)]));
        judge.believe(now.0, jump.rate);
        self.note_tick(increase, to);
        self.spreads = false;
        (self.rate, self.left, self.accounted) =
            (Some(jump.rate), self.left + increase, self.read_at[0]);
    }

    /// Whether a jump undoes an earlier rise or fall.
    fn returns(&mut self, from: f64, (time, to): Total, goes_on: bool) -> bool {
        let size = (to - from).abs();
        let lands_at = |total: f64| (to - total).abs() < RETURN_SLACK * size;
        let is_reset = lands_at(0.0);
        let undoes = match to > from {
            true => self.rises.ends_dip(size),
            false => !is_reset && !goes_on && self.rises.fall(time, size),
        };
        let returns = undoes || self.before_jump.is_some_and(lands_at);
        self.before_jump = (!returns).then_some(from);
        if let Some(rise) = self.rises.undone {
            self.left = 0.0;
            if rise.is_open {
                self.close_step();
            }
        }
        returns
    }

    /// A last digit that flickers is not worth taking back, nor is a rate well within the usual ones.
    fn count(&mut self, rise: Rise) {
        let is_large =
            rise.size > SINGLE_TICK * self.tick && rise.rate > ORDINARY_SHARE * rise.ceiling;
        if rise.ceiling == 0.0 || is_large {
            self.rises.count(rise);
        }
    }

    /// The time that an increase built up over, when the total last changed `waited` ago.
    fn took(&self, increase: f64, now: Micros, waited: Micros) -> Micros {
        let alike = |a: Micros, b: Micros| a > 0 && a <= MAX_CACHE_PERIOD && is_about(b, a);
        let ([last, before], [wait, earlier]) = (self.read_at, self.waits);
        let since = now - self.accounted;
        let is_single_tick = increase.abs() <= SINGLE_TICK * self.tick;
        let took = if is_single_tick || self.repeats > 0 && alike(wait, waited) {
            waited
        } else if alike(wait, earlier) {
            wait
        } else if self.repeats > 0 && CACHED_SPEEDUP * since < last - before {
            // The repeat was a cached total, sent just before the new one.
            now - before
        } else {
            since
        };
        took.max(since).min(waited)
    }

    /// Takes a changed total, unless it is a jump or the first change.
    fn measure(&mut self, now: Total, judge: &Judge) -> Option<()> {
        let (time, total) = self.changed?;
        let (increase, waited) = (now.1 - total, now.0 - time);
        let took = self.took(increase, now.0, waited);
        let rate = per_hour(increase, took);
        self.counts_backwards |= increase < 0.0 && self.falls >= BACKWARD_FALLS;
        // `took` is a guess from how the total has moved before, which says nothing of a rise unlike all those.
        let is_far = judge.is_far(rate)
            || self.rises.is_unheard_of(increase)
                && judge.is_far(per_hour(increase, now.0 - self.accounted));
        if increase < 0.0 && !self.counts_backwards || is_far || judge.knows_only_zero() {
            self.jump = Some(Jump {
                to: now,
                rate,
                repeats: 0,
            });
            return None;
        }
        if self.rises.ends_dip(increase) {
            (self.before_jump, self.falls) = (None, 0);
            self.go_on_from(now);
            return None;
        }
        if self.increase == 0.0 {
            self.note_tick(increase, now.1);
            self.go_on_from(now);
            return None;
        }
        self.count(Rise {
            span: [now.0, (self.accounted + took).max(now.0)],
            size: increase,
            rate,
            ceiling: judge.magnitude(),
            is_open: true,
        });
        self.note_tick(increase, now.1);
        self.waits = [if self.repeats > 0 { waited } else { 0 }, self.waits[0]];
        self.left += increase;
        self.spreads = took > now.0 - self.accounted;
        // What was given out too early is made up for, but never by a rate against the meter's direction.
        let rate = if self.left * increase > 0.0 {
            per_hour(self.left, took)
        } else {
            0.0
        };
        (self.changed, self.repeats, self.falls, self.rate) = (Some(now), 0, 0, Some(rate));
        Some(())
    }

    /// Gives out what is left of the latest increase, at its rate.
    fn give(&mut self, took: Micros) -> Option<f64> {
        let Some(rate) = self.rate else {
            if self.repeats > 1 {
                return Some(0.0);
            }
            // One repeat may be a cached total, so the time up to it gets no rate.
            self.accounted += took;
            return None;
        };
        let overrun = if self.spreads {
            MAX_OVERRUN * self.increase.abs()
        } else {
            0.0
        };
        let wanted = over(rate.abs(), took);
        let room = self.left * rate.signum() + overrun;
        let rate = match room {
            room if room >= NEARLY_ALL * wanted => rate,
            room if room <= NEARLY_NONE * wanted => 0.0,
            room => rate * room / wanted,
        };
        self.left -= over(rate, took);
        Some(rate)
    }

    /// Increases are whole numbers of ticks, and so are the differences between them.
    fn note_tick(&mut self, increase: f64, total: f64) {
        let difference = (increase - std::mem::replace(&mut self.increase, increase)).abs();
        let others = [self.tick * TICK_GROWTH, difference]
            .into_iter()
            .filter(|tick| *tick > TOTAL_ROUNDING * total.abs());
        self.tick = others.fold(increase.abs(), f64::min);
        self.rises.note_size(increase);
    }

    /// Counts a rate towards the open step.
    pub fn gain(&mut self, rate: f64, took: Micros) {
        self.gained += over(rate, took);
        self.took += took;
    }

    /// Counts an increase that was withheld towards the open step.
    pub fn gain_late(&mut self, increase: f64) {
        self.gained += increase;
    }

    /// One step's rate, for a meter whose silence means rest. An increase that built up `over` several
    /// steps goes to as many, not all to the one in which it was reported.
    pub fn spread(&mut self, gained: f64, over: Micros, step: Micros) -> f64 {
        let (owed, time) = (self.owed.0 + gained, self.owed.1.max(over));
        // A report that is a little late is not worth another step.
        let paid = if 2 * time < 3 * step {
            owed
        } else {
            owed * step as f64 / time as f64
        };
        self.owed = (owed - paid, time - step);
        per_hour(paid, step)
    }

    pub fn close_step(&mut self) -> (f64, Micros) {
        self.rises.close_step();
        let step = (self.gained, self.took);
        (self.gained, self.took) = (0.0, 0);
        step
    }
}
