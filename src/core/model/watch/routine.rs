//! A source's usual workday and usual weekend day, by the half hour of local time.

use crate::time::{DAY, MINUTE, Micros};

const SLOT: Micros = 30 * MINUTE;
const SLOTS: usize = (DAY / SLOT) as usize;
/// What happens within this many slots of its usual time is on time, as after the clocks have changed.
const LEEWAY: i64 = 2;
/// The memory of each half hour's slot, in days.
const MEMORY: u8 = 8;
/// The days that a slot needs before it is used.
const ENOUGH: u8 = 3;
/// A spread is the whole week's, and this share of the widest one near by.
const OWN_SPREAD: f64 = 0.2;

#[derive(Clone, Copy, Debug, Default)]
struct HalfHour {
    mean: f64,
    /// The mean distance of a reading from that.
    spread: f64,
    days: u8,
}
crate::mirror!(HalfHour { mean, spread, days });

/// What is usual at one time.
#[derive(Clone, Copy, Debug)]
pub struct Expected {
    pub mean: f64,
    range: [f64; 2],
    spread: f64,
}
crate::mirror!(Expected {
    mean,
    range,
    spread
});

impl Expected {
    /// How far a value is from it, in its spread.
    pub fn distance(&self, value: f64, least: f64) -> f64 {
        let near = value.max(self.range[0]).min(self.range[1]);
        (value - near) / (self.spread + least).max(f64::MIN_POSITIVE)
    }

    /// The same from its own mean, with no leeway.
    pub fn offset(&self, value: f64, least: f64) -> f64 {
        (value - self.mean) / (self.spread + least).max(f64::MIN_POSITIVE)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Routine {
    /// The workday's, then the weekend's.
    slots: Vec<HalfHour>,
    /// The half hour that is being filled; its readings' sum, their distances' and their count.
    open: i64,
    sums: [f64; 3],
    pub expected: Option<Expected>,
    /// Whether it has never seen this time on this type of day; and whether its day has a shape.
    pub is_new: bool,
    pub has_rhythm: bool,
}
crate::mirror!(Routine {
    slots,
    open,
    sums,
    expected,
    is_new,
    has_rhythm
});

fn index(slot: i64) -> usize {
    // Days are counted from a Thursday.
    let weekend = (slot.div_euclid(SLOTS as i64) + 3).rem_euclid(7) >= 5;
    SLOTS * usize::from(weekend) + slot.rem_euclid(SLOTS as i64) as usize
}

impl Routine {
    pub const FULL_BYTES: usize = 2 * SLOTS * size_of::<HalfHour>();

    /// Moves on to a `local` time.
    pub fn advance(&mut self, local: Micros) {
        let slot = local.div_euclid(SLOT);
        if slot == self.open && !self.slots.is_empty() {
            return;
        }
        self.slots.resize(2 * SLOTS, HalfHour::default());
        let [sum, distances, count] = std::mem::take(&mut self.sums);
        let own = &mut self.slots[index(self.open)];
        if count > 0.0 {
            own.days = (own.days + 1).min(MEMORY);
            own.mean += (sum / count - own.mean) / f64::from(own.days);
            own.spread += (distances / count - own.spread) / f64::from(own.days.max(2) - 1);
        }
        self.open = slot;

        let near = || {
            (-LEEWAY..=LEEWAY)
                .map(|off| self.slots[index(slot + off)])
                .filter(|near| near.days > 0)
        };
        let known = || self.slots.iter().filter(|slot| slot.days > 1);
        let mean = |sum: f64| sum / known().count() as f64;
        let spread = mean(known().map(|slot| slot.spread).sum());
        let level = mean(known().map(|slot| slot.mean).sum());
        self.has_rhythm = mean(known().map(|slot| (slot.mean - level).abs()).sum()) > spread;
        let own = self.slots[index(slot)];
        self.is_new = own.days == 0;
        self.expected = (own.days >= ENOUGH).then(|| Expected {
            mean: own.mean,
            range: near().fold([own.mean; 2], |[low, high], near| {
                [low.min(near.mean), high.max(near.mean)]
            }),
            spread: OWN_SPREAD * near().map(|near| near.spread).fold(0.0, f64::max) + spread,
        });
    }

    /// The mean at a `local` time and a reading's mean distance from it, if its day has a shape.
    pub fn usual_at(&self, local: Micros) -> Option<(f64, f64)> {
        let own = self.slots.get(index(local.div_euclid(SLOT)))?;
        (self.has_rhythm && own.days >= ENOUGH).then_some((own.mean, own.spread))
    }

    pub fn learn(&mut self, value: f64) {
        let own = self.slots[index(self.open)];
        let distance = if own.days > 0 {
            (value - own.mean).abs()
        } else {
            0.0
        };
        self.sums = [
            self.sums[0] + value,
            self.sums[1] + distance,
            self.sums[2] + 1.0,
        ];
    }
}
