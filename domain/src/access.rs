//! Who may do what.

use crate::names::{Actor, ClusterName};

/// Each role may do everything that the role before it may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    /// Reads, and plans.
    Viewer,
    /// Starts and steers drains.
    Operator,
    /// Overrides budgets, takes nodes over, and manages tokens.
    Admin,
}

/// Who a token belongs to, and what it allows.
#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    pub actor: Actor,
    pub role: Role,
    /// `None` for all clusters.
    pub clusters: Option<Vec<ClusterName>>,
}

impl Identity {
    /// The clusters that a list may show, when the caller asks for one cluster or for all. `None` means all.
    pub fn narrow(&self, asked: Option<ClusterName>) -> Option<Vec<ClusterName>> {
        match asked {
            Some(cluster) if self.reaches(&cluster) => Some(vec![cluster]),
            Some(_) => Some(Vec::new()),
            None => self.clusters.clone(),
        }
    }

    pub fn reaches(&self, cluster: &ClusterName) -> bool {
        self.clusters.as_ref().is_none_or(|clusters| clusters.contains(cluster))
    }
}
