//! Format 2: sections as today, of which those here have since changed.

use crate::stored::{Sections, Unfit};

pub fn upgrade(_sections: &mut Sections) -> Result<(), Unfit> {
    Ok(())
}
