//! What Ebbtide can read and do in a cluster, and how the cluster's clock differs from its own.

use std::collections::{BTreeMap, BTreeSet};

use super::Kind;
use crate::{duration::Duration, names::Name};

#[derive(Debug, Default)]
pub(super) struct Access {
    /// Includes the kinds in `forbidden`.
    current: BTreeSet<Kind>,
    broken: BTreeMap<Kind, String>,
    pub forbidden: BTreeSet<Kind>,
    pub clock_lead: Duration,
    pub unpatchable: BTreeSet<Name>,
}

impl Access {
    pub fn set_watching(&mut self, kind: Kind) {
        self.broken.remove(&kind);
        self.forbidden.remove(&kind);
        self.current.insert(kind);
    }

    pub fn set_broken(&mut self, kind: Kind, message: String) {
        self.current.remove(&kind);
        self.broken.insert(kind, message);
    }

    pub fn is_current(&self) -> bool {
        self.current.len() == Kind::ALL.len()
    }

    pub fn problem(&self) -> Option<&str> {
        self.broken.values().next().map(String::as_str)
    }

    pub fn set_forbidden(&mut self, kind: Kind) {
        self.set_watching(kind);
        self.forbidden.insert(kind);
    }
}
