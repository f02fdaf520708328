//! What an instance keeps beside its history: for undoing an edit, and while it is frozen.

use bincode::{Decode, Encode};

use super::kinds::Dynamics;
use super::sections::sections;
use super::signal::{History, Table};

sections!(
    FormerTables: "former tables" 1,
    FormerInputs: "former inputs" 1,
    Frozen: "frozen" 1,
    FrozenFleet: "frozen fleet" 1,
);

/// Tables of steps that the model no longer has. Their columns are those of its history.
#[derive(Encode, Decode)]
pub struct FormerTables {
    pub tables: Vec<Table>,
}

/// What an estimate knew of the dead times of the inputs with these names.
#[derive(Clone, Encode, Decode)]
pub struct FormerInputs {
    pub names: Vec<String>,
    pub dynamics: Dynamics,
}

/// The readings that came while the instance was frozen, and when that was.
#[derive(Encode, Decode)]
pub struct Frozen {
    pub history: Option<(History, FormerTables)>,
    pub freezes: Freezes,
}

#[derive(Encode, Decode)]
pub struct Freezes {
    pub since: Option<i64>,
    pub spans: Vec<(i64, i64)>,
}

/// What its fleet had pooled when the instance was frozen, as a list of sections.
#[derive(Encode, Decode)]
pub struct FrozenFleet {
    pub sections: Vec<u8>,
}
