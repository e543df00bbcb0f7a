//! What an empty node still waits for before it is done.

use crate::{scenario::*, snapshot::OwnerKind};

fn with_attached_volume(kind: OwnerKind) -> Scenario {
    let mut scene = Scenario::with([App::new(kind, "db", 1).disk(Disk::ReadWriteOnce)]);
    scene.attach_volume("db-data", "a");
    scene
}

#[test]
fn a_node_is_not_done_until_the_volumes_of_its_evicted_pods_have_detached() {
    let mut scene = with_attached_volume(OwnerKind::StatefulSet);
    scene.drain(json!({}));
    scene.wait(60);
    assert_eq!((scene.phase("a"), scene.blockers()), (NodePhase::Finishing, vec![BlockerCode::VolumesAttached]));
    scene.detach_volume("db-data");
    assert_eq!((scene.state(), scene.warnings()), (DrainState::Done, vec![]));
}

#[test]
fn a_volume_that_outlasts_detach_timeout_is_a_warning() {
    let mut scene = with_attached_volume(OwnerKind::StatefulSet);
    scene.drain(json!({"detach_timeout": "45s"}));
    assert_eq!(scene.run_until(DrainState::Done), 47.0);
    assert_mentions(scene.warning(WarningCode::VolumesAttached), &["db-data"]);
}

#[test]
fn the_volume_of_a_pod_that_stays_is_not_waited_for() {
    let mut scene = with_attached_volume(OwnerKind::DaemonSet);
    scene.drain(json!({}));
    assert_eq!((scene.run_until(DrainState::Done), scene.warnings()), (1.0, vec![]));
}

#[test]
fn an_empty_node_is_not_done_while_an_agent_holds_its_delay_annotation() {
    let mut scene = Scenario::with_busy_nodes(&["a"]);
    scene.drain(json!({}));
    scene.wait(10);
    scene.set_delays("a", &["backup"]);
    scene.lift(Hold::Stop, "a");
    scene.wait(60);
    assert_eq!((scene.phase("a"), scene.blockers()), (NodePhase::Finishing, vec![BlockerCode::DelayAnnotation]));
    scene.set_delays("a", &[]);
    assert_eq!((scene.state(), scene.warnings()), (DrainState::Done, vec![]));
}

#[test]
fn the_node_stays_in_the_load_balancers_while_a_local_backend_serves() {
    let mut scene = Scenario::with([App::deployment("web", 1).slow_to_start()]);
    scene.add_local_service(label_in("app", &["web"]));
    scene.drain(json!({}));
    scene.wait(60);
    assert_eq!(scene.marks("a").balancer_label, None);
    scene.lift(Hold::Start, "web");
    scene.run_until(DrainState::Done);
    assert!(scene.marks("a").balancer_label.is_some() && scene.warnings().is_empty());
}

#[test]
fn a_local_backend_that_stays_keeps_the_node_in_the_load_balancers_with_a_warning() {
    let mut scene = Scenario::with([App::new(OwnerKind::DaemonSet, "ingress", 1)]);
    scene.add_local_service(label_in("app", &["ingress"]));
    scene.drain(json!({}));
    scene.run_until(DrainState::Done);
    assert_eq!((scene.warnings(), &scene.marks("a").balancer_label), (vec![WarningCode::BalancerLabelWithheld], &None));
}

#[test]
fn a_node_is_not_done_while_a_fresh_read_shows_a_pod_that_the_watches_lack() {
    let mut scene = Scenario::with([]);
    scene.drain(json!({}));
    scene.delay_watches();
    scene.add_app(App::job("late"));
    scene.wait(60);
    assert_eq!(scene.phase("a"), NodePhase::Finishing);
    scene.restore_watches();
    scene.run_until(DrainState::Done);
    assert_eq!(scene.pod_state("late"), PodState::Gone);
}

#[test]
fn a_node_is_not_done_while_the_fresh_read_fails() {
    let mut scene = Scenario::with([]);
    scene.reply(Inspect, Reply::LoseRequest);
    scene.drain(json!({}));
    scene.wait(60);
    assert_eq!((scene.phase("a"), scene.blockers()), (NodePhase::Finishing, vec![BlockerCode::ClusterUnreachable]));
    scene.reply(Inspect, Reply::Normal);
    scene.run_until(DrainState::Done);
}
