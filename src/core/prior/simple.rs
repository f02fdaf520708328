//! What can be said of a signal without a network: its simple forecasts, and about what they err by.

use super::days::{Days, EarlierDay, OVER_A_DAY, SPANS};
use super::kernels::Kernels;
use super::moves::Moves;
use super::profiles::{PROFILES, SHIFTS};
use super::view::{DAYS, View, or};

pub struct Simple<'a> {
    pub view: View<'a>,
    pub(super) days: Days<'a>,
    pub(super) moves: Moves,
    /// The error to expect of a forecast over each span.
    pub(super) errors: [f64; SPANS],
    /// The days behind the latest forecasts.
    pub(super) earlier: Vec<EarlierDay>,
    kernels: Kernels,
}

impl<'a> Simple<'a> {
    pub(super) fn new(view: View<'a>) -> Self {
        let days = Days::new(view);
        let moves = Moves::of(&view, &days.spans);
        let [low, high] = moves.range;
        let mut least = 1e-6 * (high - low);
        // No span is easier than a shorter one, and one that has not been seen is a little harder.
        let errors = std::array::from_fn(|span| {
            let own = moves.plain[span]
                .typical()
                .min(1.5 * moves.unusual[span].typical());
            least = or(own, or(moves.plain[0].overall, high - low).max(1.3 * least)).max(least);
            least
        });
        Self {
            view,
            days,
            moves,
            errors,
            earlier: Vec::with_capacity(DAYS),
            kernels: Kernels::NONE,
        }
    }

    /// `lead` is at least 1.
    pub(super) fn forecasts(&mut self, lead: usize) -> [[f64; SHIFTS]; PROFILES] {
        self.days.earlier(lead, &mut self.earlier);
        self.days.forecasts(
            &self.earlier,
            &mut self.kernels,
            lead,
            self.moves.recent_range[0],
        )
    }

    /// The lowest and the highest value in view.
    pub fn range(&self) -> [f64; 2] {
        self.moves.range
    }

    /// The present value, and the means over about an hour, a day and a week.
    pub fn levels(&self) -> [f64; 4] {
        let Days { levels, week, .. } = self.days;
        [levels[0], levels[2], levels[OVER_A_DAY], week]
    }

    /// Zero if the signal has never moved.
    pub fn error(&self, lead: usize) -> f64 {
        self.at_lead(lead, |span| self.errors[span])
    }

    pub fn daily_error(&self) -> f64 {
        self.errors[OVER_A_DAY]
    }

    /// A size that is known for each span, at a lead between them.
    pub(super) fn at_lead(&self, lead: usize, size: impl Fn(usize) -> f64) -> f64 {
        let spans = &self.days.spans;
        let above = spans
            .partition_point(|span| *span < lead)
            .clamp(1, SPANS - 1);
        let share = (lead - spans[above - 1]) as f64 / (spans[above] - spans[above - 1]) as f64;
        size(above - 1) + share.min(1.0).sqrt() * (size(above) - size(above - 1))
    }
}
