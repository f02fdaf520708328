//! The times of a block's rows. Those of steps are evenly spaced, and then take no room.

use crate::time::Micros;

#[derive(Clone, Debug, Default)]
pub struct RowTimes {
    /// Each time up to the last that broke the even spacing.
    listed: Vec<Micros>,
    /// The times after those.
    first: Micros,
    spacing: Micros,
    count: usize,
}

impl RowTimes {
    pub fn len(&self) -> usize {
        self.listed.len() + self.count
    }

    pub fn at(&self, row: usize) -> Micros {
        match row.checked_sub(self.listed.len()) {
            Some(later) => self
                .first
                .wrapping_add(self.spacing.wrapping_mul(later as Micros)),
            None => self.listed[row],
        }
    }

    pub fn push(&mut self, time: Micros) {
        match self.count {
            0 => self.first = time,
            1 => self.spacing = time.wrapping_sub(self.first),
            _ if self.at(self.len()) == time => {}
            _ => {
                let even = Vec::from_iter((self.listed.len()..self.len()).map(|row| self.at(row)));
                self.listed.extend(even);
                (self.first, self.count) = (time, 0);
            }
        }
        self.count += 1;
    }
}

impl RowTimes {
    /// Of evenly spaced times, only the first two.
    pub fn stored(&self) -> Vec<Micros> {
        let count = if self.listed.is_empty() {
            self.count.min(2)
        } else {
            self.len()
        };
        (0..count).map(|row| self.at(row)).collect()
    }

    /// The times of this many `rows`.
    pub fn from_stored(stored: &[Micros], rows: usize) -> Self {
        let mut times = Self::default();
        stored.iter().for_each(|time| times.push(*time));
        if stored.len() == 2 {
            times.count = rows;
        }
        times
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_times_come_back_and_even_ones_are_not_listed() {
        let uneven = vec![5, 10, 15, 25, 30, 30, 30, Micros::MAX, Micros::MIN, 7];
        assert_eq!(
            RowTimes::from_stored(&uneven, uneven.len()).stored(),
            uneven
        );
        let even = RowTimes::from_stored(&[5, 10, 15, 20], 4);
        assert!(even.listed.is_empty() && even.stored() == [5, 10]);
        assert_eq!(RowTimes::from_stored(&even.stored(), 4).at(3), 20);
    }
}
