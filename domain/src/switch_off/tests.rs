//! Whether a node can still be switched off, after the cluster has changed.

use crate::{
    drain::command::NodeFacts,
    marks::Placeholder,
    scenario::*,
    snapshot::OwnerKind,
    switch_off::{DrainedNode, Hazard, Scope, check},
};

fn done(apps: impl IntoIterator<Item = App>, options: serde_json::Value) -> Scenario {
    let mut scene = Scenario::with(apps);
    scene.drain(options);
    scene.run_until_phase("a", NodePhase::Done);
    scene
}

/// Checks the selected drain's node.
fn checked(scene: &Scenario, scope: Scope) -> Result<(), Hazard> {
    let node = scene.nodes().next().unwrap();
    let named = node
        .records()
        .filter(|record| matches!(record.state(), PodState::Left | PodState::Unconfirmed));
    let handed_over_to = node.ownership.handed_over_to();
    let drained = DrainedNode {
        facts: NodeFacts { name: node.target.name.clone(), phase: node.phase, handed_over_to },
        uid: node.target.uid.clone(),
        is_release_requested: node.ending.is_some(),
        named_pods: named.map(|record| record.pod.uid.clone()).collect(),
    };
    check(&scene.rules(&scene.current().request, &scene.snapshot()), scope, &drained)
}

#[track_caller]
fn assert_fails_for(scene: &Scenario, expected: &[&str]) {
    let Err(Hazard::PodsOnNode(pods)) = checked(scene, Scope::Drain) else { panic!("no pod fails the check") };
    assert_eq!(pods.iter().map(|pod| &*pod.name).collect::<Vec<_>>(), expected);
}

#[test]
fn a_pod_that_arrives_later_fails_the_check_until_it_has_finished() {
    let mut scene = done([App::stateful_set("db", 1)], json!({}));
    assert_eq!(checked(&scene, Scope::Drain), Ok(()));
    scene.add_app(App::job("late"));
    assert_fails_for(&scene, &["late"]);
    scene.complete_pod("late");
    assert_eq!(checked(&scene, Scope::Drain), Ok(()));
}

#[test]
fn pods_that_the_rules_leave_and_placeholders_may_arrive() {
    let mut scene = done([], json!({"pods": {"job": "leave"}}));
    scene.kill_server();
    scene.add_app(App::new(OwnerKind::DaemonSet, "agent", 1));
    scene.add_app(App::job("batch"));
    let placeholder = Placeholder { drain: scene.current().id, installation: None, pod: "other".into() };
    scene.add_app(App::bare_pod("room").pods(|pod| pod.placeholder = Some(placeholder.into())));
    assert_eq!((scene.pods_on("a").len(), checked(&scene, Scope::Drain)), (3, Ok(())));
}

#[test]
fn a_skipped_pod_passes_but_a_later_pod_of_its_name_does_not() {
    let mut scene = Scenario::with_frozen_db();
    scene.drain(json!({}));
    scene.wait(5);
    scene.skip("db-0");
    scene.run_until(DrainState::Done);
    assert_eq!(checked(&scene, Scope::Drain), Ok(()));
    scene.edit_pod("db-0", |pod| pod.id.uid = "later".into());
    assert_fails_for(&scene, &["db-0"]);
}

#[test]
fn an_unconfirmed_pod_passes_but_another_pod_that_is_stopping_does_not() {
    let mut scene = Scenario::with([App::job("stuck")]);
    scene.hold(Hold::Stop, "stuck");
    scene.drain(json!({}));
    scene.run_until(DrainState::Done);
    assert_eq!((scene.pod_state("stuck"), checked(&scene, Scope::Drain)), (PodState::Unconfirmed, Ok(())));
    scene.add_app(App::job("late").slow_to_stop());
    scene.delete_pod("late");
    assert_fails_for(&scene, &["late"]);
}

#[test]
fn an_uncordon_fails_the_check_before_and_after_the_worker_sees_it() {
    let mut scene = done([], json!({}));
    scene.kill_server();
    scene.uncordon("a");
    assert_eq!(checked(&scene, Scope::Drain), Err(Hazard::Uncordoned));
    scene.start_server();
    scene.run_until_phase("a", NodePhase::Released);
    scene.cordon("a");
    assert_eq!(checked(&scene, Scope::Drain), Err(Hazard::Released));
}

#[test]
fn a_release_fails_the_check_before_the_cordon_is_off() {
    let mut scene = done([], json!({}));
    scene.kill_server();
    scene.release();
    assert_eq!((scene.marks("a").cordoned, checked(&scene, Scope::Drain)), (true, Err(Hazard::Released)));
}

#[test]
fn a_released_node_ends_a_rolling_drain_well_but_is_not_fit_for_maintenance() {
    let mut scene = done([], json!({"mode": "rolling"}));
    assert_eq!(checked(&scene, Scope::Node), Ok(()));
    scene.release_node("a");
    scene.run_until(DrainState::Done);
    scene.add_app(App::job("late"));
    assert_eq!([Scope::Drain, Scope::Node].map(|scope| checked(&scene, scope)), [Ok(()), Err(Hazard::Released)]);
}

#[test]
fn a_deleted_node_passes_and_a_new_node_of_its_name_passes_only_at_the_end_of_a_rolling_drain() {
    for (mode, at_the_end) in [("retire", Err(Hazard::RegisteredAgain)), ("rolling", Ok(()))] {
        let mut scene = done([], json!({"mode": mode}));
        scene.delete_node("a");
        assert_eq!(checked(&scene, Scope::Drain), Ok(()));
        scene.add_node("a");
        scene.edit_node("a", |node| node.uid = "later".into());
        scene.cordon("a");
        assert_eq!(checked(&scene, Scope::Drain), at_the_end);
        assert_eq!(checked(&scene, Scope::Node), Err(Hazard::RegisteredAgain));
    }
}

#[test]
fn a_node_that_is_not_done_fails_even_if_it_is_empty() {
    let mut scene = Scenario::with([]);
    scene.drain(json!({"settle": "1m"}));
    scene.wait(1);
    assert!(matches!(checked(&scene, Scope::Node), Err(Hazard::NotDrained(_))));
}

#[test]
fn a_node_that_was_taken_over_is_judged_by_what_the_cluster_shows() {
    let mut scene = Scenario::with_busy_nodes(&["a"]);
    let first = scene.drain(json!({}));
    scene.wait(5);
    let second = scene.drain(json!({"on_conflict": "take_over"}));
    scene.wait(5);
    assert_fails_for(scene.select(first), &["a"]);
    scene.lift(Hold::Stop, "a");
    scene.select(second).run_until(DrainState::Done);
    assert_eq!(checked(scene.select(first), Scope::Drain), Ok(()));
    scene.select(second).release();
    scene.run_until_phase("a", NodePhase::Released);
    assert_eq!(checked(scene.select(first), Scope::Drain), Err(Hazard::Uncordoned));
}
