//! Workloads that many tests run.

use ebbtide_sandbox::{App, Drain, Hold, PodRecord, wait};
use serde_json::{Value, json};

use super::Stage;

pub const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
pub const DETACHED: &str = "ebbtide/detached";
pub const HASH: &str = "pod-template-hash";

/// The StatefulSet `db`. Its pods have known names, and are never replaced before they are evicted.
pub fn db(replicas: usize) -> App {
    App::stateful_set("db", replicas)
}

/// A pod that may be evicted, and that nothing recreates.
pub fn movable(name: &str) -> App {
    App::pod(name).annotation(SAFE_TO_EVICT, "true")
}

pub fn web(replicas: usize) -> App {
    App::deployment("web", replicas)
}

/// Keeps the app's pods evenly over the nodes that are open.
pub fn spread(app: App, name: &str) -> App {
    app.pod_spec(json!({"topologySpreadConstraints": [{
        "maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "DoNotSchedule",
        "nodeTaintsPolicy": "Honor", "labelSelector": {"matchLabels": {"app": name}},
    }]}))
}

/// One pod, under the budget `frozen`, which never lets the pod go.
pub fn frozen_db() -> Stage {
    let stage = Stage::with([db(1)]);
    stage.add_budget("frozen", "db", json!({"maxUnavailable": 0}));
    stage
}

/// The live pods that have Ebbtide's annotation.
pub fn detached(stage: &Stage) -> Vec<PodRecord> {
    stage.catch_up();
    let is_detached =
        |pod: &PodRecord| pod.stopping.is_none() && pod.object["metadata"]["annotations"][DETACHED].is_string();
    stage.all_pods().into_iter().filter(is_detached).collect()
}

/// A drain that has detached a pod of `web`, whose replacement exists and is held back.
#[track_caller]
pub fn surging_drain(stage: &Stage, options: Value) -> (Drain, PodRecord) {
    stage.hold(Hold::Start, "web");
    let replicas = stage.serving("web");
    let drain = stage.drain_with(options);
    let pod = wait::until_some("a pod is detached", || detached(stage).pop());
    wait::until("its replacement exists", || stage.pods("web").len() > replicas);
    (drain, pod)
}

pub fn change_template(stage: &Stage) {
    stage.edit_deployment("web", json!({"template": {"metadata": {"annotations": {"version": "2"}}}}));
}
