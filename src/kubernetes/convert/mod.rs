//! Trims Kubernetes objects to what the domain needs.
//!
//! Each kind declares the fields that it reads. The rest, which is most of an object, is skipped unparsed.

mod go_duration;
mod job;
mod lease;
mod managed_fields;
mod needs;
mod node;
mod pod;
mod pod_fields;
mod quantity;
mod resource;
mod scheduling;
mod storage;
mod traffic;
mod workload;

pub use node::node;
pub use pod::{repels_itself_beyond_node, required_nodes};
pub use pod_fields::PodResource;
pub use quantity::effective_requests;
pub use resource::{Resource, message};
pub use scheduling::effect_name;
use serde::de::DeserializeOwned;

use crate::domain::snapshot::{Kind, Object};

/// Where all objects of `kind` are listed.
pub fn path(kind: Kind) -> &'static str {
    match kind {
        Kind::Node => "/api/v1/nodes",
        Kind::Pod => "/api/v1/pods",
        Kind::Budget => "/apis/policy/v1/poddisruptionbudgets",
        Kind::Deployment => "/apis/apps/v1/deployments",
        Kind::ReplicaSet => "/apis/apps/v1/replicasets",
        Kind::StatefulSet => "/apis/apps/v1/statefulsets",
        Kind::ReplicationController => "/api/v1/replicationcontrollers",
        Kind::Claim => "/api/v1/persistentvolumeclaims",
        Kind::Volume => "/api/v1/persistentvolumes",
        Kind::Attachment => "/apis/storage.k8s.io/v1/volumeattachments",
        Kind::Service => "/api/v1/services",
        Kind::NetworkPolicy => "/apis/networking.k8s.io/v1/networkpolicies",
        Kind::Job => "/apis/batch/v1/jobs",
        Kind::Lease => "/apis/coordination.k8s.io/v1/leases",
    }
}

/// The object in `json`, and its version.
pub fn trim(kind: Kind, json: &str) -> serde_json::Result<(Object, String)> {
    fn parse<Spec, Status, T>(
        json: &str,
        convert: fn(Resource<Spec, Status>) -> T,
        wrap: fn(Box<T>) -> Object,
    ) -> serde_json::Result<(Object, String)>
    where
        Resource<Spec, Status>: DeserializeOwned,
    {
        let resource: Resource<Spec, Status> = serde_json::from_str(json)?;
        let version = resource.metadata.resource_version.clone();
        Ok((wrap(Box::new(convert(resource))), version))
    }
    match kind {
        Kind::Node => parse(json, node, Object::Node),
        Kind::Pod => parse(json, pod::pod, Object::Pod),
        Kind::Budget => parse(json, workload::budget, Object::Budget),
        Kind::Deployment => parse(json, workload::deployment, Object::Workload),
        Kind::ReplicaSet => parse(json, workload::replica_set, Object::Workload),
        Kind::StatefulSet => parse(json, workload::stateful_set, Object::Workload),
        Kind::ReplicationController => parse(json, workload::replication_controller, Object::Workload),
        Kind::Claim => parse(json, storage::claim, Object::Claim),
        Kind::Volume => parse(json, storage::volume, Object::Volume),
        Kind::Attachment => parse(json, storage::attachment, Object::Attachment),
        Kind::Service => parse(json, traffic::service, Object::TrafficSelector),
        Kind::NetworkPolicy => parse(json, traffic::network_policy, Object::TrafficSelector),
        Kind::Job => parse(json, job::job, Object::Job),
        Kind::Lease => parse(json, lease::lease, Object::Lease),
    }
}
