//! Patching in place: a node counts against `max_parallel` until it has been released and is Ready.

use ebbtide_sandbox::{Drain, Node};
use serde_json::json;

use crate::support::{Stage, db, fleet, let_go, names, problem, queued_effect, wait_until_unmarked};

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
fn a_released_node_counts_against_max_parallel_until_it_is_ready() {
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
