//! What a pod needs of a node beyond CPU and memory. Most pods need none of it.

use super::{HOSTNAME_LABEL, OtherResources};
use crate::{
    names::Name,
    selector::{Labels, Selector},
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Needs {
    pub resources: OtherResources,
    pub host_ports: Box<[HostPort]>,
    pub anti_affinity: Box<[AntiAffinity]>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct HostPort {
    pub number: i32,
    pub protocol: Name,
}

/// A required term of pod anti-affinity.
#[derive(Clone, Debug, PartialEq)]
pub struct AntiAffinity {
    pub topology_key: Name,
    pub selector: Selector,
    /// None stands for all namespaces.
    pub namespaces: Option<Box<[Name]>>,
}

impl AntiAffinity {
    pub fn selects(&self, namespace: &Name, labels: &Labels) -> bool {
        self.namespaces.as_ref().is_none_or(|namespaces| namespaces.contains(namespace))
            && self.selector.matches(labels)
    }

    pub fn is_per_node(&self) -> bool {
        &*self.topology_key == HOSTNAME_LABEL
    }
}

/// How a pod's priority bears on room.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Preemption {
    /// Its priority is negative, as that of a pod that only keeps spare room.
    Yields,
    /// It has `preemptionPolicy: Never`.
    Never,
    #[default]
    Preempts,
}
