//! What a caller asks for, with its defaults and limits.

mod amendment;
mod choices;
mod reading;

use std::collections::{BTreeMap, HashSet};

pub use amendment::*;
pub use choices::*;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    amount::{Amount, Percent},
    duration::Duration,
    names::{ClusterName, Name, NodeName},
    selector::{SelectorText, label_key},
};

pub const MOST_NODES: usize = 10_000;
const LONGEST_REASON: usize = 4096;
const MOST_LABELS: usize = 64;
const LONGEST_LABEL: usize = 1024;
const LONGEST_NAME: usize = 253;

/// A request to drain nodes. Give either `nodes` or `selector`; all else has a default.
// A new field must be skipped at its default, or replicas and clients of the release before could read no drain.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DrainRequest {
    /// The nodes, in the order in which they start.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<NodeName>,
    /// Chooses the nodes by label, once, when the request is accepted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<SelectorText>,
    /// Needed only where the server manages several clusters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<ClusterName>,
    /// Why, for the history.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Your own labels, to find the drain by.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    pub mode: Mode,
    /// How many nodes are out at once: 10 by default, 1 if rolling.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_parallel: Option<Amount>,
    /// After more failed nodes than this, no further node starts.
    pub max_failures: u32,
    /// A node label, such as the zone, of which only one value is out at a time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub one_at_a_time_by: Option<Name>,
    /// Accepts a request that leaves no schedulable node, and lifts `keep_serving`.
    pub allow_empty_cluster: bool,
    pub on_timeout: OnTimeout,
    pub on_failure: OnFailure,
    pub on_conflict: OnConflict,
    #[serde(deserialize_with = "reading::from_map")]
    pub pods: PodPolicy,
    /// Pods that do not match are left on the node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_selector: Option<SelectorText>,
    /// How long one node may take, from its cordon. `0s` sets no limit.
    pub timeout: Duration,
    /// The pause after the cordon, in which late bindings arrive and other controllers can answer it.
    pub settle: Duration,
    /// How long delay-deletion annotations are honoured. `0s` ignores them.
    pub delay_timeout: Duration,
    /// How long past its deletion time a pod is waited for, before it is reported as unconfirmed.
    pub stuck_timeout: Duration,
    /// How long the evicted pods' volumes are given to leave the node.
    pub detach_timeout: Duration,
    /// Replaces each pod's own grace period. Less than a second is sent as one second.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grace_period: Option<Duration>,
    /// The share of a workload's replicas that stays Ready where no PodDisruptionBudget covers it. A StatefulSet loses
    /// one pod at a time. `0%` lifts both rules.
    pub keep_serving: Percent,
    pub replace_first: ReplaceFirst,
    /// Shows a node autoscaler the whole demand at the start, by placeholder pods.
    pub reserve_capacity: bool,
    /// How long a pod waits for its placeholder to find room.
    pub capacity_timeout: Duration,
}

impl Default for DrainRequest {
    fn default() -> Self {
        Self {
            nodes: Vec::new(),
            selector: None,
            cluster: None,
            reason: None,
            labels: BTreeMap::new(),
            mode: Mode::Retire,
            max_parallel: None,
            max_failures: 0,
            one_at_a_time_by: None,
            allow_empty_cluster: false,
            on_timeout: OnTimeout::Fail,
            on_failure: OnFailure::KeepCordon,
            on_conflict: OnConflict::Fail,
            pods: PodPolicy::default(),
            pod_selector: None,
            timeout: Duration::seconds(30 * 60),
            settle: Duration::seconds(1),
            delay_timeout: Duration::seconds(120),
            stuck_timeout: Duration::seconds(60),
            detach_timeout: Duration::seconds(120),
            grace_period: None,
            keep_serving: Percent::HALF,
            replace_first: ReplaceFirst::Auto,
            reserve_capacity: false,
            capacity_timeout: Duration::seconds(600),
        }
    }
}

/// A field whose value cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {problem}")]
pub struct InvalidField {
    pub field: String,
    pub problem: String,
}

impl InvalidField {
    pub fn new(field: impl Into<String>, problem: impl Into<String>) -> Self {
        Self { field: field.into(), problem: problem.into() }
    }
}

impl DrainRequest {
    /// The field whose value only an admin may ask for, if there is one.
    pub fn privileged_field(&self) -> Option<&'static str> {
        let force = (self.on_timeout == OnTimeout::Force).then_some("on_timeout: force");
        force.or((self.on_conflict == OnConflict::TakeOver).then_some("on_conflict: take_over"))
    }

    pub fn parallel(&self) -> Amount {
        self.max_parallel
            .unwrap_or(Amount::Count(if self.mode == Mode::Rolling { 1 } else { 10 }))
    }

    /// The share of each workload that has to keep serving.
    pub fn floor(&self) -> Percent {
        if self.allow_empty_cluster { Percent::NONE } else { self.keep_serving }
    }

    pub fn on_local_volume(&self) -> PodAction {
        self.pods
            .local_volume
            .unwrap_or(if self.mode == Mode::Rolling { PodAction::Evict } else { PodAction::Refuse })
    }

    /// The request as it is recorded: checked, tidied, and with every default written out.
    pub fn checked(mut self) -> Result<Self, InvalidField> {
        let mut listed = HashSet::new();
        let names = self.nodes.iter().map(|name| NodeName::from(name.trim()));
        self.nodes = names.filter(|name| listed.insert(name.clone())).collect();
        match (self.nodes.len(), &self.selector) {
            (0, None) => return Err(InvalidField::new("nodes", "give at least one node, or a selector")),
            (1.., Some(_)) => return Err(InvalidField::new("selector", "give either nodes or a selector, not both")),
            (count, _) if count > MOST_NODES => {
                return Err(InvalidField::new("nodes", format!("a drain takes at most {MOST_NODES} nodes")));
            }
            _ => {}
        }
        for name in &self.nodes {
            check_text("nodes", name, LONGEST_NAME)?;
        }
        check_reason(self.reason.as_deref())?;
        if self.labels.len() > MOST_LABELS {
            return Err(InvalidField::new("labels", format!("a drain takes at most {MOST_LABELS} labels")));
        }
        for text in self.labels.iter().flat_map(|(key, value)| [key, value]) {
            check_text("labels", text, LONGEST_LABEL)?;
        }
        if self.parallel().of(100) == 0 {
            return Err(InvalidField::new("max_parallel", "with zero, no node would ever start"));
        }
        if let Some(key) = &self.one_at_a_time_by {
            let invalid = || InvalidField::new("one_at_a_time_by", "is not a label's key");
            self.one_at_a_time_by = Some(label_key(key.trim()).ok_or_else(invalid)?);
        }
        self.max_parallel = Some(self.parallel());
        self.pods.local_volume = Some(self.on_local_volume());
        Ok(self)
    }
}

pub fn check_reason(reason: Option<&str>) -> Result<(), InvalidField> {
    check_text("reason", reason.unwrap_or_default(), LONGEST_REASON)
}

/// Postgres cannot store NUL, so it is refused at the door.
pub fn check_text(field: &str, text: &str, longest: usize) -> Result<(), InvalidField> {
    if text.len() > longest {
        Err(InvalidField::new(field, format!("is longer than {longest} bytes")))
    } else if text.contains('\0') {
        Err(InvalidField::new(field, "contains a NUL character"))
    } else {
        Ok(())
    }
}
