//! What a pod needs of a node beyond CPU and memory, and how its priority bears on room.

use std::sync::Arc;

use k8s_openapi::api::core::v1 as core;

use super::{
    pod_fields::PodSpec,
    quantity::{self, Millis},
    resource::Meta,
    scheduling::selector,
};
use crate::domain::snapshot::{AntiAffinity, HostPort, Needs, Preemption};

pub fn needs(meta: &Meta, spec: &PodSpec, requests: &Millis<'_>) -> Option<Arc<Needs>> {
    let needs = Needs {
        resources: quantity::other_resources(requests),
        host_ports: host_ports(spec).collect(),
        anti_affinity: required_anti_affinity(spec).filter_map(|term| anti_affinity(term, meta)).collect(),
    };
    (needs != Needs::default()).then(|| Arc::new(needs))
}

pub fn preemption(spec: &PodSpec) -> Preemption {
    match (spec.priority, spec.preemption_policy.as_deref()) {
        (Some(..0), _) => Preemption::Yields,
        (_, Some("Never")) => Preemption::Never,
        _ => Preemption::Preempts,
    }
}

pub fn required_anti_affinity(spec: &PodSpec) -> impl Iterator<Item = &core::PodAffinityTerm> {
    let rules = spec.affinity.iter().flat_map(|affinity| &affinity.pod_anti_affinity);
    rules
        .flat_map(|rules| &rules.required_during_scheduling_ignored_during_execution)
        .flatten()
}

/// On the host's network, the API server has copied each container's port to `hostPort`.
fn host_ports(spec: &PodSpec) -> impl Iterator<Item = HostPort> {
    let sidecars = spec.init_containers.iter().flatten().filter(|init| init.restart_policy.is_some());
    let ports = spec
        .containers
        .iter()
        .flatten()
        .chain(sidecars)
        .flat_map(|container| &container.ports)
        .flatten();
    ports.filter_map(|port| {
        let number = port.host_port.filter(|number| *number > 0)?;
        Some(HostPort { number, protocol: port.protocol.clone().unwrap_or_else(|| "TCP".into()) })
    })
}

/// Namespaces are not watched, so a `namespaceSelector` that is not empty is taken to select the pod's own.
fn anti_affinity(term: &core::PodAffinityTerm, meta: &Meta) -> Option<AntiAffinity> {
    let is_everywhere = term.namespace_selector.as_ref().is_some_and(|of| selector(of).0.is_empty());
    let namespaces = match term.namespaces.as_deref() {
        _ if is_everywhere => None,
        None | Some([]) => Some([meta.namespace.clone()].into()),
        Some(names) => Some(names.iter().map(|name| name.as_str().into()).collect()),
    };
    let selector = selector(term.label_selector.as_ref()?);
    Some(AntiAffinity { topology_key: term.topology_key.as_str().into(), selector, namespaces })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;
    use crate::{domain::snapshot::Pod, kubernetes::convert::pod::pod};

    fn pod_in(namespace: &str, spec: Value) -> Pod {
        pod(from_value(json!({"metadata": {"namespace": namespace, "labels": {"app": "db"}}, "spec": spec})).unwrap())
    }

    #[test]
    fn only_other_resources_that_are_really_requested_are_kept() {
        let asking = |requests| pod_in("a", json!({"containers": [{"resources": {"requests": requests}}]}));
        assert_eq!(asking(json!({"cpu": "1", "memory": "1Gi", "hugepages-2Mi": "0"})).needs, None);
        assert_eq!(
            asking(json!({"cpu": "1", "example.com/gpu": "2"})).other_requests(),
            [("example.com/gpu".into(), 2)]
        );
    }

    #[test]
    fn host_ports_conflict_within_one_protocol() {
        let with = |port| pod_in("a", json!({"containers": [{"ports": [port]}]}));
        let others =
            [json!({"hostPort": 53, "protocol": "TCP"}), json!({"hostPort": 53, "protocol": "UDP"}), json!({})];
        assert_eq!(others.map(|port| with(json!({"hostPort": 53})).conflicts_with(&with(port))), [true, false, false]);
    }

    #[test]
    fn anti_affinity_covers_the_pods_own_namespace_unless_it_names_others() {
        let repelled = |mut term: Value| {
            term["topologyKey"] = json!("kubernetes.io/hostname");
            term["labelSelector"] = json!({"matchLabels": {"app": "db"}});
            let rules = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
            let pod = pod_in("a", json!({"affinity": rules}));
            ["a", "b"].map(|namespace| pod_in(namespace, json!({})).conflicts_with(&pod))
        };
        let terms = [json!({}), json!({"namespaces": ["b"]}), json!({"namespaceSelector": {}})];
        assert_eq!(terms.map(repelled), [[true, false], [false, true], [true, true]]);
    }

    #[test]
    fn a_negative_priority_yields() {
        let specs = [json!({"priority": -1}), json!({"preemptionPolicy": "Never"}), json!({"priority": 0})];
        let expected = [Preemption::Yields, Preemption::Never, Preemption::Preempts];
        assert_eq!(specs.map(|spec| pod_in("a", spec).preemption), expected);
    }
}
