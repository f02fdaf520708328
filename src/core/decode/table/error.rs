//! The one error of reading a table.

use std::io;

use crate::fault::printable;

/// What is wrong with a table, and what to do about it.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{}", printable(.0, 1500))]
pub struct TableError(pub String);

impl From<io::Error> for TableError {
    fn from(error: io::Error) -> Self {
        Self(error.to_string())
    }
}
