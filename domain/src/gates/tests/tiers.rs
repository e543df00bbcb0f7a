//! Critical pods go last, and pods that arrive late still go.

use crate::scenario::*;

fn dns() -> App {
    App::stateful_set("dns", 1).critical()
}

#[test]
fn a_node_passes_through_every_phase() {
    use NodePhase::*;
    let mut scene = Scenario::with([App::job("report"), dns()]);
    scene.drain(json!({}));
    scene.run_until(DrainState::Done);
    let timeline = &scene.current().node(0).timeline;
    assert_eq!(
        timeline.iter().map(|start| (start.phase, seconds(start.since))).collect::<Vec<_>>(),
        [
            (Queued, 0.0),
            (Cordoning, 0.0),
            (DelayWait, 0.0),
            (EvictingNonCritical, 1.0),
            (EvictingCritical, 2.0),
            (Finishing, 3.0),
            (Done, 3.0)
        ]
    );
}

#[test]
fn critical_pods_wait_until_the_others_are_gone() {
    let mut scene = Scenario::with([App::stateful_set("db", 1).slow_to_stop(), dns()]);
    scene.drain(json!({}));
    scene.wait(60);
    assert_eq!(scene.phase("a"), NodePhase::EvictingNonCritical);
    assert_eq!(scene.pods_blocked_by(BlockerCode::Terminating), ["db-0"]);
    scene.lift(Hold::Stop, "db");
    scene.run_until(DrainState::Done);
    assert_eq!(scene.calls(Evict), [("db-0", 1.0), ("dns-0", 60.0)]);
}

#[test]
fn a_late_pod_goes_before_the_critical_pods_that_remain() {
    let mut scene = Scenario::with([dns()]);
    scene.set_budget(Pdb::max_unavailable("dns", 0));
    scene.drain(json!({}));
    scene.wait(10);
    scene.add_app(App::job("late").slow_to_stop());
    scene.remove_budget("dns");
    scene.wait(10);
    scene.lift(Hold::Stop, "late");
    scene.run_until(DrainState::Done);
    // The budget refused the first request.
    assert_eq!(scene.calls(Evict), [("dns-0", 1.0), ("late", 10.0), ("dns-0", 20.0)]);
}

#[test]
fn a_late_pod_that_the_policy_refuses_fails_the_node() {
    let mut scene = Scenario::with([]);
    scene.drain(json!({"settle": "30s"}));
    scene.wait(10);
    scene.add_app(App::bare_pod("irreplaceable"));
    assert_eq!(scene.run_until(DrainState::Failed), 10.0);
    assert_mentions(scene.error(), &["irreplaceable", "pods.unreplicated"]);
    assert_eq!((scene.marks("a").cordoned, scene.calls(Evict)), (true, vec![]));
}

#[test]
fn a_critical_pod_with_a_volume_goes_once_only_a_storage_operators_pod_is_left() {
    let engine = App::operated("engine", 1).pods(|pod| pod.skipped_scheduler = true);
    let critical = |name| App::stateful_set(name, 1).critical();
    let mut scene = Scenario::with([
        engine,
        critical("metrics").disk(Disk::ReadWriteOnce),
        critical("dns"),
        App::job("report").slow_to_stop(),
    ]);
    scene.set_budget(Pdb::min_available("engine", 1));
    scene.drain(json!({}));
    scene.wait(10);
    assert_eq!(scene.pod_state("metrics-0"), PodState::Pending);
    scene.lift(Hold::Stop, "report");
    scene.wait(10);
    assert_eq!(scene.pods_on("a"), ["dns-0", "engine"]);
}

#[test]
fn an_unready_critical_pod_that_uses_up_a_shared_budget_goes_first() {
    let mut scene = Scenario::with([App::stateful_set("db", 1), App::stateful_set("agent", 1).critical().unready()]);
    scene.set_budget(Pdb::max_unavailable("all", 1).over(&["db", "agent"]));
    scene.drain(json!({}));
    scene.run_until(DrainState::Done);
    assert_eq!(scene.calls(Evict), [("agent-0", 1.0), ("db-0", 3.0)]);
}
