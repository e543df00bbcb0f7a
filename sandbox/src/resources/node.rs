//! Registers, reads and edits a Node object.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{json::merge, net::Client, wait};

/// The label that ties a node to one test's namespace.
pub(super) const POOL_LABEL: &str = "sandbox/namespace";

#[derive(Clone)]
pub struct Node {
    api: Client,
    name: String,
}

impl Node {
    /// Registers a Ready node as its kubelet would, and waits until pods can be scheduled on it.
    pub(crate) fn register(api: &Client, namespace: &str, name: String, fields: Value) -> Self {
        let (now, resources) = (Timestamp::now(), json!({"cpu": "32", "memory": "128Gi", "pods": "110"}));
        let ready = json!({"type": "Ready", "status": "True", "lastHeartbeatTime": now, "lastTransitionTime": now});
        let labels = json!({POOL_LABEL: namespace, "kubernetes.io/hostname": name, "kubernetes.io/os": "linux"});
        let mut object = json!({
            "metadata": {"name": name, "labels": labels},
            "status": {"capacity": resources, "allocatable": resources, "conditions": [ready]},
        });
        merge(&mut object, fields);
        api.post("/api/v1/nodes", &object).ok();
        let node = Self { api: api.clone(), name };
        wait::until("the new node has lost its not-ready taint", || {
            !node.taints().contains(&"node.kubernetes.io/not-ready".into())
        });
        node
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    fn path(&self) -> String {
        format!("/api/v1/nodes/{}", self.name)
    }

    #[track_caller]
    pub fn read(&self) -> Value {
        self.api.get(&self.path()).ok()
    }

    #[track_caller]
    pub fn patch(&self, patch: Value) {
        self.api.patch(&self.path(), &patch).ok();
    }

    pub fn delete(&self) {
        self.api.delete(&self.path()).ok();
    }

    pub fn is_cordoned(&self) -> bool {
        self.read()["spec"]["unschedulable"] == true
    }

    pub fn cordon(&self) {
        self.patch(json!({"spec": {"unschedulable": true}}));
    }

    pub fn uncordon(&self) {
        self.patch(json!({"spec": {"unschedulable": null}}));
    }

    pub fn label(&self, key: &str) -> Option<String> {
        self.read()["metadata"]["labels"][key].as_str().map(str::to_owned)
    }

    pub fn set_label(&self, key: &str, value: &str) {
        self.patch(json!({"metadata": {"labels": {key: value}}}));
    }

    pub fn annotation(&self, key: &str) -> Option<String> {
        self.read()["metadata"]["annotations"][key].as_str().map(str::to_owned)
    }

    pub fn annotate(&self, key: &str, value: &str) {
        self.patch(json!({"metadata": {"annotations": {key: value}}}));
    }

    pub fn remove_annotation(&self, key: &str) {
        self.patch(json!({"metadata": {"annotations": {key: null}}}));
    }

    /// The keys of its taints.
    pub fn taints(&self) -> Vec<String> {
        let node = self.read();
        let taints = node["spec"]["taints"].as_array().into_iter().flatten();
        taints.filter_map(|taint| taint["key"].as_str().map(str::to_owned)).collect()
    }

    /// The sorted names of the node's pods, read from the API server.
    pub fn pods(&self) -> Vec<String> {
        let list = self
            .api
            .get("/api/v1/pods")
            .query("fieldSelector", &format!("spec.nodeName={}", self.name))
            .ok();
        let pods = list["items"].as_array().into_iter().flatten();
        let mut names: Vec<_> = pods.filter_map(|pod| pod["metadata"]["name"].as_str().map(str::to_owned)).collect();
        names.sort();
        names
    }
}
