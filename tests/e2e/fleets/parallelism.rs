//! Which nodes of a fleet are out, and when.

use ebbtide_sandbox::{App, Drain, Hold, wait};
use serde_json::json;

use crate::support::{
    Stage, ZONE, amend, assert_mentions, column, db, fleet, let_go, movable, names, problem, queued_effect, spread,
};

fn old_pool(stage: &Stage) -> String {
    format!("{},pool=old", stage.selector())
}

#[test]
fn retiring_closes_the_queued_nodes_so_that_each_pod_moves_once() {
    let stage = Stage::with([]);
    let old = [stage.node.clone(), stage.spare.clone(), stage.add_node("third")];
    stage.run([spread(db(3), "db")]);
    let fresh = stage.add_node("fresh");
    stage.hold(Hold::Stop, "db");
    let drain = stage.drain_with(json!({"nodes": names(&old), "max_parallel": 1}));
    stage.wait_for_stops("db", 1);
    assert!(old.iter().all(|node| queued_effect(node).is_none() && node.is_cordoned()));
    // A cordon, unlike a taint, lets a DaemonSet's pods onto the nodes that still wait for their turn.
    stage.run([App::daemon_set("agent")]);

    stage.remove_hold(Hold::Stop, "db");
    drain.ends("done");
    stage.wait_until_all_serving();
    assert_eq!((stage.stopped("db").len(), fresh.pods().len()), (3, 4));
}

#[test]
fn a_selector_starts_with_the_slowest_node() {
    let stage = Stage::with([]);
    let pool = fleet(&stage, ["a"; 3]);
    stage.run([movable("one").on(&pool[2]), movable("two").on(&pool[2]), movable("three").on(&pool[1])]);
    let_go(&stage, &pool);
    let drain = stage.drain_with(json!({"selector": old_pool(&stage), "max_parallel": 1, "settle": "0s"}));
    drain.ends("done");
    let changes = drain.events_of("node_phase_changed");
    let started = column(changes.iter().filter(|event| event["data"]["phase"] == "cordoning"), "node");
    assert_eq!(started, [pool[2].name(), pool[1].name(), pool[0].name()]);
}

#[test]
fn only_one_zone_is_out_at_a_time() {
    let stage = Stage::with([]);
    let pool = fleet(&stage, ["a", "b", "a"]);
    let drain = stage.drain_with(json!({"nodes": names(&pool), "one_at_a_time_by": ZONE}));
    stage.wait_for_stops(pool[2].name(), 1);
    let_go(&stage, &pool[..1]);
    drain.reaches(&pool[0], "done");
    assert_eq!(drain.phase(&pool[1]), "queued");
    let_go(&stage, &pool);
    drain.ends("done");
}

#[test]
fn a_request_for_every_schedulable_node_needs_consent_which_also_lifts_keep_serving() {
    let stage = Stage::on_own_cluster([db(2)]);
    stage.spare.cordon();
    assert_mentions(&problem(stage.ask(json!({})), 422, "would_empty_cluster"), &["allow_empty_cluster"]);
    stage.drain_with(json!({"allow_empty_cluster": true})).ends("done");
    stage.assert_empty();
}

#[test]
fn the_command_line_sets_the_fleet_fields_and_tells_of_steering() {
    let stage = Stage::with([]);
    let [node] = fleet(&stage, ["a"]);
    let flags = "--mode rolling --max-failures 2 --on-timeout pause --on-failure uncordon --on-conflict take-over";
    let mut arguments = vec!["drain", node.name(), "--allow-empty-cluster", "--one-at-a-time-by", ZONE];
    arguments.extend(flags.split(' '));
    let mut cli = stage.server.run(stage.server.cli(&arguments)).unwrap();
    stage.wait_for_stops(node.name(), 1);
    let drain = Drain::new(stage.server.api(), &stage.server.api().list("/v1/drains", 1)[0]);
    let expected = json!({"mode": "rolling", "max_failures": 2, "on_timeout": "pause", "on_failure": "uncordon",
        "on_conflict": "take_over", "allow_empty_cluster": true, "one_at_a_time_by": ZONE});
    let request = drain.read()["request"].take();
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&request[field], value);
    }

    amend(&stage, &drain, json!({"pods": {"job": "wait"}, "reason": "batch night"})).ok();
    stage.remove_hold(Hold::Stop, node.name());
    drain.reaches(&node, "done");
    drain.release();
    assert_eq!(cli.wait_for_exit(wait::TIMEOUT).unwrap().code(), Some(0));
    assert_mentions(&cli.log(), &["asked to set pods.job=wait: batch night", "asked to release", "1 node released"]);
}

#[test]
fn a_selector_drains_the_nodes_that_match_and_no_other() {
    let stage = Stage::with([movable("bystander")]);
    let pool = fleet(&stage, ["a"; 3]);
    let drain = stage.drain_with(json!({"selector": format!("{},pool in (old)", stage.selector())}));
    for node in &pool {
        stage.wait_for_stops(node.name(), 1);
    }
    let_go(&stage, &pool);
    drain.ends("done");

    let mut listed = column(&drain.nodes(), "name");
    listed.sort();
    assert_eq!(listed, names(&pool));
    assert!(pool.iter().all(|node| node.is_cordoned() && node.pods().is_empty()));
    assert!(stage.account.writes().iter().all(|write| write.name.contains("-old-")));
}
