//! Format 2: sections as today, of which those here have since changed.

mod words;

use crate::stored::{Sections, Unfit};

pub fn upgrade(sections: &mut Sections) -> Result<(), Unfit> {
    words::forget_secrets(sections)
}
