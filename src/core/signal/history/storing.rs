//! A history as sections of a checkpoint.

use super::former::FormerTables;
use super::retention::{Granularity, History};
use crate::stored::{self, Mirror, Sections, Unfit};

impl History {
    pub fn put(&self, sections: &mut Sections) {
        sections.put(&self.store());
        sections.put(&self.former.store());
        sections.put(&stored::Frozen {
            history: self
                .frozen()
                .map(|frozen| (frozen.store(), frozen.former.store())),
            freezes: self.freezes.store(),
        });
    }

    /// Formats 1 and 2 have only the first of the sections.
    pub fn get(sections: &Sections, grain: Granularity) -> Result<Self, Unfit> {
        let (mut own, former, frozen): (Self, _, Option<stored::Frozen>) =
            (sections.restore()?, sections.find()?, sections.find()?);
        let whole = || {
            own.former = Option::<FormerTables>::restore(former)?.unwrap_or_default();
            if let Some(stored::Frozen { history, freezes }) = frozen {
                own.freezes = Mirror::restore(freezes)?;
                own.frozen = Option::<(Self, FormerTables)>::restore(history)?
                    .map(|(frozen, former)| Box::new(Self { former, ..frozen }));
            }
            // In format 2, a watch kept no hourly means.
            if grain == Granularity::Readings && own.hours.is_none() {
                own.hours = Self::new(grain).hours;
            }
            own.fits(grain).then_some(own)
        };
        whole().ok_or_else(Unfit::section::<stored::History>)
    }
}
