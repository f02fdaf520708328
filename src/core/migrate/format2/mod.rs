//! Format 2: sections as today, of which those here have since changed.

mod bookkeeping;
mod model;
pub(super) mod score;
pub(super) mod sources;
mod watch;
pub(super) mod words;

use crate::stored::{Sections, Unfit};

pub fn upgrade(sections: &mut Sections) -> Result<(), Unfit> {
    sections.upgrade(sources::upgrade)?;
    sections.upgrade(bookkeeping::upgrade)?;
    sections.upgrade(model::upgrade)?;
    sections.upgrade(score::upgrade)?;
    sections.upgrade(score::upgrade_grid)?;
    watch::upgrade(sections)?;
    words::forget_secrets(sections)
}
