//! Exit code 0 rests on a fresh check of the nodes, and not on the drain's history.

use std::process::Command;

use ebbtide_sandbox::{App, Node, wait};
use serde_json::json;

use crate::support::{DELAY, Stage, assert_exits, db, ebbtide, finish, link_to_cluster, movable, newest_drain, parsed};

fn keyed(stage: &Stage, key: &str) -> String {
    format!("drain {} --idempotency-key={key}", stage.node.name())
}

#[test]
fn a_repeated_key_fails_once_a_pod_has_arrived_and_a_new_key_drains_the_node_again() {
    let stage = Stage::with([]);
    ebbtide(&stage, &keyed(&stage, "first"), 0, &[]);
    stage.run([movable("late").on(&stage.node)]);
    let line = format!("{} -o json", keyed(&stage, "first"));
    let result = parsed(&ebbtide(&stage, &line, 1, &["cannot be switched off", "/late", "use a new key"]));
    let failure = &result["check"]["failures"][0];
    assert_eq!([&result["state"], &failure["code"], &failure["pods"][0]["name"]], ["done", "pods_on_node", "late"]);

    ebbtide(&stage, &keyed(&stage, "second"), 0, &["1 pod gone"]);
}

#[test]
fn a_repeated_key_fails_once_the_node_is_uncordoned_and_succeeds_once_it_is_deleted() {
    let stage = Stage::with([]);
    ebbtide(&stage, &keyed(&stage, "job"), 0, &[]);
    stage.node.uncordon();
    ebbtide(&stage, &keyed(&stage, "job"), 1, &["cannot be switched off", "use a new key"]);
    ebbtide(&stage, "watch", 1, &["cannot be switched off"]);
    stage.node.delete();
    ebbtide(&stage, &keyed(&stage, "job"), 0, &[]);
}

#[test]
fn a_retired_pool_fails_the_check_once_a_node_that_joined_it_has_a_pod_to_move() {
    let stage = Stage::with([]);
    stage.node.set_label("pool", stage.name());
    let line = format!("drain --selector=pool={} --idempotency-key=job", stage.name());
    ebbtide(&stage, &line, 0, &[]);
    let late = stage.add_node("late");
    late.set_label("pool", stage.name());
    ebbtide(&stage, &line, 0, &[]);
    stage.run([movable("arrival").on(&late)]);
    ebbtide(&stage, &line, 1, &[late.name(), "joined the pool", "/arrival", "Cap the pool"]);
}

#[test]
fn a_release_counts_before_the_worker_has_carried_it_out() {
    let stage = Stage::with([]);
    let drain = stage.drain();
    drain.ends("done");
    stage.account.allow_writes_to(&["pods/eviction"]);
    drain.command("release", &json!({})).ok();
    assert_eq!(drain.get("/check").ok()["failures"][0]["code"], "released");
    assert!(stage.node.is_cordoned());
}

#[test]
fn a_pod_that_was_skipped_passes() {
    let stage = Stage::with([db(1)]);
    stage.add_budget("frozen", "db", json!({"maxUnavailable": 0}));
    let drain = stage.drain();
    drain.is_blocked_by("budget_never_allows", &[]);
    assert_eq!(drain.get("/check").ok()["failures"][0]["code"], "not_drained");
    assert_eq!(drain.get("/check?node=misspelt").send().status, 404);
    ebbtide(&stage, &format!("skip {} db-0", drain.id()), 0, &[]);
    ebbtide(&stage, "watch", 0, &["1 pod left in place"]);
}

#[test]
fn a_pod_that_its_controller_puts_on_the_node_passes_as_in_a_drain() {
    let stage = Stage::with([]);
    stage.drain().ends("done");
    stage.run([App::deployment("pinned", 1).on(&stage.node)]);
    ebbtide(&stage, "watch", 0, &[]);
}

#[test]
fn in_a_large_pool_only_the_node_with_a_pod_fails() {
    let stage = Stage::with([]);
    let pool: Vec<Node> = (0..33).map(|number| stage.add_node(&format!("old-{number}"))).collect();
    let names: Vec<_> = pool.iter().map(Node::name).collect();
    let drain = stage.drain_with(json!({"nodes": names, "max_parallel": "100%"}));
    drain.ends("done");
    stage.run([movable("late").on(&pool[7])]);
    pool[9].delete();
    let check = drain.get("/check").ok();
    let failed: Vec<_> = check["failures"].as_array().unwrap().iter().map(|failure| &failure["node"]).collect();
    assert_eq!(failed, [pool[7].name()]);
}

#[test]
fn a_cluster_that_cannot_be_read_is_no_pass() {
    let mut stage = Stage::unstarted([]);
    let link = link_to_cluster(&mut stage);
    stage.start();
    stage.drain().ends("done");
    link.cut();
    ebbtide(&stage, "watch --reconnect-timeout=1s", 5, &["cannot check"]);
}

#[test]
fn the_github_action_fails_if_the_check_does() {
    let stage = Stage::with([]);
    let action = || {
        let cli = stage.server.cli(&[]);
        let mut action = Command::new("bash");
        action
            .args([concat!(env!("CARGO_MANIFEST_DIR"), "/.github/action/drain.sh"), "drain"])
            .envs(cli.get_envs().filter_map(|(name, value)| Some((name, value?))))
            .envs([("GITHUB_OUTPUT", "/dev/null"), ("no_proxy", "127.0.0.1"), ("NODES", stage.node.name())]);
        action
    };
    finish(action(), 0, &["1 done"]);

    // The action attaches to a drain whose first node is done, and has a pod again.
    let slow = stage.add_node("slow");
    slow.annotate(DELAY, "");
    let nodes = [stage.node.name(), slow.name()];
    stage.drain_with(json!({"nodes": nodes})).reaches(&stage.node, "done");
    stage.run([movable("late").on(&stage.node)]);
    let mut second = action();
    second.env("NODES", nodes.join(","));
    let second = stage.server.run(second).unwrap();
    wait::until("the action follows the drain", || second.log().contains(newest_drain(&stage).id()));
    slow.remove_annotation(DELAY);
    assert_exits(second, 1, &["/late", "cannot be switched off"]);
}
