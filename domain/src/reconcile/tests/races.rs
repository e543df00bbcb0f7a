//! Orders of events that are too rare for the simulation's usual seeds. These tests make single steps.

use crate::{
    call::{CallResult, Inspection},
    drain::event::Event,
    scenario::*,
    snapshot::{Change, Kind, Object},
};

#[test]
fn a_read_that_was_asked_for_before_the_cordon_does_not_make_a_node_done() {
    let mut scene = Scenario::with([]);
    scene.reply(Mark, Reply::Stall);
    let drain = scene.drain(json!({}));
    scene.delay_watches();
    scene.reply(Mark, Reply::Normal);
    let cordoned = scene.snapshot().node_named("a").unwrap().clone();
    let empty = || CallResult::Inspected(Inspection { node: Some(cordoned.clone()), pods: Vec::new() }.into());
    let mut planner = scene.into_planner();

    // While the watch lacks the node, the planner asks whether the node is gone.
    planner.observe(Change::Removed(cordoned.uid.clone()));
    let early = planner.step(at(0)).calls.remove(0);
    planner.observe(Change::Put(Kind::Node, Object::Node(cordoned.clone().into())));
    planner.step(at(1));
    planner.step(at(2));
    planner.handle_result(early.id, empty(), at(3));
    planner.step(at(3));
    assert_eq!(planner.drain(drain).unwrap().node(0).phase, NodePhase::Finishing);

    let fresh = planner.step(at(4)).calls.remove(0);
    planner.handle_result(fresh.id, empty(), at(4));
    planner.step(at(4));
    assert_eq!(planner.drain(drain).unwrap().node(0).phase, NodePhase::Done);
}

#[test]
fn a_result_is_recorded_though_the_steps_that_had_gathered_it_were_taken_back() {
    let mut scene = Scenario::with([App::job("first"), App::job("slow")]);
    scene.drain(json!({}));
    let first = scene.pod("first").id.clone();
    let mut planner = scene.into_planner();
    let eviction = planner.step(at(1)).calls.remove(0);
    planner.handle_result(eviction.id, CallResult::Done, at(1));
    let accepted = planner.step(at(1));
    planner.observe(Change::Removed(first.uid.clone()));
    let gathered = accepted.then(planner.step(at(1)));
    assert!(gathered.only_reports());

    planner.undo(gathered, at(1));
    let events = planner.step(at(1)).batches.remove(0).events.into_iter().map(|recorded| recorded.event);
    let expected = [PodEvent::EvictionAccepted {}, PodEvent::PodGone {}];
    assert_eq!(events.collect::<Vec<_>>(), expected.map(|event| Event::Pod("a".into(), first.clone(), event)));
}

#[test]
fn blockers_keep_their_age_while_a_watch_is_broken_and_under_a_new_leader() {
    let apps = ["a", "b"].map(|node| App::stateful_set(node, 2).on(&[node, node]).slow_to_start());
    let mut scene = Scenario::with_policy(crate::decision::Policy { most_draining: 1, ..Default::default() }, apps);
    scene.drain(json!({"nodes": ["a", "b"]}));
    scene.wait(10);
    let blockers = |scene: &Scenario| (scene.current().blockers.clone(), scene.current().node(0).blockers.clone());
    let before = blockers(&scene);
    assert!(!before.0.is_empty() && !before.1.is_empty());
    scene.break_watches("connection refused");
    scene.wait(10);
    scene.restore_watches();
    scene.wait(10);
    scene.restart_server();
    scene.wait(10);
    assert_eq!(blockers(&scene), before);
}
