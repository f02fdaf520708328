//! The times of a block's rows. Those of steps are evenly spaced, and then take no room.

use crate::stored::Mirror;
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

impl Mirror for RowTimes {
    type Stored = Vec<Micros>;

    fn store(&self) -> Vec<Micros> {
        (0..self.len()).map(|row| self.at(row)).collect()
    }

    fn restore(stored: Vec<Micros>) -> Option<Self> {
        let mut times = Self::default();
        stored.into_iter().for_each(|time| times.push(time));
        Some(times)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_times_come_back_and_even_ones_are_not_listed() {
        let uneven = vec![5, 10, 15, 25, 30, 30, 30, Micros::MAX, Micros::MIN, 7];
        assert_eq!(RowTimes::restore(uneven.clone()).unwrap().store(), uneven);
        let even = RowTimes::restore(vec![5, 10, 15, 20]).unwrap();
        assert!(even.listed.is_empty() && even.at(3) == 20);
    }
}
