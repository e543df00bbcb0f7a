//! A controller, as events of drains and of pods store it.

use serde::{Deserialize, Serialize};

use crate::{
    domain::{
        names::{Name, Uid},
        snapshot,
    },
    wire::OwnerKind,
};

#[derive(Serialize, Deserialize)]
pub struct Owner {
    kind: OwnerKind,
    name: Name,
    uid: Uid,
}

impl From<snapshot::Owner> for Owner {
    fn from(owner: snapshot::Owner) -> Self {
        let snapshot::Owner { kind, name, uid } = owner;
        Self { kind: kind.into(), name, uid }
    }
}

impl From<Owner> for snapshot::Owner {
    fn from(owner: Owner) -> Self {
        let Owner { kind, name, uid } = owner;
        Self { kind: kind.into(), name, uid }
    }
}
