//! What the estimate of room counts besides CPU and memory.

use crate::{
    scenario::*,
    snapshot::{HOSTNAME_LABEL, Preemption},
};

fn lone() -> App {
    App::stateful_set("db", 1)
}

fn neighbour() -> App {
    App::stateful_set("neighbour", 1).on(&["spare"])
}

fn fits_on_spare(scene: &Scenario) -> bool {
    let snapshot = scene.snapshot();
    snapshot.has_room(snapshot.node_named("spare").unwrap(), scene.pod("db-0"))
}

#[test]
fn a_gpu_has_to_be_there_and_free() {
    let mut scene = Scenario::with([lone().gpus(1)]);
    assert!(!fits_on_spare(&scene));
    scene.give_gpus("spare", 1);
    assert!(fits_on_spare(&scene));
    scene.add_app(neighbour().gpus(1));
    assert!(!fits_on_spare(&scene));
    scene.complete_pod("neighbour-0");
    assert!(fits_on_spare(&scene));
}

#[test]
fn a_host_port_or_an_anti_affinity_of_either_pod_keeps_two_pods_apart() {
    let pairs = [
        (lone().host_port(80), neighbour().host_port(80)),
        (lone().away_from("neighbour", HOSTNAME_LABEL), neighbour()),
        (lone(), neighbour().away_from("db", HOSTNAME_LABEL)),
        (lone().host_port(80), neighbour().host_port(81)),
        (lone().away_from("db", HOSTNAME_LABEL), neighbour().away_from("neighbour", HOSTNAME_LABEL)),
    ];
    assert_eq!(pairs.map(|(db, other)| fits_on_spare(&Scenario::with([db, other]))), [false, false, false, true, true]);
}

#[test]
fn a_peer_keeps_a_pod_out_of_its_zone_but_the_pod_itself_does_not() {
    let mut scene = Scenario::with([App::stateful_set("db", 2).on(&["a", "b"]).away_from("db", "zone")]);
    for (node, zone) in [("a", "1"), ("b", "2"), ("spare", "1")] {
        scene.label_node(node, "zone", zone);
    }
    assert!(fits_on_spare(&scene));
    scene.label_node("spare", "zone", "2");
    assert!(!fits_on_spare(&scene));
}

#[test]
fn a_pod_of_negative_priority_yields_its_room_to_one_that_may_preempt() {
    let fits = |(ours, theirs)| {
        let with = |app: App, preemption| app.cores(20).pods(|pod| pod.preemption = preemption);
        fits_on_spare(&Scenario::with([with(lone(), ours), with(neighbour(), theirs)]))
    };
    use Preemption::*;
    assert_eq!(
        [(Preempts, Yields), (Never, Yields), (Yields, Yields), (Preempts, Preempts)].map(fits),
        [true, false, false, false]
    );
}

#[test]
fn two_moving_pods_do_not_count_on_one_gpu_or_one_port() {
    for needs in [|app: App| app.gpus(1), |app: App| app.host_port(80)] {
        let mut scene = Scenario::with([needs(lone()), needs(App::stateful_set("queue", 1).on(&["b"]))]);
        scene.give_gpus("spare", 1);
        assert_eq!(scene.plan(json!({"nodes": ["a", "b"]})).capacity.homeless.len(), 1);
    }
}
