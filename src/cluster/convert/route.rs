//! Services and NetworkPolicies, as far as a drain can upset them.

use k8s_openapi::api::{core::v1 as core, networking::v1 as networking};

use super::{Trim, labels, namespace, selector, uid};
use crate::domain::{
    cluster::{Object, Route},
    detachment::HASH_LABEL,
    selector::Selector,
};

impl Trim for core::Service {
    fn trim(self) -> Object {
        let spec = self.spec.unwrap_or_default();
        // Unlike elsewhere, a Service's empty selector selects no pod.
        let backends = Some(Selector::equal_to(&labels(&spec.selector))).filter(|selector| !selector.0.is_empty());
        Object::Route(Box::new(Route {
            namespace: namespace(&self.metadata),
            uid: uid(&self.metadata),
            local_backends: backends.clone().filter(|_| spec.external_traffic_policy.as_deref() == Some("Local")),
            by_hash: backends.into_iter().filter(|selector| selector.mentions(HASH_LABEL)).collect(),
        }))
    }
}

impl Trim for networking::NetworkPolicy {
    fn trim(self) -> Object {
        let spec = self.spec.unwrap_or_default();
        let sources = spec.ingress.into_iter().flatten().filter_map(|rule| rule.from);
        let peers = sources.chain(spec.egress.into_iter().flatten().filter_map(|rule| rule.to)).flatten();
        let selectors = peers.filter_map(|peer| peer.pod_selector).chain(spec.pod_selector);
        Object::Route(Box::new(Route {
            namespace: namespace(&self.metadata),
            uid: uid(&self.metadata),
            local_backends: None,
            by_hash: selectors.map(|it| selector(&it)).filter(|selector| selector.mentions(HASH_LABEL)).collect(),
        }))
    }
}
