//! The requests that change a cluster.

use http::{Method, Request, header};
use http_body_util::BodyExt;
use serde_json::{Value, json};

use super::{
    call_result,
    connection::Kubernetes,
    convert::{self, PodResource, effect_name},
};
use crate::domain::{
    call::{CALL_TIMEOUT, CallResult, Operation},
    kube_event::KubeEvent,
    marks::{BALANCER_LABEL, DETACHED_KEY, DRAIN_KEY, HASH_LABEL, Marks, QUEUED_TAINT},
    names::PodRef,
    snapshot::{Node, Taint, Version},
};

const JSON: &str = "application/json";
const MERGE: &str = "application/merge-patch+json";
const STRATEGIC: &str = "application/strategic-merge-patch+json";

pub async fn perform(cluster: &Kubernetes, operation: &Operation) -> CallResult {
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
        Operation::Delete { pod, grace_seconds } => {
            send(cluster, Method::DELETE, pod_path(pod), JSON, delete_options(pod, Some(*grace_seconds)), "pods").await
        }
        Operation::Detach { pod, version, replica_set, deployment, annotation } => {
            // The Deployment must be the pod's controller. Otherwise the pod's PDB would stop counting the pod.
            let new_owner = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": deployment.name, "uid": deployment.uid, "controller": true});
            let change = json!({
                "labels": {HASH_LABEL: null},
                "annotations": {DETACHED_KEY: json!(annotation).to_string()},
                "ownerReferences": [{"uid": replica_set, "$patch": "delete"}, new_owner],
            });
            patch_pod(cluster, pod, version, change).await
        }
        Operation::Offer { pod, version, hash, deployment } => {
            let owners: Value = deployment.iter().map(|uid| json!({"uid": uid, "controller": false})).collect();
            patch_pod(cluster, pod, version, json!({"labels": {HASH_LABEL: hash}, "ownerReferences": owners})).await
        }
        Operation::Forget { pod, version, deployment } => {
            let owners: Value = deployment.iter().map(|uid| json!({"uid": uid, "$patch": "delete"})).collect();
            patch_pod(cluster, pod, version, json!({"annotations": {DETACHED_KEY: null}, "ownerReferences": owners}))
                .await
        }
        Operation::Reserve { pod, drain, installation, affinities } => {
            // The watches keep too little of a pod to copy its requests and constraints.
            match cluster.get::<PodResource>(&pod_path(pod)).await {
                Ok(Some(found)) if found.metadata.uid == pod.uid => {
                    let path = format!("/api/v1/namespaces/{}/pods", cluster.placeholders.namespace);
                    let manifest = cluster.placeholders.manifest(found, *drain, *installation, affinities);
                    send(cluster, Method::POST, path, JSON, manifest, "pods").await
                }
                Ok(_) => CallResult::Gone,
                Err(error) => CallResult::Unknown(error.0),
            }
        }
        Operation::Discard { placeholder } => {
            send(cluster, Method::DELETE, pod_path(placeholder), JSON, delete_options(placeholder, Some(0)), "pods")
                .await
        }
    }
}

pub async fn publish_event(cluster: &Kubernetes, kube_event: &KubeEvent) -> CallResult {
    let KubeEvent { node, id, time, is_warning, reason, message } = kube_event;
    let time = format!("{time:.0}");
    let event = json!({
        "metadata": {"name": format!("ebbtide-{id}")},
        "involvedObject": {"apiVersion": "v1", "kind": "Node", "name": node.name, "uid": node.uid},
        "type": if *is_warning { "Warning" } else { "Normal" },
        "reason": reason,
        "message": convert::message(message),
        "source": {"component": "ebbtide"},
        "firstTimestamp": time,
        "lastTimestamp": time,
        "count": 1,
    });
    // Events about cluster-scoped objects, such as nodes, belong in the namespace `default`.
    send(cluster, Method::POST, "/api/v1/namespaces/default/events".into(), JSON, event, "events").await
}

/// Sends a strategic patch, which merges owner references by UID and so keeps those of other owners.
async fn patch_pod(cluster: &Kubernetes, pod: &PodRef, version: &Version, mut metadata: Value) -> CallResult {
    metadata["resourceVersion"] = json!(version);
    let path = format!("{}?fieldManager=ebbtide", pod_path(pod));
    send(cluster, Method::PATCH, path, STRATEGIC, json!({"metadata": metadata}), "pods").await
}

fn pod_path(pod: &PodRef) -> String {
    format!("/api/v1/namespaces/{}/pods/{}", pod.namespace, pod.name)
}

fn delete_options(pod: &PodRef, grace_seconds: Option<i64>) -> Value {
    json!({"preconditions": {"uid": pod.uid}, "gracePeriodSeconds": grace_seconds})
}

/// The version makes the patch fail if the node has changed, or was created again, since it was seen.
fn node_patch(node: &Node, marks: &Marks) -> Value {
    let mut patch = json!({
        "metadata": {
            "resourceVersion": node.version,
            "annotations": {DRAIN_KEY: marks.annotation.map(|annotation| json!(annotation).to_string())},
            "labels": {BALANCER_LABEL: marks.balancer_label},
        },
        "spec": {"unschedulable": marks.cordoned.then_some(true)},
    });
    if marks.queued != node.marks.queued {
        // A patch replaces the whole list of taints, so it must repeat the taints of others.
        let own = marks
            .queued
            .map(|effect| Taint { key: QUEUED_TAINT.into(), value: None, effect, added: None });
        let taints = node.taints.iter().chain(&own).map(|Taint { key, value, effect, added }| {
            json!({"key": key, "value": value, "effect": effect_name(*effect), "timeAdded": added})
        });
        patch["spec"]["taints"] = taints.collect();
    }
    patch
}

/// Avoids kube's typed calls, whose errors drop the `Retry-After` header.
async fn send(
    cluster: &Kubernetes,
    method: Method,
    path: String,
    content_type: &str,
    body: Value,
    resource: &str,
) -> CallResult {
    let exchange = async {
        let request = Request::builder().method(method).uri(path).header(header::CONTENT_TYPE, content_type);
        let request = request.body(body.to_string().into_bytes().into()).map_err(kube::Error::HttpError)?;
        let (head, body) = cluster.client.send(request).await?.into_parts();
        let retry_after = head.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        Ok(call_result::classify(head.status.as_u16(), retry_after, &body.collect().await?.to_bytes(), resource))
    };
    call_result::with_timeout(CALL_TIMEOUT.as_std(), exchange)
        .await
        .unwrap_or_else(|error| CallResult::Unknown(error.0))
}
