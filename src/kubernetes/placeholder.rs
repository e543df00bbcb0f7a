//! The pause pod that reserves capacity for another pod's replacement.

use k8s_openapi::api::core::v1 as core;
use serde_json::{Map, Value, json};

use super::convert::{PodResource, effective_requests, repels_itself_beyond_node, required_nodes};
use crate::domain::{
    marks::{DRAIN_KEY, INSTALLATION_LABEL, PLACEHOLDER_LABEL},
    names::{DrainId, InstallationId},
    selector::{Requirement, Test},
    snapshot::{NAME_FIELD, NodeAffinity, Object},
};

#[derive(Clone, Debug)]
pub struct PlaceholderSettings {
    pub namespace: String,
    pub priority_class: String,
    pub image: String,
}

impl PlaceholderSettings {
    /// Anybody can label a pod, but only a pod in Ebbtide's namespace is a placeholder.
    pub(super) fn ignore_foreign_placeholder(&self, mut object: Object) -> Object {
        if let Object::Pod(pod) = &mut object
            && *pod.id.namespace != self.namespace
        {
            pod.placeholder = None;
        }
        object
    }

    pub(super) fn manifest(
        &self,
        pod: PodResource,
        drain: DrainId,
        installation: InstallationId,
        affinities: &[NodeAffinity],
    ) -> Value {
        let uid = &pod.metadata.uid;
        let spec = pod.spec;
        let mut affinity = spec.affinity.clone().unwrap_or_default();
        if let Some(required) = affinity
            .pod_anti_affinity
            .as_mut()
            .and_then(|rules| rules.required_during_scheduling_ignored_during_execution.as_mut())
        {
            // With these terms, the pod itself would keep its placeholder out of the only zone that is free for the
            // replacement.
            required.retain(|term| !repels_itself_beyond_node(term, &pod.metadata));
        }
        for term in pod_terms(&mut affinity) {
            make_explicit(term, &pod.metadata.namespace);
        }
        let mut affinity = json!(affinity);
        let own = required_nodes(&spec);
        let nodes = affinities.iter().fold(own, NodeAffinity::and);
        if !nodes.0.is_empty() {
            affinity["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"] = node_selector(&nodes);
        }
        let requests: Map<String, Value> = effective_requests(&spec)
            .into_iter()
            .map(|(name, millis)| (name.into(), format!("{millis}m").into()))
            .collect();
        // Extended resources and huge pages cannot be overcommitted, so their limits must be stated.
        let is_fixed = |name: &str| name.contains('/') || name.starts_with("hugepages-");
        let limits: Map<String, Value> = requests.clone().into_iter().filter(|(name, _)| is_fixed(name)).collect();
        json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {
                // The name is fixed for each pod, so a repeated request creates no second placeholder.
                "name": format!("placeholder-{uid}"),
                "labels": {PLACEHOLDER_LABEL: uid, DRAIN_KEY: drain, INSTALLATION_LABEL: installation},
            },
            "spec": {
                "priorityClassName": self.priority_class,
                "terminationGracePeriodSeconds": 0,
                "automountServiceAccountToken": false,
                "enableServiceLinks": false,
                "nodeSelector": spec.node_selector,
                "affinity": affinity,
                "tolerations": spec.tolerations,
                "securityContext": {"runAsNonRoot": true, "runAsUser": 65535, "seccompProfile": {"type": "RuntimeDefault"}},
                "containers": [{
                    "name": "pause",
                    "image": self.image,
                    "resources": {"requests": requests, "limits": limits},
                    "securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}},
                }],
            },
        })
    }
}

fn pod_terms(affinity: &mut core::Affinity) -> impl Iterator<Item = &mut core::PodAffinityTerm> {
    let toward = affinity.pod_affinity.as_mut().map(|rules| {
        (
            &mut rules.required_during_scheduling_ignored_during_execution,
            &mut rules.preferred_during_scheduling_ignored_during_execution,
        )
    });
    let away = affinity.pod_anti_affinity.as_mut().map(|rules| {
        (
            &mut rules.required_during_scheduling_ignored_during_execution,
            &mut rules.preferred_during_scheduling_ignored_during_execution,
        )
    });
    toward.into_iter().chain(away).flat_map(|(required, preferred)| {
        required
            .iter_mut()
            .flatten()
            .chain(preferred.iter_mut().flatten().map(|weighted| &mut weighted.pod_affinity_term))
    })
}

/// A term can refer to its own pod's namespace and labels, and the placeholder has other ones.
fn make_explicit(term: &mut core::PodAffinityTerm, namespace: &str) {
    if term.namespace_selector.is_none() && term.namespaces.as_ref().is_none_or(Vec::is_empty) {
        term.namespaces = Some(vec![namespace.into()]);
    }
    // The API server has merged these into the selector already.
    term.match_label_keys = None;
    term.mismatch_label_keys = None;
}

fn node_selector(affinity: &NodeAffinity) -> Value {
    let expression = |Requirement { key, test }: &Requirement| {
        let (operator, values) = match test {
            Test::In(values) => ("In", json!(values)),
            Test::NotIn(values) => ("NotIn", json!(values)),
            Test::Exists => ("Exists", Value::Null),
            Test::Absent => ("DoesNotExist", Value::Null),
            Test::Above(bound) => ("Gt", json!([bound.to_string()])),
            Test::Below(bound) => ("Lt", json!([bound.to_string()])),
        };
        json!({"key": key, "operator": operator, "values": values})
    };
    let terms = affinity.0.iter().map(|term| {
        let part = |fields: bool| {
            term.0
                .iter()
                .filter(|requirement| (&*requirement.key == NAME_FIELD) == fields)
                .map(expression)
                .collect::<Value>()
        };
        json!({"matchExpressions": part(false), "matchFields": part(true)})
    });
    json!({"nodeSelectorTerms": terms.collect::<Value>()})
}
