//! Pods that arrive on the node after a pod of their controller was evicted.

use crate::{scenario::*, snapshot::OwnerKind};

fn agent() -> App {
    App::new(OwnerKind::Custom, "agent", 1)
}

fn by_node_name(app: App) -> App {
    app.pods(|pod| pod.skipped_scheduler = true)
}

/// `first` is evicted, and `second` arrives while another pod keeps the node from being done.
fn arrival(first: App, second: App) -> Scenario {
    let mut scene = Scenario::with([first, App::job("slow").slow_to_stop()]);
    scene.drain(json!({}));
    scene.wait(10);
    scene.add_app(second);
    scene
}

fn finish(scene: &mut Scenario) {
    scene.lift(Hold::Stop, "slow");
    scene.run_until(DrainState::Done);
}

#[test]
fn a_pod_that_is_put_back_by_node_name_is_evicted_once_and_its_successor_is_named() {
    for app in [agent(), App::job("agent")].map(by_node_name) {
        let mut scene = arrival(app.clone(), app);
        finish(&mut scene);
        assert_eq!(scene.calls(Evict), [("agent", 1.0), ("slow", 1.0)]);
        assert_mentions(scene.warning(WarningCode::SuccessorLeft), &["shop/agent"]);
    }
}

#[test]
fn a_pod_that_a_scheduler_bound_late_is_moved() {
    let mut scene = arrival(agent(), agent());
    finish(&mut scene);
    assert_eq!((scene.pods_on("a"), scene.warnings()), (vec![], vec![]));
}

#[test]
fn a_late_pod_of_another_controller_is_moved_though_it_names_the_node() {
    let mut scene = arrival(agent(), by_node_name(App::job("other")));
    finish(&mut scene);
    assert_eq!((scene.pods_on("a"), scene.warnings()), (vec![], vec![]));
}

#[test]
fn a_successor_that_has_finished_gets_no_warning() {
    let mut scene = arrival(agent(), by_node_name(agent()));
    scene.complete_pod("agent");
    finish(&mut scene);
    assert_eq!(scene.warnings(), []);
}

#[test]
fn a_pod_that_was_left_is_moved_once_its_template_stops_naming_the_node() {
    let agent = App::stateful_set("agent", 1).controller(|set| set.node = Some("a".into()));
    let mut scene = Scenario::with([agent.pods(|pod| pod.skipped_scheduler = true), App::job("busy").slow_to_stop()]);
    scene.drain(json!({}));
    scene.wait(3);
    scene.unpin("agent");
    scene.wait(1);
    assert_eq!(scene.calls(Evict).len(), 2);
}
