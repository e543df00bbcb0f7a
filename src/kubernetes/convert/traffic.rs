//! Services and NetworkPolicies, as far as a drain affects them.

use std::collections::BTreeMap;

use k8s_openapi::api::networking::v1::NetworkPolicySpec;
use serde::Deserialize;

use super::{
    resource::{Resource, labels},
    scheduling::selector,
};
use crate::domain::{marks::HASH_LABEL, selector::Selector, snapshot::TrafficSelector};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ServiceSpec {
    selector: Option<BTreeMap<String, String>>,
    external_traffic_policy: Option<String>,
}

pub fn service(Resource { metadata: meta, spec, .. }: Resource<ServiceSpec>) -> TrafficSelector {
    // Unlike elsewhere, a Service's empty selector selects no pod.
    let backends = Some(Selector::equal_to(&labels(&spec.selector))).filter(|selector| !selector.0.is_empty());
    let is_local = spec.external_traffic_policy.as_deref() == Some("Local");
    TrafficSelector {
        namespace: meta.namespace,
        uid: meta.uid,
        local_backends: if is_local { backends.clone() } else { None },
        by_hash: backends.into_iter().filter(|selector| selector.mentions(HASH_LABEL)).collect(),
    }
}

pub fn network_policy(Resource { metadata: meta, spec, .. }: Resource<NetworkPolicySpec>) -> TrafficSelector {
    let sources = spec.ingress.into_iter().flatten().filter_map(|rule| rule.from);
    let peers = sources.chain(spec.egress.into_iter().flatten().filter_map(|rule| rule.to)).flatten();
    let selectors = peers.filter_map(|peer| peer.pod_selector).chain(spec.pod_selector);
    TrafficSelector {
        namespace: meta.namespace,
        uid: meta.uid,
        local_backends: None,
        by_hash: selectors
            .map(|pods| selector(&pods))
            .filter(|selector| selector.mentions(HASH_LABEL))
            .collect(),
    }
}
