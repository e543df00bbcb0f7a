//! The fields of a pod that are read.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1 as core,
    apimachinery::pkg::{api::resource::Quantity, apis::meta::v1::Time},
};
use serde::{Deserialize, de::IgnoredAny};

use super::resource::{Condition, Resource};
use crate::domain::names::Name;

pub type PodResource = Resource<PodSpec, PodStatus>;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PodSpec {
    pub node_name: Option<Name>,
    pub host_network: Option<bool>,
    pub restart_policy: Option<Name>,
    pub node_selector: Option<BTreeMap<String, String>>,
    pub affinity: Option<Box<core::Affinity>>,
    pub tolerations: Option<Vec<core::Toleration>>,
    pub topology_spread_constraints: Option<Vec<core::TopologySpreadConstraint>>,
    pub priority: Option<i32>,
    pub priority_class_name: Option<Name>,
    pub preemption_policy: Option<Name>,
    pub termination_grace_period_seconds: Option<i64>,
    pub volumes: Option<Vec<PodVolume>>,
    pub resource_claims: Option<Vec<DeviceClaim>>,
    pub init_containers: Option<Vec<Container>>,
    pub containers: Option<Vec<Container>>,
    pub resources: Option<Requirements>,
    pub overhead: Option<BTreeMap<String, Quantity>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PodVolume {
    pub name: Name,
    pub empty_dir: Option<core::EmptyDirVolumeSource>,
    pub persistent_volume_claim: Option<core::PersistentVolumeClaimVolumeSource>,
    pub ephemeral: Option<IgnoredAny>,
}

/// A claim of Dynamic Resource Allocation.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeviceClaim {
    resource_claim_name: Option<Name>,
    /// Kubernetes 1.30 has the name in here.
    source: Option<Box<DeviceClaim>>,
}

impl DeviceClaim {
    /// Whether it names an existing claim. From a template, each pod gets a claim of its own.
    pub fn is_shared(&self) -> bool {
        self.resource_claim_name.is_some() || self.source.as_deref().is_some_and(Self::is_shared)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Container {
    pub restart_policy: Option<Name>,
    pub resources: Option<Requirements>,
    pub ports: Option<Vec<Port>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Port {
    pub host_port: Option<i32>,
    pub protocol: Option<Name>,
}

#[derive(Deserialize)]
pub struct Requirements {
    pub requests: Option<BTreeMap<String, Quantity>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PodStatus {
    pub phase: Option<Name>,
    #[serde(rename = "podIP")]
    pub pod_ip: Option<Name>,
    pub start_time: Option<Time>,
    pub conditions: Option<Vec<Condition>>,
    pub init_container_statuses: Option<Vec<ContainerStatus>>,
    pub container_statuses: Option<Vec<ContainerStatus>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ContainerStatus {
    pub restart_count: Option<i32>,
    pub state: Option<ContainerState>,
}

#[derive(Deserialize)]
pub struct ContainerState {
    pub waiting: Option<core::ContainerStateWaiting>,
    pub running: Option<core::ContainerStateRunning>,
}
