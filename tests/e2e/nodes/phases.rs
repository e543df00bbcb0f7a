//! A node's phases, from the cordon to `done`.

use std::time::Duration;

use ebbtide_sandbox::{Admission, App, Hold, Webhook, text};
use serde_json::json;

use crate::support::{CORDON, DELAY, NO_BALANCER, OWNER, Stage, assert_mentions, db, movable};

fn dns() -> App {
    App::stateful_set("dns", 1).priority_class("system-cluster-critical")
}

#[test]
fn a_node_passes_through_every_phase_and_ends_empty_and_cordoned() {
    let stage = Stage::with([db(1), dns(), App::deployment("web", 2)]);
    let drain = stage.drain();
    let ended = drain.ends("done");

    stage.assert_empty();
    assert!(stage.node.is_cordoned());
    assert_eq!((&ended["blockers"], &ended["warnings"]), (&json!([]), &json!([])));
    let phases: Vec<_> = drain
        .events_of("node_phase_changed")
        .iter()
        .map(|event| text(&event["data"]["phase"]))
        .collect();
    assert_eq!(phases, ["cordoning", "delay_wait", "evicting_non_critical", "evicting_critical", "finishing", "done"]);
    assert_eq!(drain.pod_states().into_values().collect::<Vec<_>>(), ["gone"; 4]);
    stage.assert_history_is_whole(&drain);
    stage.wait_until_all_serving();
    assert_eq!(stage.spare.pods().len(), 4);
}

#[test]
fn one_patch_cordons_and_marks_the_node_before_the_first_eviction() {
    let stage = Stage::with([db(1)]);
    let webhook = Webhook::install(&stage, Admission::Stall);
    let drain = stage.drain();
    webhook.wait_for_reviews(1);

    assert!(stage.node.is_cordoned() && stage.node.label(NO_BALANCER).is_some());
    assert_mentions(&stage.node.annotation(OWNER).unwrap(), &[drain.id()]);
    let cordon = stage
        .writes_with_patch(CORDON)
        .into_iter()
        .find(|write| write.body.to_string().contains("unschedulable"));
    assert_mentions(&cordon.unwrap().body, &["exclude-from-external-load-balancers", drain.id()]);
}

#[test]
fn evictions_wait_until_the_last_delay_annotation_is_removed() {
    let stage = Stage::with([db(1)]);
    let other = "delay-deletion.cluster-autoscaler.kubernetes.io/snapshot";
    stage.node.annotate(other, "in progress");
    let drain = stage.delayed_drain();
    drain.is_blocked_by("delay_annotation", &[DELAY]);
    drain.is_blocked_by("delay_annotation", &[other]);

    stage.end_delay();
    stage.give_the_server_a_turn();
    assert_eq!(drain.phase(&stage.node), "delay_wait");
    stage.assert_untouched("db");

    stage.node.remove_annotation(other);
    drain.ends("done");
    assert!(drain.events_of("delay_timed_out").is_empty());
}

#[test]
fn critical_pods_wait_until_the_others_are_gone() {
    let proxy = App::stateful_set("proxy", 1).priority_class("system-node-critical");
    let stage = Stage::with([db(1), dns(), proxy]);
    stage.hold(Hold::Stop, "db");
    let drain = stage.drain();

    drain.is_blocked_by("terminating", &["db-0"]);
    stage.give_the_server_a_turn();
    assert_eq!(drain.phase(&stage.node), "evicting_non_critical");
    stage.assert_untouched("dns");
    stage.assert_untouched("proxy");

    stage.remove_hold(Hold::Stop, "db");
    drain.ends("done");
    stage.assert_empty();
}

#[test]
fn a_pod_that_is_bound_after_the_cordon_goes_too() {
    let stage = Stage::with([db(1)]);
    stage.hold(Hold::Stop, "db");
    let drain = stage.drain();
    stage.wait_for_stops("db", 1);
    stage.place([movable("late")]);
    stage.remove_hold(Hold::Stop, "db");

    drain.ends("done");
    stage.assert_empty();
    assert_eq!(drain.pod_states()["late"], "gone");
}

#[test]
fn a_pod_keeps_its_own_grace_period_unless_the_request_sets_one() {
    let patient = |name| movable(name).pod_spec(json!({"terminationGracePeriodSeconds": 300}));
    let stage = Stage::with([patient("own")]);
    stage.run([patient("hurried").on(&stage.spare)]);
    stage.add_node("c");

    stage.drain().ends("done");
    stage
        .drain_with(json!({"nodes": [stage.spare.name()], "grace_period": "7s"}))
        .ends("done");

    stage.catch_up();
    let grace = ["own", "hurried"].map(|app| stage.stopped(app)[0].grace);
    assert_eq!(grace, [300, 7].map(|seconds| Some(Duration::from_secs(seconds))));
}
