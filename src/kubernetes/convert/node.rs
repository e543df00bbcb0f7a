//! Nodes, and the marks that Ebbtide has put on them.

use std::collections::BTreeMap;

use k8s_openapi::{api::core::v1 as core, apimachinery::pkg::api::resource::Quantity};
use serde::Deserialize;

use super::{
    quantity,
    resource::{Condition, Resource, annotation, labels},
    scheduling::effect,
};
use crate::domain::{
    marks::{BALANCER_LABEL, DRAIN_KEY, Marks, QUEUED_TAINT},
    snapshot::{Node, Taint},
};

const DELAY_PREFIX: &str = "delay-deletion.cluster-autoscaler.kubernetes.io/";

#[derive(Default, Deserialize)]
pub struct Spec {
    taints: Option<Vec<core::Taint>>,
    unschedulable: Option<bool>,
}

#[derive(Default, Deserialize)]
pub struct Status {
    allocatable: Option<BTreeMap<String, Quantity>>,
    conditions: Option<Vec<Condition>>,
}

pub fn node(Resource { metadata: ref meta, spec, status }: Resource<Spec, Status>) -> Node {
    let taints = spec.taints.into_iter().flatten().filter_map(|taint| {
        let added = taint.time_added.map(|time| time.0);
        Some(Taint { effect: effect(&taint.effect)?, key: taint.key.into(), value: taint.value.map(Into::into), added })
    });
    let (own, taints): (Vec<Taint>, Vec<Taint>) = taints.partition(|taint| &*taint.key == QUEUED_TAINT);
    let labels = labels(&meta.labels);
    let marks = Marks {
        annotation: annotation(meta, DRAIN_KEY).and_then(|text| serde_json::from_str(text).ok()),
        cordoned: spec.unschedulable.unwrap_or_default(),
        balancer_label: labels.get(BALANCER_LABEL).cloned(),
        queued: own.first().map(|taint| taint.effect),
    };
    let keys = meta.annotations.iter().flatten().map(|(key, _)| key.as_str());
    let ready = status.conditions.iter().flatten().find(|condition| &*condition.kind == "Ready");
    let allocatable = quantity::amounts(status.allocatable.as_ref());
    Node {
        name: (*meta.name).into(),
        uid: meta.uid.clone(),
        version: meta.resource_version.as_str().into(),
        labels,
        marks,
        taints,
        delays: keys.filter(|key| key.starts_with(DELAY_PREFIX)).map(Into::into).collect(),
        allocatable: quantity::resources(&allocatable),
        other_allocatable: quantity::other_resources(&allocatable),
        ready: ready.is_some_and(|ready| &*ready.status == "True"),
        ready_changed_at: ready.and_then(Condition::since).unwrap_or_default(),
    }
}
