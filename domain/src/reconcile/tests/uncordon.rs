//! `kubectl uncordon` of a node that has ended.

use crate::scenario::*;

fn releases_by_hand(scene: &Scenario) -> usize {
    times!(scene, NodeEvent::NodeEnding { by_hand: true, .. }).len()
}

#[test]
fn uncordoning_a_done_node_releases_it_also_while_the_server_is_down() {
    for is_down in [false, true] {
        let mut scene = Scenario::with([]);
        scene.drain(json!({}));
        scene.run_until(DrainState::Done);
        if is_down {
            scene.kill_server();
        }
        scene.uncordon("a");
        if is_down {
            scene.start_server();
        }
        scene.run_until_phase("a", NodePhase::Released);
        assert!(scene.is_unmarked("a"));
        assert_eq!(releases_by_hand(&scene), 1);
    }
}

#[test]
fn uncordoning_a_failed_node_releases_it_whoever_had_cordoned_it() {
    for was_cordoned in [false, true] {
        let mut scene = Scenario::with_frozen_db();
        if was_cordoned {
            scene.cordon("a");
        }
        scene.drain(json!({"timeout": "10s"}));
        scene.run_until(DrainState::Failed);
        scene.uncordon("a");
        scene.run_until_phase("a", NodePhase::Released);
        assert!(scene.is_unmarked("a"));
    }
}

#[test]
fn a_rolling_drain_goes_on_once_its_done_node_is_uncordoned() {
    let mut scene = Scenario::with([]);
    scene.drain(json!({"nodes": ["a", "spare"], "mode": "rolling", "max_parallel": 1}));
    scene.run_until_phase("a", NodePhase::Done);
    scene.uncordon("a");
    scene.run_until_phase("spare", NodePhase::Done);
    assert_eq!(scene.phase("a"), NodePhase::Released);
}

#[test]
fn a_node_that_failed_before_its_cordon_was_set_is_not_released() {
    let mut scene = Scenario::with_busy_nodes(&["a", "b"]);
    scene.drain(json!({"nodes": ["a", "b"], "mode": "rolling", "max_failures": 1, "timeout": "10s"}));
    scene.reply(Mark, Reply::Refuse("forbidden"));
    scene.amend(json!({"max_parallel": 2}));
    scene.run_until(DrainState::Failed);
    scene.wait(60);
    assert!(scene.marks("b").annotation.is_some() && !scene.marks("b").cordoned);
    assert_eq!((scene.phase("b"), releases_by_hand(&scene)), (NodePhase::Failed, 0));
}

#[test]
fn an_uncordon_that_only_the_watch_shows_releases_nothing() {
    let mut scene = Scenario::with([]);
    scene.drain(json!({}));
    scene.run_until(DrainState::Done);
    scene.reply(Inspect, Reply::Stall);
    scene.uncordon("a");
    scene.delay_watches();
    scene.cordon("a");
    scene.reply(Inspect, Reply::Normal);
    scene.wait(60);
    scene.restore_watches();
    assert_eq!((scene.phase("a"), releases_by_hand(&scene)), (NodePhase::Done, 0));
    assert!(scene.marks("a").cordoned);
}
