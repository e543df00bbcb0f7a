//! Finding, reading and steering a drain from the command line.

use serde_json::json;

use crate::support::{Stage, db, ebbtide, newest_drain, parsed};

#[test]
fn a_drain_in_the_background_is_listed_steered_watched_and_released_by_its_short_id() {
    let stage = Stage::with([db(2)]);
    stage.add_budget("frozen", "db", json!({"maxUnavailable": 0}));
    let node = stage.node.name();
    let id = ebbtide(&stage, &format!("drain {node} --detach --reason=kernel"), 0, &[]);
    let drain = newest_drain(&stage);
    assert_eq!(id.trim(), drain.id());
    drain.is_blocked_by("budget_never_allows", &[]);

    let list = ebbtide(&stage, &format!("list --node node/{node} --since 1h"), 0, &["running,stuck", "kernel"]);
    let id = list.lines().nth(1).unwrap().split(' ').next().unwrap();
    assert!(ebbtide(&stage, &format!("status {id}"), 0, &["frozen", "remedy: "]).starts_with("Stuck: "));
    ebbtide(&stage, &format!("release {id}"), 3, &["still draining"]);
    ebbtide(&stage, &format!("pause {id} --reason=lunch"), 0, &["paused"]);
    assert_eq!(drain.records("pause_requested")["data"]["reason"], "lunch");
    ebbtide(&stage, &format!("resume {}", &drain.id()[..8]), 0, &["running"]);
    let changed = parsed(&ebbtide(&stage, &format!("change {id} --timeout 2h --job wait -o json"), 0, &[]));
    assert_eq!((&changed["request"]["timeout"], &changed["request"]["pods"]["job"]), (&json!("2h"), &json!("wait")));

    let uid = drain.pods().into_iter().find(|pod| pod["name"] == "db-1").unwrap()["uid"].clone();
    ebbtide(&stage, &format!("skip {id} {}/db-0", stage.name()), 0, &["db-0"]);
    ebbtide(&stage, &format!("force {id} {}", uid.as_str().unwrap()), 0, &["db-1"]);
    assert_eq!(parsed(&ebbtide(&stage, &format!("watch {id} -o json"), 0, &["leave"]))["state"], "done");
    assert_eq!(stage.node.pods(), ["db-0"]);
    ebbtide(&stage, &format!("release {id} node/{node}"), 0, &["1 node released"]);
    assert!(!stage.node.is_cordoned());
    ebbtide(&stage, "status --nodes", 0, &[node, "released"]);
}

#[test]
fn cancel_returns_once_the_node_is_free() {
    let stage = Stage::with([]);
    let drain = stage.delayed_drain();
    ebbtide(&stage, &format!("cancel {}", drain.id()), 0, &["cancelled"]);
    assert!(!stage.node.is_cordoned());
    ebbtide(&stage, "watch", 4, &["cancelled"]);
}

#[test]
fn a_drain_or_pod_that_is_not_clearly_named_is_not_guessed() {
    let stage = Stage::with([]);
    stage.drain().ends("done");
    let drain = stage.drain();
    ebbtide(&stage, &format!("cancel {}", &drain.id()[..4]), 2, &["several drains"]);
    ebbtide(&stage, "cancel worker-1", 2, &["ebbtide list --node"]);
    ebbtide(&stage, "cancel ffff-ffff", 3, &["no drain"]);
    ebbtide(&stage, &format!("skip {} shop/web", drain.id()), 3, &["no pod shop/web"]);
    ebbtide(&stage, &format!("change {}", drain.id()), 2, &["nothing to change"]);
    assert_eq!(parsed(&ebbtide(&stage, "list --limit 1 -o json", 0, &["older drains"]))[0]["id"], drain.id());
}
