//! A node, and the rules that say which nodes a pod or a volume can use.

use jiff::Timestamp;

use crate::{
    marks::Marks,
    names::{Name, NodeName, Uid, Version},
    selector::{Labels, Requirement, Selector, Test},
    taint::{Taint, TaintEffect},
};

const CONTROL_PLANE_TAINTS: [&str; 2] = ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];
pub const HOSTNAME_LABEL: &str = "kubernetes.io/hostname";
/// Stands for the node's name in a selector, as it does in `matchFields`.
pub const NAME_FIELD: &str = "metadata.name";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub name: NodeName,
    pub uid: Uid,
    pub version: Version,
    pub labels: Labels,
    pub marks: Marks,
    /// Every taint except Ebbtide's own.
    pub taints: Vec<Taint>,
    /// The keys of its delay-deletion annotations.
    pub delays: Vec<Name>,
    pub ready: bool,
    /// When its Ready condition last changed, by the cluster's clock.
    pub ready_changed_at: Timestamp,
    pub allocatable: Resources,
    pub other_allocatable: OtherResources,
}

impl Node {
    pub fn is_control_plane(&self) -> bool {
        self.taints.iter().any(|taint| CONTROL_PLANE_TAINTS.contains(&&*taint.key))
    }

    pub fn takes_pods(&self) -> bool {
        self.ready && !self.marks.cordoned && self.marks.queued != Some(TaintEffect::NoSchedule)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Resources {
    pub millicores: u64,
    pub memory_bytes: u64,
    pub pods: u64,
}

impl Resources {
    /// Wraps round, so that [`Self::without`] undoes it exactly whatever a pod requests.
    pub(super) fn with(self, other: Self) -> Self {
        self.combine(other, u64::wrapping_add)
    }

    pub(super) fn without(self, other: Self) -> Self {
        self.combine(other, u64::wrapping_sub)
    }

    /// What is left of each resource, which may be nothing.
    pub fn left_by(self, other: Self) -> Self {
        self.combine(other, u64::saturating_sub)
    }

    fn combine(self, other: Self, how: fn(u64, u64) -> u64) -> Self {
        Self {
            millicores: how(self.millicores, other.millicores),
            memory_bytes: how(self.memory_bytes, other.memory_bytes),
            pods: how(self.pods, other.pods),
        }
    }

    /// What is left, if `other` fits.
    pub fn minus(self, other: Self) -> Option<Self> {
        Some(Self {
            millicores: self.millicores.checked_sub(other.millicores)?,
            memory_bytes: self.memory_bytes.checked_sub(other.memory_bytes)?,
            pods: self.pods.checked_sub(other.pods)?,
        })
    }
}

/// Amounts of resources other than those of [`Resources`], such as GPUs, huge pages and disk.
pub type OtherResources = Box<[(Name, u64)]>;

pub(super) fn amount_of(resources: &[(Name, u64)], wanted: &Name) -> u64 {
    resources.iter().find(|(name, _)| name == wanted).map_or(0, |(_, amount)| *amount)
}

/// The nodes that match any one of the terms. With no term, all nodes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeAffinity(pub Vec<Selector>);

impl NodeAffinity {
    /// The nodes that both affinities admit.
    pub fn and(self, other: &Self) -> Self {
        match (&self.0[..], &other.0[..]) {
            (_, []) => self,
            ([], _) => other.clone(),
            (ours, theirs) => {
                let both = |a: &Selector, b: &Selector| Selector([&a.0[..], &b.0[..]].concat());
                Self(ours.iter().flat_map(|a| theirs.iter().map(move |b| both(a, b))).collect())
            }
        }
    }

    pub fn admits(&self, node: &Node) -> bool {
        let holds = |requirement: &Requirement| match &*requirement.key {
            NAME_FIELD => requirement.accepts(Some(&node.name)),
            key => requirement.accepts(node.labels.get(key).map(|value| &**value)),
        };
        self.0.is_empty() || self.0.iter().any(|term| term.0.iter().all(holds))
    }

    /// Whether every term singles out `node`. Storage drivers do that under keys of their own, so any key counts.
    pub fn pins_to(&self, node: &Node) -> bool {
        let is_node = |value: &Name| **value == *node.name || node.labels.get(HOSTNAME_LABEL) == Some(value);
        let pins =
            |requirement: &Requirement| matches!(&requirement.test, Test::In(values) if values.iter().all(is_node));
        !self.0.is_empty() && self.0.iter().all(|term| term.0.iter().any(pins))
    }
}
