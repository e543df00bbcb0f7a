//! What a caller asks for. To add a field, add one entry to `declaration.rs`.

mod checks;
mod choices;
mod declaration;
mod declare;
mod field;
mod reading;

pub use checks::{InvalidField, MOST_NODES, check_reason};
pub use choices::{Mode, OnConflict, OnFailure, OnTimeout, PodAction, ReplaceFirst};
pub use declaration::{Amendment, DrainRequest, PodPolicy, PodPolicyAmendment};
pub use field::{Field, FieldKind};

#[cfg(test)]
mod tests;
