//! What Ebbtide can read and do in a cluster, and how the cluster's clock differs from its own.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{Kind, Snapshot};
use crate::{duration::Duration, names::Name};

#[derive(Debug, Default)]
pub(super) struct Access {
    /// Includes the kinds in `forbidden`.
    current: BTreeSet<Kind>,
    broken: BTreeMap<Kind, String>,
    forbidden: BTreeSet<Kind>,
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

    pub fn set_forbidden(&mut self, kind: Kind) {
        self.set_watching(kind);
        self.forbidden.insert(kind);
    }
}

impl Snapshot {
    /// Whether every kind is being watched. Until then, what is absent here may still exist.
    pub fn is_current(&self) -> bool {
        self.access.current.len() == Kind::ALL.len()
    }

    pub fn problem(&self) -> Option<&str> {
        self.access.broken.values().next().map(String::as_str)
    }

    pub fn is_forbidden(&self, kind: Kind) -> bool {
        self.access.forbidden.contains(&kind)
    }

    pub fn may_patch_pods_in(&self, namespace: &Name) -> bool {
        !self.access.unpatchable.contains(namespace)
    }

    /// What the server's clock shows when the cluster's clock shows `time`. A timestamp from the cluster has to pass
    /// through here before it is compared with `now`.
    pub fn local_time(&self, time: Timestamp) -> Timestamp {
        if time == Timestamp::MAX || time == Timestamp::MIN { time } else { time + self.access.clock_lead }
    }
}
