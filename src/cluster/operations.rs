//! The requests that change a cluster.

use std::time::Duration;

use http::{Method, Request, header};
use http_body_util::BodyExt;
use serde_json::{Value, json};

use super::{Kubernetes, answer, convert::effect_name};
use crate::domain::{
    call::{Answer, Operation},
    cluster::{Node, Taint},
    marks::{BALANCER_LABEL, DRAIN_KEY, Marks, QUEUED_TAINT},
    names::PodRef,
};

/// Longer than an admission webhook's default timeout, so that its failure is heard.
const CALL_TIMEOUT: Duration = Duration::from_secs(12);
const JSON: &str = "application/json";
const MERGE: &str = "application/merge-patch+json";

pub async fn perform(cluster: &Kubernetes, operation: &Operation) -> Answer {
    match operation {
        Operation::Mark { node, marks } => {
            let path = format!("/api/v1/nodes/{}?fieldManager=ebbtide", node.name);
            send(cluster, Method::PATCH, path, MERGE, node_patch(node, marks), "nodes").await
        }
        Operation::Evict { pod, grace_seconds } => {
            let body = json!({
                "apiVersion": "policy/v1",
                "kind": "Eviction",
                "metadata": {"namespace": pod.namespace, "name": pod.name},
                "deleteOptions": delete_options(pod, *grace_seconds),
            });
            send(cluster, Method::POST, format!("{}/eviction", pod_path(pod)), JSON, body, "pods").await
        }
    }
}

fn pod_path(pod: &PodRef) -> String {
    format!("/api/v1/namespaces/{}/pods/{}", pod.namespace, pod.name)
}

fn delete_options(pod: &PodRef, grace_seconds: Option<i64>) -> Value {
    json!({"preconditions": {"uid": pod.uid}, "gracePeriodSeconds": grace_seconds})
}

/// The version makes the patch fail if the node has changed since it was seen, or is another one by now.
fn node_patch(node: &Node, marks: &Marks) -> Value {
    let mut patch = json!({
        "metadata": {
            "resourceVersion": node.version,
            "annotations": {DRAIN_KEY: marks.claim.map(|claim| json!(claim).to_string())},
            "labels": {BALANCER_LABEL: marks.balancer_label},
        },
        "spec": {"unschedulable": marks.cordoned.then_some(true)},
    });
    if marks.queued != node.marks.queued {
        // A patch replaces the taints whole, so it has to repeat everybody else's.
        let own = marks.queued.map(|effect| Taint { key: QUEUED_TAINT.into(), value: None, effect, added: None });
        let taints = node.taints.iter().chain(&own).map(|Taint { key, value, effect, added }| {
            json!({"key": key, "value": value, "effect": effect_name(*effect), "timeAdded": added})
        });
        patch["spec"]["taints"] = taints.collect();
    }
    patch
}

/// Goes below kube's typed calls, whose errors drop the `Retry-After` header.
async fn send(cluster: &Kubernetes, method: Method, path: String, kind: &str, body: Value, resource: &str) -> Answer {
    let exchange = async {
        let request = Request::builder().method(method).uri(path).header(header::CONTENT_TYPE, kind);
        let request = request.body(body.to_string().into_bytes().into()).map_err(kube::Error::HttpError)?;
        let (head, body) = cluster.client.send(request).await?.into_parts();
        let retry_after = head.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        Ok(answer::classify(head.status.as_u16(), retry_after, &body.collect().await?.to_bytes(), resource))
    };
    answer::within(CALL_TIMEOUT, exchange).await.unwrap_or_else(|error| Answer::Unknown(error.0))
}
