//! `reserve_capacity`: a pod waits until its placeholder has found room.

use serde_json::Value;

use crate::{call::Action, reconcile::Policy, scenario::*};

fn db(replicas: usize) -> App {
    App::stateful_set("db", replicas)
}

fn reserving(mut options: Value) -> Value {
    options["reserve_capacity"] = json!(true);
    options
}

fn without_room(apps: impl IntoIterator<Item = App>) -> Scenario {
    let mut scene = Scenario::with(apps);
    scene.add_app(App::job("filler").cores(32).on(&["spare"]));
    scene
}

#[test]
fn the_whole_demand_shows_before_any_pod_moves_also_from_queued_nodes() {
    let apps = [db(2), App::bare_pod("once").safe_to_evict(), App::deployment("web", 1).on(&["b"])];
    let mut scene = without_room(apps.map(|app| app.cores(1)));
    scene.drain(reserving(json!({"nodes": ["a", "b"], "max_parallel": 1})));
    scene.wait(60);
    assert_eq!(scene.placeholders(), ["placeholder-db-0", "placeholder-db-1", "placeholder-web-0"]);
    assert_eq!(scene.pods_blocked_by(BlockerCode::CapacityPending), ["db-0", "db-1"]);
    assert_eq!((scene.phase("b"), scene.calls(Evict)), (NodePhase::Queued, vec![("once", 1.0)]));

    scene.add_node("fresh");
    scene.run_until(DrainState::Done);
    assert_eq!((scene.placeholders().len(), scene.calls(Reserve).len()), (0, 3));
}

#[test]
fn a_placeholder_keeps_its_room_until_the_call_that_moves_its_pod() {
    let mut scene = Scenario::with([db(2).slow_to_start()]);
    scene.drain(reserving(json!({})));
    scene.wait(60);
    assert_eq!(scene.placeholders(), ["placeholder-db-1"]);
    scene.lift(Hold::Start, "db");
    scene.run_until(DrainState::Done);
    let made_way = scene.actions(Evict).into_iter().map(|action| matches!(action, Action::MakeWay { .. }));
    assert_eq!(made_way.collect::<Vec<_>>(), [true, true]);
}

#[test]
fn a_controller_that_found_no_room_gets_no_placeholders_for_five_minutes_also_after_a_restart() {
    let mut scene = without_room([db(1).cores(1)]);
    scene.drain(reserving(json!({"capacity_timeout": "60s", "keep_serving": "0%"})));
    scene.run_until(DrainState::Done);
    assert_eq!((scene.calls(Evict), scene.warnings()), (vec![("db-0", 60.0)], vec![WarningCode::CapacityNotReserved]));
    assert_eq!(times!(scene, DrainEvent::CapacityBackedOff(ref backoff) if backoff.until == at(360)), [60.0]);
    assert!(scene.placeholders().is_empty());

    scene.add_node("b");
    scene.restart_server();
    scene.drain(reserving(json!({"nodes": ["b"], "keep_serving": "0%"})));
    scene.run_until(DrainState::Done);
    assert_eq!(scene.calls(Reserve), [("db-0", 0.0)]);

    scene.add_node("c");
    scene.wait(360.0 - scene.now());
    scene.drain(reserving(json!({"nodes": ["c"]})));
    assert_eq!(scene.calls(Reserve), [("db-0", 0.0), ("db-0", 360.0)]);
}

#[test]
fn a_placeholder_that_finds_room_ends_the_backoff() {
    let mut scene = without_room([db(2).cores(20).on(&["a", "b"])]);
    let patient = scene.drain(reserving(json!({"nodes": ["b"]})));
    scene.drain(reserving(json!({"capacity_timeout": "10s"})));
    scene.run_until(DrainState::Done);
    assert_eq!(times!(scene, DrainEvent::CapacityBackedOff(_)), [10.0]);

    scene.add_node("c");
    scene.add_node("d");
    scene.select(patient).run_until(DrainState::Done);
    assert_eq!(times!(scene, DrainEvent::CapacityRecovered { .. }), [11.0]);
    scene.drain(reserving(json!({"nodes": ["c"]})));
    assert_eq!(times!(scene, PodEvent::PlaceholderRequested {}), [scene.now()]);
}

#[test]
fn room_that_was_found_before_the_failure_does_not_end_the_backoff() {
    let mut scene = Scenario::with([db(2).cores(12), App::job("filler").cores(12).on(&["spare"])]);
    scene.drain(reserving(json!({"capacity_timeout": "10s", "settle": "30s"})));
    scene.wait(20);
    scene.add_node("b");
    scene.run_until(DrainState::Done);
    assert_eq!(times!(scene, DrainEvent::CapacityBackedOff(_)), [10.0]);
    assert_eq!(times!(scene, PodEvent::PlaceholderUsed {}), [30.0]);
    assert!(times!(scene, DrainEvent::CapacityRecovered { .. }).is_empty());
}

#[test]
fn placeholders_are_capped_and_deleted_on_cancel() {
    let mut scene = Scenario::with_policy(Policy { most_placeholders: 2, ..Policy::default() }, [db(5)]);
    scene.drain(reserving(json!({"settle": "5m"})));
    scene.wait(60);
    scene.cancel();
    assert_eq!(scene.run_until(DrainState::Cancelled), 60.0);
    assert_eq!((scene.calls(Reserve).len(), scene.placeholders().len()), (2, 0));
}

#[test]
fn a_refused_placeholder_is_one_warning_and_no_backoff() {
    let mut scene = Scenario::with([db(2)]);
    scene.reply(Reserve, Reply::Refuse("forbidden"));
    scene.drain(reserving(json!({})));
    scene.run_until(DrainState::Done);
    assert_eq!(scene.warnings(), [WarningCode::CapacityNotReserved]);
    assert!(times!(scene, DrainEvent::CapacityBackedOff(_)).is_empty());
}

#[test]
fn a_placeholder_that_turns_up_after_its_drains_end_is_deleted() {
    let mut scene = Scenario::with([db(1).on(&["spare"])]);
    let drain = scene.drain(json!({}));
    scene.run_until(DrainState::Done);
    scene.add_stray_placeholder("db-0", drain);
    assert_eq!(scene.calls(Discard), [("placeholder-db-0", 1.0)]);
}

#[test]
fn a_queued_nodes_pod_gets_its_placeholder_once_the_cap_has_room_again() {
    let apps = ["a", "b", "c"].map(|name| App::job(name).on(&[name]).slow_to_stop());
    let mut scene = Scenario::with_policy(Policy { most_placeholders: 1, ..Policy::default() }, apps);
    scene.drain(reserving(json!({"nodes": ["a", "b", "c"], "max_parallel": 1})));
    scene.wait(7);
    let [(first, _)] = scene.calls(Reserve)[..] else { panic!("the cap is one") };
    let (first, second) = if first == "b" { ("b", "c") } else { ("c", "b") };
    scene.complete_pod(first);
    scene.wait(30);
    assert_eq!(scene.calls(Reserve), [(first, 0.0), (second, 10.0)]);
}
