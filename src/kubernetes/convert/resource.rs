//! The parts that all kinds have in common: metadata, owners and conditions.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{OwnerReference, Time};
use serde::{Deserialize, de::IgnoredAny};

use super::managed_fields::ManagedFields;
use crate::domain::{
    names::{Name, Uid},
    selector::Labels,
    snapshot::{Owner, OwnerKind},
};

const MAX_MESSAGE_CHARS: usize = 1000;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Resource<Spec, Status = IgnoredAny> {
    pub metadata: Meta,
    pub spec: Spec,
    pub status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    pub name: Name,
    pub namespace: Name,
    pub uid: Uid,
    pub resource_version: String,
    pub generation: Option<i64>,
    pub labels: Option<BTreeMap<String, String>>,
    pub annotations: Option<BTreeMap<String, String>>,
    pub owner_references: Option<Vec<OwnerReference>>,
    pub finalizers: Option<Vec<Name>>,
    pub creation_timestamp: Option<Time>,
    pub deletion_timestamp: Option<Time>,
    pub deletion_grace_period_seconds: Option<i64>,
    pub managed_fields: Option<Vec<ManagedFields>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: Name,
    pub status: Name,
    pub message: Option<String>,
    pub last_transition_time: Option<Time>,
}

impl Condition {
    pub fn since(&self) -> Option<Timestamp> {
        self.last_transition_time.as_ref().map(|time| time.0)
    }
}

pub fn condition<'a>(all: &'a Option<Vec<Condition>>, kind: &str, status: &str) -> Option<&'a Condition> {
    all.iter()
        .flatten()
        .find(|condition| &*condition.kind == kind && &*condition.status == status)
}

/// Makes text from the cluster safe for one line of a log, a terminal or a database row.
pub fn message(text: &str) -> String {
    text.trim()
        .chars()
        .take(MAX_MESSAGE_CHARS)
        .map(|letter| if letter.is_control() { ' ' } else { letter })
        .collect()
}

pub fn annotation<'a>(meta: &'a Meta, key: &str) -> Option<&'a str> {
    meta.annotations.as_ref()?.get(key).map(|value| value.trim())
}

pub fn labels(map: &Option<BTreeMap<String, String>>) -> Labels {
    map.iter().flatten().map(|(key, value)| (key.as_str(), value.as_str())).collect()
}

pub fn controller(meta: &Meta) -> Option<Owner> {
    meta.owner_references
        .iter()
        .flatten()
        .find(|reference| reference.controller == Some(true))
        .map(owner)
}

/// The group matters: other projects have kinds named StatefulSet or Job, which may behave differently.
pub fn owner(reference: &OwnerReference) -> Owner {
    let group = reference.api_version.split_once('/').map_or("", |(group, _)| group);
    let kind = match (group, reference.kind.as_str()) {
        ("apps", "Deployment") => OwnerKind::Deployment,
        ("apps", "ReplicaSet") => OwnerKind::ReplicaSet,
        ("apps", "StatefulSet") => OwnerKind::StatefulSet,
        // A DaemonSet of any group creates its pod again on the same node.
        (_, "DaemonSet") => OwnerKind::DaemonSet,
        ("batch", "Job") => OwnerKind::Job,
        ("", "ReplicationController") => OwnerKind::ReplicationController,
        ("", "Node") => OwnerKind::Node,
        _ => OwnerKind::Custom,
    };
    Owner { kind, name: message(&reference.name).into(), uid: message(&reference.uid).into() }
}
