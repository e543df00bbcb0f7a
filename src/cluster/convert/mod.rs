//! Trims Kubernetes objects to what the domain needs.

mod node;
mod pod;
mod quantity;
mod route;
mod storage;
mod workload;

use std::{collections::BTreeMap, fmt::Debug};

use k8s_openapi::{
    api::core::v1::NodeSelector,
    apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta, OwnerReference},
};
pub use pod::{repels_itself_beyond_node, required_nodes};
pub use quantity::effective_requests;
use serde::de::DeserializeOwned;

use crate::domain::{
    cluster::{NodeAffinity, Object, Owner, OwnerKind, TaintEffect, Version},
    names::{Name, Uid},
    selector::{Labels, Requirement, Selector, Test},
};

const LONGEST_MESSAGE: usize = 1000;

pub trait Trim: kube::Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static {
    fn trim(self) -> Object;
}

/// Somebody else's text, made fit for one line of a log, a terminal or a database row.
pub fn message(text: &str) -> String {
    text.trim().chars().take(LONGEST_MESSAGE).map(|letter| if letter.is_control() { ' ' } else { letter }).collect()
}

pub fn uid(meta: &ObjectMeta) -> Uid {
    meta.uid.as_deref().unwrap_or_default().into()
}

fn name(meta: &ObjectMeta) -> Name {
    meta.name.as_deref().unwrap_or_default().into()
}

fn namespace(meta: &ObjectMeta) -> Name {
    meta.namespace.as_deref().unwrap_or_default().into()
}

fn version(meta: &ObjectMeta) -> Version {
    meta.resource_version.as_deref().unwrap_or_default().into()
}

fn annotation<'a>(meta: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    meta.annotations.as_ref()?.get(key).map(|value| value.trim())
}

fn labels(map: &Option<BTreeMap<String, String>>) -> Labels {
    map.iter().flatten().map(|(key, value)| (key.as_str(), value.as_str())).collect()
}

fn count(number: Option<i32>) -> usize {
    number.and_then(|number| number.try_into().ok()).unwrap_or_default()
}

fn controller(meta: &ObjectMeta) -> Option<Owner> {
    meta.owner_references.iter().flatten().find(|reference| reference.controller == Some(true)).map(owner)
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
    all.0.extend(selector.match_expressions.iter().flatten().map(|it| requirement(&it.key, &it.operator, &it.values)));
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
