//! The waits between the cordon and the first eviction.

use crate::scenario::*;

fn delayed_by(annotations: &[&str]) -> Scenario {
    let mut scene = Scenario::with([App::stateful_set("db", 1)]);
    scene.set_delays("a", annotations);
    scene
}

#[test]
fn nothing_is_evicted_before_the_node_has_settled() {
    let mut scene = delayed_by(&[]);
    scene.drain(json!({"settle": "30s"}));
    scene.wait(29);
    assert_eq!((scene.phase("a"), scene.blockers()), (NodePhase::DelayWait, vec![BlockerCode::Settling]));
    scene.run_until(DrainState::Done);
    assert_eq!(scene.calls(Evict), [("db-0", 30.0)]);
}

#[test]
fn evictions_wait_until_the_last_delay_annotation_is_removed() {
    let mut scene = delayed_by(&["backup", "snapshot"]);
    scene.drain(json!({}));
    scene.wait(10);
    let annotations = vec!["backup".into(), "snapshot".into()];
    assert_eq!(scene.blocker(BlockerCode::DelayAnnotation).cause, Cause::DelayAnnotation { annotations });

    scene.set_delays("a", &["snapshot"]);
    scene.wait(10);
    assert_eq!(scene.phase("a"), NodePhase::DelayWait);
    scene.set_delays("a", &[]);
    scene.run_until(DrainState::Done);
    assert_eq!(scene.calls(Evict), [("db-0", 20.0)]);
    assert!(times!(scene, NodeEvent::DelayTimedOut { .. }).is_empty());
}

#[test]
fn a_forgotten_delay_annotation_times_out_and_is_named_in_a_warning() {
    let mut scene = delayed_by(&["backup"]);
    scene.drain(json!({"settle": "5s", "delay_timeout": "60s"}));
    // The annotation gets another delay_timeout after the pod is gone.
    assert_eq!(scene.run_until(DrainState::Done), 126.0);
    assert_eq!(times!(scene, NodeEvent::DelayTimedOut { .. }), [65.0]);
    assert_eq!(scene.calls(Evict), [("db-0", 65.0)]);
    assert_mentions(scene.warning(WarningCode::DelayAnnotation), &["backup"]);
}

#[test]
fn a_delay_timeout_of_zero_skips_the_wait() {
    let mut scene = delayed_by(&["backup"]);
    scene.drain(json!({"delay_timeout": "0s"}));
    assert_eq!(scene.run_until(DrainState::Done), 2.0);
    assert_eq!((scene.calls(Evict), scene.warnings()), (vec![("db-0", 1.0)], vec![]));
}

#[test]
fn a_refused_patch_keeps_its_blocker_while_the_node_settles() {
    let mut scene = delayed_by(&[]);
    scene.drain(json!({"settle": "1m"}));
    scene.reply(Mark, Reply::Refuse("forbidden"));
    scene.edit_node("a", |node| node.marks.balancer_label = None);
    scene.wait(5);
    assert_eq!(scene.blockers(), [BlockerCode::NodePatchRefused, BlockerCode::Settling]);
}
