//! Reads the state formats of earlier releases. Each has one module, which only decodes.

mod format1;
mod format2;

pub use format1::meaning;

use crate::model::Plan;
use crate::stored::{Sections, Unfit};

/// A checkpoint's body, as today's sections. `plan` is that of an instance, and `None` for what a
/// model holds itself.
pub fn sections<'a>(
    format: u32,
    body: &'a [u8],
    plan: Option<&Plan>,
) -> Result<Sections<'a>, Unfit> {
    let mut sections = match (format, plan) {
        (1, None) => format1::model(body)?,
        (1, Some(plan)) => format1::instance(body, plan)?,
        _ => Sections::from_bytes(body)?,
    };
    if format <= 2 {
        format2::upgrade(&mut sections)?;
    }
    Ok(sections)
}
