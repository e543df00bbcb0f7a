//! Drains that want the same node, or that together reach the cluster's cap.

use serde_json::json;

use crate::support::{OWNER, Stage, assert_mentions, column, fleet, let_go, names, problem, wait_until_unmarked};

fn capped_at(most: &str) -> Stage {
    let mut stage = Stage::unstarted([]);
    stage.server.set("EBBTIDE_MAX_DRAINING_NODES", most);
    stage.start();
    stage
}

#[test]
fn the_cap_holds_across_drains() {
    let stage = capped_at("2");
    let pool = fleet(&stage, ["a"; 3]);
    let first = stage.drain_with(json!({"nodes": names(&pool[..1])}));
    let second = stage.drain_with(json!({"nodes": names(&pool[1..])}));
    second.is_blocked_by("cluster_busy", &["EBBTIDE_MAX_DRAINING_NODES"]);
    stage.wait_for_stops(pool[1].name(), 1);
    assert_eq!(second.phase(&pool[2]), "queued");

    let_go(&stage, &pool[..1]);
    first.ends("done");
    stage.wait_for_stops(pool[2].name(), 1);
    let_go(&stage, &pool);
    second.ends("done");
}

#[test]
fn attach_answers_with_the_active_drain_only_if_it_has_the_same_nodes() {
    let stage = Stage::with([]);
    let pool = fleet(&stage, ["a"; 2]);
    let drain = stage.drain_with(json!({"nodes": names(&pool)}));
    let again = stage.drain_with(json!({"nodes": [pool[1].name(), pool[0].name()], "on_conflict": "attach"}));
    assert_eq!(again.id(), drain.id());
    for (nodes, on_conflict) in [(&pool[..], "fail"), (&pool[..1], "attach")] {
        let reply = stage.ask(json!({"nodes": names(nodes), "on_conflict": on_conflict}));
        assert_eq!(problem(reply, 409, "node_held")["drain"], drain.id());
    }
}

#[test]
fn take_over_takes_the_node_with_its_marks_and_the_other_drain_goes_on_without_it() {
    let stage = Stage::with([]);
    let pool = fleet(&stage, ["a"; 3]);
    let old = stage.drain_with(json!({"nodes": names(&pool), "max_parallel": 1}));
    stage.wait_for_stops(pool[0].name(), 1);
    let new = stage.drain_with(json!({"nodes": names(&pool[..2]), "on_conflict": "take_over"}));
    stage.wait_for_stops(pool[2].name(), 1);
    let_go(&stage, &pool);
    new.ends("done");
    old.ends("cancelled");

    assert_eq!(column(&old.nodes(), "phase"), ["cancelled", "cancelled", "done"]);
    assert!(old.events_of("node_unmarked").is_empty() && new.events_of("cordon_restored").is_empty());
    assert_mentions(&pool[0].annotation(OWNER).unwrap(), &[new.id()]);
    new.release();
    pool[..2].iter().for_each(wait_until_unmarked);
}
