use jiff::Timestamp;

use super::Version;
use crate::domain::{
    marks::Marks,
    names::{Name, NodeName, Uid},
    selector::{Labels, Requirement, Selector, Test},
};

const HOSTNAME_LABEL: &str = "kubernetes.io/hostname";
/// Stands for the node's name in a selector, as it does in `matchFields`.
const NAME_FIELD: &str = "metadata.name";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub name: NodeName,
    pub uid: Uid,
    pub version: Version,
    pub labels: Labels,
    pub marks: Marks,
    /// Every taint but Ebbtide's own.
    pub taints: Vec<Taint>,
    /// The keys of its delay-deletion annotations.
    pub delays: Vec<Name>,
    pub ready: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Taint {
    pub key: Name,
    pub value: Option<Name>,
    pub effect: TaintEffect,
    pub added: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TaintEffect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

/// Where something may be: on a node that matches any one of the terms, or anywhere if there is none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeAffinity(pub Vec<Selector>);

impl NodeAffinity {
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
