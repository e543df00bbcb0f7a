//! Pods that name a Deployment as their controller, and are not its replicas.

use crate::{rules::PodReason, scenario::*};

fn manager_and_workers(manager_node: &str, worker_node: &str) -> Scenario {
    let workers = ["worker-1", "worker-2"];
    let mut scene = Scenario::with(workers.map(|name| App::bare_pod(name).on(&[worker_node])));
    scene.add_app(App::deployment("manager", 1).on(&[manager_node]));
    let deployment = scene.snapshot().workload_of(scene.pod("manager-0")).unwrap().id.clone();
    for worker in workers {
        scene.edit_pod(worker, |pod| pod.owner = Some(deployment.clone()));
    }
    scene
}

#[test]
fn workers_neither_hold_up_their_manager_nor_serve_in_its_place() {
    let mut scene = manager_and_workers("a", "spare");
    scene.drain(json!({}));
    scene.run_until(DrainState::Done);
    assert_eq!((scene.calls(Detach), scene.fewest_serving("manager")), (vec![("manager-0", 0.0)], 1));
}

#[test]
fn workers_go_at_once_as_the_pods_of_a_custom_controller() {
    let mut scene = manager_and_workers("spare", "a");
    scene.drain(json!({}));
    scene.run_until(DrainState::Done);
    assert_eq!(scene.calls(Evict), [("worker-1", 1.0), ("worker-2", 1.0)]);
    assert_eq!(scene.record("worker-1").found.verdict.reason, PodReason::CustomController);
}
