//! A node is done only after its volumes have detached. It leaves its load balancers only when no pod needs them.

use ebbtide_sandbox::{App, Hold, wait};
use serde_json::json;

use crate::support::{NO_BALANCER, Stage, assert_mentions, db, surging_drain, wait_until_unmarked, web};

const ATTACHMENTS: &str = "/apis/storage.k8s.io/v1/volumeattachments";

/// Runs `app` on the node with an attached volume, and returns the path of the attachment.
fn run_with_volume(stage: &Stage, app: App) -> String {
    let volume = stage.add_claim("data", json!({"nfs": {"server": "nas", "path": "/"}}));
    stage.spare.cordon();
    stage.run([app.pod_spec(json!({"volumes": [volume]}))]);
    stage.spare.uncordon();
    let source = json!({"persistentVolumeName": format!("{}-data", stage.name())});
    let spec = json!({"attacher": "disks.sandbox.test", "nodeName": stage.node.name(), "source": source});
    stage
        .api()
        .post(ATTACHMENTS, &json!({"metadata": {"name": stage.name()}, "spec": spec}))
        .ok();
    format!("{ATTACHMENTS}/{}", stage.name())
}

fn add_balancer(stage: &Stage, app: &str, policy: &str) {
    stage.add_service(app, json!({"type": "LoadBalancer", "externalTrafficPolicy": policy, "selector": {"app": app}}));
    stage.give_the_server_a_turn();
}

#[test]
fn a_node_is_not_done_until_the_volumes_of_its_evicted_pods_have_detached() {
    let stage = Stage::with([]);
    let attachment = run_with_volume(&stage, db(1));
    let drain = stage.drain();
    drain.is_blocked_by("volumes_attached", &["-data"]);
    assert_eq!(drain.phase(&stage.node), "finishing");
    stage.api().delete(&attachment).ok();
    assert_eq!(drain.ends("done")["warnings"], json!([]));
}

#[test]
fn the_node_stays_in_the_load_balancers_while_a_local_backend_serves() {
    let stage = Stage::with([web(1)]);
    add_balancer(&stage, "web", "Local");
    let (drain, _) = surging_drain(&stage, json!({}));
    drain.reaches(&stage.node, "evicting_non_critical");
    assert_eq!(stage.node.label(NO_BALANCER), None);

    stage.remove_hold(Hold::Start, "web");
    assert_eq!(drain.ends("done")["warnings"], json!([]));
    assert!(stage.node.label(NO_BALANCER).is_some());
    drain.release();
    wait_until_unmarked(&stage.node);
}

#[test]
fn a_backend_that_any_node_can_reach_does_not_hold_the_label_back() {
    let stage = Stage::with([web(1)]);
    add_balancer(&stage, "web", "Cluster");
    let _surging = surging_drain(&stage, json!({}));
    wait::until("the node is labelled", || stage.node.label(NO_BALANCER).is_some());
    stage.assert_untouched("web");
}

#[test]
fn the_event_stream_ends_after_a_release_of_a_node_that_a_later_drain_inherited() {
    let stage = Stage::with([db(1)]);
    let first = stage.drain();
    first.ends("done");
    stage.drain().ends("done");
    first.records("node_handed_over");
    first.release();
    let stream = first.get("/events").header("Accept", "text/event-stream").lines();
    let reader = std::thread::spawn(move || stream.collect::<Vec<_>>().join("\n"));
    wait::until("the stream ends", || reader.is_finished());
    assert_mentions(&reader.join().unwrap(), &["done", "node_handed_over"]);
    assert!(first.events_of("release_requested").is_empty());
    assert!(stage.node.is_cordoned());
}
