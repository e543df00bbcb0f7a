//! Trims Kubernetes objects to what the domain needs.
//!
//! Each kind declares the fields that it reads. The rest, which is most of an object, is skipped unparsed.

mod node;
mod pod;
mod pod_fields;
mod quantity;
mod storage;
mod traffic;
mod workload;

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::NodeSelector,
    apimachinery::pkg::apis::meta::v1::{LabelSelector, OwnerReference, Time},
};
pub use node::node;
pub use pod::{repels_itself_beyond_node, required_nodes};
pub use pod_fields::PodResource;
pub use quantity::effective_requests;
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};

use crate::domain::{
    names::{Name, Uid},
    selector::{Labels, Requirement, Selector, Test},
    snapshot::{Kind, NodeAffinity, Object, Owner, OwnerKind, TaintEffect},
};

const LONGEST_MESSAGE: usize = 1000;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Resource<Spec, Status = IgnoredAny> {
    pub metadata: Meta,
    pub spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    name: Name,
    pub namespace: Name,
    pub uid: Uid,
    pub resource_version: String,
    generation: Option<i64>,
    labels: Option<BTreeMap<String, String>>,
    annotations: Option<BTreeMap<String, String>>,
    owner_references: Option<Vec<OwnerReference>>,
    finalizers: Option<Vec<Name>>,
    creation_timestamp: Option<Time>,
    deletion_timestamp: Option<Time>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Condition {
    #[serde(rename = "type")]
    kind: Name,
    status: Name,
    message: Option<String>,
    last_transition_time: Option<Time>,
}

fn condition<'a>(all: &'a Option<Vec<Condition>>, kind: &str, status: &str) -> Option<&'a Condition> {
    all.iter()
        .flatten()
        .find(|condition| &*condition.kind == kind && &*condition.status == status)
}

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
    }
}

/// The object in `json`, and its version.
pub fn trim(kind: Kind, json: &str) -> serde_json::Result<(Object, String)> {
    fn by<Spec, Status, T>(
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
        Kind::Node => by(json, node, Object::Node),
        Kind::Pod => by(json, pod::pod, Object::Pod),
        Kind::Budget => by(json, workload::budget, Object::Budget),
        Kind::Deployment => by(json, workload::deployment, Object::Workload),
        Kind::ReplicaSet => by(json, workload::replica_set, Object::Workload),
        Kind::StatefulSet => by(json, workload::stateful_set, Object::Workload),
        Kind::ReplicationController => by(json, workload::replication_controller, Object::Workload),
        Kind::Claim => by(json, storage::claim, Object::Claim),
        Kind::Volume => by(json, storage::volume, Object::Volume),
        Kind::Attachment => by(json, storage::attachment, Object::Attachment),
        Kind::Service => by(json, traffic::service, Object::TrafficSelector),
        Kind::NetworkPolicy => by(json, traffic::network_policy, Object::TrafficSelector),
    }
}

/// Somebody else's text, made fit for one line of a log, a terminal or a database row.
pub fn message(text: &str) -> String {
    text.trim()
        .chars()
        .take(LONGEST_MESSAGE)
        .map(|letter| if letter.is_control() { ' ' } else { letter })
        .collect()
}

fn annotation<'a>(meta: &'a Meta, key: &str) -> Option<&'a str> {
    meta.annotations.as_ref()?.get(key).map(|value| value.trim())
}

fn labels(map: &Option<BTreeMap<String, String>>) -> Labels {
    map.iter().flatten().map(|(key, value)| (key.as_str(), value.as_str())).collect()
}

fn count(number: Option<i32>) -> usize {
    number.and_then(|number| number.try_into().ok()).unwrap_or_default()
}

fn controller(meta: &Meta) -> Option<Owner> {
    meta.owner_references
        .iter()
        .flatten()
        .find(|reference| reference.controller == Some(true))
        .map(owner)
}

/// The group matters: other projects have kinds named StatefulSet or Job, which behave as they please.
fn owner(reference: &OwnerReference) -> Owner {
    let group = reference.api_version.split_once('/').map_or("", |(group, _)| group);
    let kind = match (group, reference.kind.as_str()) {
        ("apps", "Deployment") => OwnerKind::Deployment,
        ("apps", "ReplicaSet") => OwnerKind::ReplicaSet,
        ("apps", "StatefulSet") => OwnerKind::StatefulSet,
        // Whoever made it, a DaemonSet puts its pod straight back.
        (_, "DaemonSet") => OwnerKind::DaemonSet,
        ("batch", "Job") => OwnerKind::Job,
        ("", "ReplicationController") => OwnerKind::ReplicationController,
        ("", "Node") => OwnerKind::Node,
        _ => OwnerKind::Custom,
    };
    Owner { kind, name: message(&reference.name).into(), uid: message(&reference.uid).into() }
}

fn requirement(key: &str, operator: &str, values: &Option<Vec<String>>) -> Requirement {
    let names = || values.iter().flatten().map(|value| value.as_str().into()).collect();
    let bound = values.iter().flatten().next().and_then(|value| value.parse().ok());
    let test = match (operator, bound) {
        ("In", _) => Test::In(names()),
        ("NotIn", _) => Test::NotIn(names()),
        ("Exists", _) => Test::Exists,
        ("DoesNotExist", _) => Test::Absent,
        ("Gt", Some(bound)) => Test::Above(bound),
        ("Lt", Some(bound)) => Test::Below(bound),
        _ => Test::In(Vec::new()),
    };
    Requirement { key: key.into(), test }
}

fn selector(selector: &LabelSelector) -> Selector {
    let mut all = Selector::equal_to(&labels(&selector.match_labels));
    all.0.extend(
        selector
            .match_expressions
            .iter()
            .flatten()
            .map(|it| requirement(&it.key, &it.operator, &it.values)),
    );
    all
}

fn node_affinity(required: Option<&NodeSelector>) -> NodeAffinity {
    let terms = required.iter().flat_map(|required| &required.node_selector_terms).map(|term| {
        let parts = term.match_expressions.iter().chain(&term.match_fields).flatten();
        Selector(parts.map(|it| requirement(&it.key, &it.operator, &it.values)).collect())
    });
    NodeAffinity(terms.collect())
}

fn effect(name: &str) -> Option<TaintEffect> {
    [TaintEffect::NoSchedule, TaintEffect::PreferNoSchedule, TaintEffect::NoExecute]
        .into_iter()
        .find(|it| effect_name(*it) == name)
}

pub fn effect_name(effect: TaintEffect) -> &'static str {
    match effect {
        TaintEffect::NoSchedule => "NoSchedule",
        TaintEffect::PreferNoSchedule => "PreferNoSchedule",
        TaintEffect::NoExecute => "NoExecute",
    }
}
