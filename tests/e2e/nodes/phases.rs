//! A node's way from its cordon to its end.

use std::time::Duration;

use ebbtide_sandbox::{Admission, App, Hold, Webhook, text};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::support::{CORDON, DELAY, NO_BALANCER, OWNER, Stage, assert_mentions, db, movable, time};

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
fn nothing_is_evicted_before_the_node_has_settled() {
    let stage = Stage::with([db(1)]);
    let asked = Timestamp::now();
    stage.drain_with(json!({"settle": "3s"})).ends("done");
    assert!(stage.account.wait_for_evictions(1)[0].received >= asked + SignedDuration::from_secs(3));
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
fn a_forgotten_delay_annotation_is_outwaited_and_named_in_a_warning() {
    let stage = Stage::with([db(1)]);
    stage.node.annotate(DELAY, "");
    let asked = Timestamp::now();
    let drain = stage.drain_with(json!({"delay_timeout": "2s", "settle": "0s"}));

    assert_mentions(&drain.ends("done")["warnings"], &[DELAY]);
    let gave_up = time(&drain.records("delay_timed_out")["time"]);
    assert!(
        asked + SignedDuration::from_secs(2) <= gave_up && gave_up <= stage.account.wait_for_evictions(1)[0].received
    );
}

#[test]
fn a_delay_timeout_of_zero_skips_the_wait() {
    let stage = Stage::with([db(1)]);
    stage.node.annotate(DELAY, "");
    stage.drain_with(json!({"delay_timeout": "0s"})).ends("done");
    stage.assert_empty();
}

#[test]
fn an_empty_node_is_not_done_while_an_agent_holds_its_delay_annotation() {
    let stage = Stage::with([db(1)]);
    stage.hold(Hold::Stop, "db");
    let drain = stage.drain();
    stage.wait_for_stops("db", 1);
    stage.node.annotate(DELAY, "");
    stage.remove_hold(Hold::Stop, "db");

    drain.reaches(&stage.node, "finishing");
    drain.is_blocked_by("delay_annotation", &[DELAY]);
    stage.end_delay();
    assert_eq!(drain.ends("done")["warnings"], json!([]));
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
fn a_latecomer_goes_before_the_critical_pods_that_remain() {
    let stage = Stage::with([dns()]);
    stage.add_budget("dns", "dns", json!({"maxUnavailable": 0}));
    stage.hold(Hold::Stop, "late");
    let drain = stage.drain();
    stage.wait_for_answer("dns", 429);

    stage.place([movable("late")]);
    stage.wait_for_stops("late", 1);
    stage.remove_budget("dns");
    stage.give_the_server_a_turn();
    assert!(stage.stopped("dns").is_empty());

    stage.remove_hold(Hold::Stop, "late");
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
fn a_latecomer_that_the_policy_refuses_fails_the_node() {
    let stage = Stage::with([]);
    let drain = stage.delayed_drain();
    stage.place([App::pod("irreplaceable")]);
    stage.end_delay();

    assert_mentions(&drain.ends("failed")["error"], &["irreplaceable"]);
    assert!(stage.node.is_cordoned());
    stage.assert_untouched("irreplaceable");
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

#[test]
fn a_node_that_runs_out_of_time_fails_and_loses_no_pod_afterwards() {
    let stage = Stage::with([db(1)]);
    stage.add_budget("db", "db", json!({"minAvailable": 1}));
    let drain = stage.drain_with(json!({"timeout": "3s"}));

    assert_mentions(&drain.ends("failed")["error"], &[stage.node.name()]);
    assert_eq!(drain.phase(&stage.node), "failed");
    stage.remove_budget("db");
    stage.give_the_server_a_turn();
    assert!(stage.node.is_cordoned());
    assert!(stage.stopped("db").is_empty());
}

#[test]
fn a_pod_that_is_still_terminating_at_the_timeout_is_no_success() {
    let stage = Stage::with([db(1)]);
    stage.hold(Hold::Stop, "db");
    stage.drain_with(json!({"timeout": "3s", "settle": "0s"})).ends("failed");
    assert_eq!(stage.node.pods(), ["db-0"]);
}
