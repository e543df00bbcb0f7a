//! Peers on a node that is deleted or down.

use crate::scenario::*;

fn members() -> Scenario {
    Scenario::with([App::stateful_set("db", 3).on(&["a", "b", "spare"])])
}

#[test]
fn a_pod_on_a_deleted_node_counts_as_down_although_it_looks_ready() {
    for has_budget in [true, false] {
        let mut scene = members();
        if has_budget {
            scene.set_budget(Pdb::max_unavailable("db", 1));
        }
        scene.delete_node_object("b");
        assert!(scene.plan(json!({})).can_finish);
        scene.drain(json!({}));
        scene.wait(40);
        assert_eq!(scene.calls(Evict), []);
        scene.delete_pod("db-1");
        scene.run_until(DrainState::Done);
    }
}

#[test]
fn a_blocker_names_the_node_that_keeps_a_peer_from_being_ready() {
    let mut scene = members();
    scene.edit_node("b", |node| node.ready = false);
    scene.edit_pod("db-1", |pod| pod.ready_since = None);
    scene.drain(json!({}));
    scene.wait(5);
    let blocker = scene.blocker(BlockerCode::KeepServing);
    assert!(!blocker.routine && blocker.message.contains("its node b is not Ready"));
}
