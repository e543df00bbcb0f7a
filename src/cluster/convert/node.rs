use k8s_openapi::api::core::v1 as core;

use super::{Trim, annotation, effect, labels, name, quantity, uid, version};
use crate::domain::{
    cluster::{Node, Object, Taint},
    marks::{BALANCER_LABEL, DRAIN_KEY, Marks, QUEUED_TAINT},
};

const DELAY_PREFIX: &str = "delay-deletion.cluster-autoscaler.kubernetes.io/";

impl Trim for core::Node {
    fn trim(self) -> Object {
        let (meta, spec, status) = (&self.metadata, self.spec.unwrap_or_default(), self.status.unwrap_or_default());
        let taints = spec.taints.into_iter().flatten().filter_map(|taint| {
            let added = taint.time_added.map(|time| time.0);
            Some(Taint {
                effect: effect(&taint.effect)?,
                key: taint.key.into(),
                value: taint.value.map(Into::into),
                added,
            })
        });
        let (own, taints): (Vec<Taint>, Vec<Taint>) = taints.partition(|taint| &*taint.key == QUEUED_TAINT);
        let labels = labels(&meta.labels);
        let marks = Marks {
            claim: annotation(meta, DRAIN_KEY).and_then(|text| serde_json::from_str(text).ok()),
            cordoned: spec.unschedulable.unwrap_or_default(),
            balancer_label: labels.get(BALANCER_LABEL).cloned(),
            queued: own.first().map(|taint| taint.effect),
        };
        let keys = meta.annotations.iter().flatten().map(|(key, _)| key.as_str());
        Object::Node(Box::new(Node {
            name: (*name(meta)).into(),
            uid: uid(meta),
            version: version(meta),
            labels,
            marks,
            taints,
            delays: keys.filter(|key| key.starts_with(DELAY_PREFIX)).map(Into::into).collect(),
            allocatable: quantity::resources(&quantity::amounts(status.allocatable.as_ref())),
            ready: status.conditions.iter().flatten().any(|it| it.type_ == "Ready" && it.status == "True"),
        }))
    }
}
