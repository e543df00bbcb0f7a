//! Waits that kubectl would not sit out, or that cannot end.

use ebbtide_sandbox::{App, Hold, wait};
use jiff::Timestamp;
use serde_json::json;

use crate::support::{SAFE_TO_EVICT, Stage, db, web};

fn running_grace(stage: &Stage) -> u64 {
    stage.api().get(&stage.path("pods/db-0")).ok()["metadata"]["deletionGracePeriodSeconds"]
        .as_u64()
        .unwrap_or_default()
}

fn slow_db() -> Stage {
    let stage = Stage::with([db(1).pod_spec(json!({"terminationGracePeriodSeconds": 6000}))]);
    stage.hold(Hold::Stop, "db");
    stage
}

#[test]
fn grace_period_shortens_a_running_grace_period_with_no_right_to_delete_and_past_a_spent_budget() {
    let stage = slow_db();
    stage.add_budget("frozen", "db", json!({"maxUnavailable": 0}));
    stage.account.allow_writes_to(&["nodes", "pods/eviction"]);
    stage.api().delete(&stage.path("pods/db-0")).ok();
    let _drain = stage.drain_with(json!({"grace_period": "10m"}));
    wait::until("the grace period is shorter", || running_grace(&stage) == 600);
}

#[test]
fn forcing_a_terminating_pod_ends_its_grace_period() {
    let stage = slow_db();
    let drain = stage.drain();
    let uid = drain.records("eviction_accepted")["pod"]["uid"].take();
    drain.command(&format!("pods/{}/force", uid.as_str().unwrap()), &json!({})).ok();
    wait::until("the grace period is over", || running_grace(&stage) == 1);
}

#[test]
fn a_node_that_is_not_ready_is_named_and_its_pods_grace_is_not_sat_out() {
    let stage = slow_db();
    let condition = json!({"type": "Ready", "status": "Unknown", "lastTransitionTime": Timestamp::now()});
    stage
        .api()
        .patch(&format!("/api/v1/nodes/{}/status", stage.node.name()), &json!({"status": {"conditions": [condition]}}))
        .ok();
    assert_eq!(stage.plan(json!({}))["blockers"][0]["code"], "node_down");
    let drain = stage.drain_with(json!({"stuck_timeout": "1s"}));
    assert_eq!(drain.ends("done")["progress"]["pods"]["unconfirmed"], 1);
}

#[test]
fn a_pod_that_its_template_protects_is_hopeless() {
    for app in [web(1).annotation(SAFE_TO_EVICT, "false"), db(1).label("cluster.x-k8s.io/drain", "wait-completed")] {
        let plan = Stage::with([app]).plan(json!({}));
        assert_eq!((&plan["can_finish"], &plan["blockers"][0]["code"]), (&json!(false), &json!("pod_never_finishes")));
    }
}

#[test]
fn a_leader_is_evicted_although_its_successor_is_not_ready() {
    let stage = Stage::with([App::deployment("plugin", 1).never_ready()]);
    let leader = stage.pods("plugin").remove(0);
    stage.make_ready(&leader);
    let lease = json!({"metadata": {"name": "plugin"}, "spec": {"holderIdentity": format!("{}_1f0e", leader.name)}});
    stage
        .api()
        .post(&format!("/apis/coordination.k8s.io/v1/namespaces/{}/leases", stage.name()), &lease)
        .ok();
    assert_eq!(stage.plan(json!({}))["warnings"][0]["code"], "lease_holder");
    let drain = stage.drain();
    drain.ends("done");
    assert_eq!(drain.events_of("detach_requested").len(), 1);
}
