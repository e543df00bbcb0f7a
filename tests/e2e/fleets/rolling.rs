//! Patching in place: a node keeps its slot until it has been released and is Ready.

use ebbtide_sandbox::{Drain, Node};
use serde_json::json;

use crate::support::{OWNER, Stage, ZONE, db, fleet, let_go, names, problem, queued_effect, wait_until_unmarked};

/// A rolling drain of two nodes, whose first waits to be released.
#[track_caller]
fn first_is_done(stage: &Stage) -> (Drain, [Node; 2]) {
    let pool = fleet(stage, ["a"; 2]);
    let_go(stage, &pool);
    let drain = stage.drain_with(json!({"nodes": names(&pool), "mode": "rolling"}));
    drain.is_blocked_by("awaiting_release", &[pool[0].name()]);
    (drain, pool)
}

#[track_caller]
fn release(drain: &Drain, node: &Node) {
    drain.command(&format!("nodes/{}/release", node.name()), &json!({})).ok();
    drain.reaches(node, "released");
}

fn report_ready(stage: &Stage, node: &Node, status: &str) {
    let ready = json!({"type": "Ready", "status": status, "lastHeartbeatTime": jiff::Timestamp::now()});
    stage
        .api()
        .patch(&format!("/api/v1/nodes/{}/status", node.name()), &json!({"status": {"conditions": [ready]}}))
        .ok();
}

#[test]
fn the_next_node_starts_at_the_release_and_the_drain_is_done_at_the_last() {
    let stage = Stage::with([]);
    let (drain, [first, second]) = first_is_done(&stage);
    assert_eq!((drain.phase(&second), queued_effect(&second)), ("queued".into(), Some("PreferNoSchedule".into())));

    release(&drain, &first);
    drain.is_blocked_by("awaiting_release", &[second.name()]);
    release(&drain, &second);
    drain.ends("done");
    [first, second].iter().for_each(wait_until_unmarked);
}

#[test]
fn a_released_node_keeps_its_slot_until_it_is_ready() {
    let stage = Stage::with([]);
    let (drain, [first, second]) = first_is_done(&stage);
    report_ready(&stage, &first, "False");
    release(&drain, &first);
    drain.is_blocked_by("node_not_ready", &[first.name()]);
    assert_eq!(drain.phase(&second), "queued");

    report_ready(&stage, &first, "True");
    drain.reaches(&second, "done");
}

#[test]
fn deleting_a_node_frees_its_slot_before_or_after_its_release() {
    let stage = Stage::with([]);
    let pool = fleet(&stage, ["a"; 3]);
    let_go(&stage, &pool);
    let drain = stage.drain_with(json!({"nodes": names(&pool), "mode": "rolling"}));
    drain.reaches(&pool[0], "done");
    report_ready(&stage, &pool[0], "False");
    release(&drain, &pool[0]);
    drain.is_blocked_by("node_not_ready", &[]);
    pool[0].delete();
    for node in &pool[1..] {
        drain.reaches(node, "done");
        node.delete();
    }
    assert_eq!(drain.ends("done")["progress"]["nodes"]["gone"], 2);
}

#[test]
fn removing_the_annotation_releases_a_node_that_is_done() {
    let stage = Stage::with([]);
    let (drain, [first, second]) = first_is_done(&stage);
    first.remove_annotation(OWNER);
    drain.reaches(&second, "done");
    assert_eq!(drain.phase(&first), "released");
    wait_until_unmarked(&first);
}

#[test]
fn a_cancel_frees_the_queue_and_leaves_the_node_under_repair_cordoned() {
    let stage = Stage::with([]);
    let (drain, [first, second]) = first_is_done(&stage);
    drain.cancel();
    drain.ends("cancelled");
    wait_until_unmarked(&second);
    assert!(first.is_cordoned());
    release(&drain, &first);
    wait_until_unmarked(&first);
}

#[test]
fn the_next_zone_waits_until_the_last_node_of_this_one_is_back() {
    let stage = Stage::with([]);
    let pool = fleet(&stage, ["a", "a", "b"]);
    let_go(&stage, &pool);
    let drain = stage
        .drain_with(json!({"nodes": names(&pool), "mode": "rolling", "max_parallel": 3, "one_at_a_time_by": ZONE}));
    pool[..2].iter().for_each(|node| drain.reaches(node, "done"));
    release(&drain, &pool[0]);
    drain.records("node_returned");
    assert_eq!(drain.phase(&pool[2]), "queued");
    release(&drain, &pool[1]);
    drain.reaches(&pool[2], "done");
}

#[test]
fn a_job_that_is_run_again_attaches_though_some_nodes_are_back() {
    let stage = Stage::with([]);
    let (drain, pool) = first_is_done(&stage);
    release(&drain, &pool[0]);
    let again = stage.drain_with(json!({"nodes": names(&pool), "mode": "rolling", "on_conflict": "attach"}));
    assert_eq!(again.id(), drain.id());
}

#[test]
fn a_whole_cluster_can_be_rolled_as_its_plan_says() {
    let stage = Stage::on_own_cluster([db(2)]);
    let pool = [stage.node.clone(), stage.spare.clone()];
    problem(
        stage.ask(json!({"nodes": names(&pool), "mode": "rolling", "max_parallel": 2})),
        422,
        "would_empty_cluster",
    );
    let request = json!({"nodes": names(&pool), "mode": "rolling"});
    let plan = stage.server.api().post("/v1/plans", &request).ok();
    assert_eq!([&plan["can_finish"], &plan["capacity"]["fits"]], [true, true], "{plan}");
    assert_eq!((&plan["nodes"], &plan["downtime"]), (&request["nodes"], &json!([])));

    let drain = stage.drain_with(request);
    for node in &pool {
        drain.reaches(node, "done");
        assert!(node.pods().is_empty());
        release(&drain, node);
    }
    drain.ends("done");
    stage.wait_until_all_serving();
    assert_eq!(stage.fewest_serving("db"), 1);
}

#[test]
fn a_failed_node_keeps_its_slot_while_it_is_cordoned() {
    let stage = Stage::with([db(1)]);
    stage.add_budget("frozen", "db", json!({"maxUnavailable": 0}));
    let [next] = fleet(&stage, ["a"]);
    let nodes = [stage.node.name(), next.name()];
    let drain = stage.drain_with(json!({"nodes": nodes, "mode": "rolling", "max_failures": 1, "timeout": "2s"}));
    drain.is_blocked_by("failed_node_out", &[stage.node.name()]);
    assert_eq!(drain.phase(&next), "queued");

    release(&drain, &stage.node);
    drain.ends("failed");
    assert_ne!(drain.phase(&next), "queued");
}
