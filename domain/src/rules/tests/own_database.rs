//! Which requests would strand Ebbtide's own Postgres.

use core::net::{IpAddr, Ipv4Addr};

use serde_json::Value;

use crate::{
    reconcile::Policy,
    rules::{
        own_database::{Stranding, Stranding::*, check},
        validation::chosen_nodes,
    },
    scenario::*,
    snapshot::HOSTNAME_LABEL,
};

const ADDRESS: IpAddr = IpAddr::V4(Ipv4Addr::new(10, 0, 0, 7));

/// Postgres answers from the first pod on the node `a`.
fn with_postgres(app: App) -> Scenario {
    let mut scene = Scenario::with([app]);
    let primary = scene.pods_on("a")[0].to_owned();
    scene.edit_pod(&primary, |pod| pod.ip = Some(ADDRESS));
    scene
}

fn on_local_disk(replicas: usize) -> App {
    App::stateful_set("db", replicas).disk(Disk::BoundTo(HOSTNAME_LABEL, "a"))
}

fn stranding(scene: &Scenario, options: Value) -> Option<Stranding> {
    let (request, snapshot) = (request(options), scene.snapshot());
    let nodes = chosen_nodes(&request, &snapshot).unwrap();
    check(&scene.rules(&request, &snapshot), Policy::default().installation, &nodes, ADDRESS)
        .err()
        .map(|stranded| stranded.cause)
}

#[test]
fn a_lone_pod_needs_an_open_node_with_room() {
    let mut scene = with_postgres(App::stateful_set("db", 1).cores(20));
    assert_eq!(stranding(&scene, json!({})), None);
    scene.add_app(App::stateful_set("large", 1).cores(20).on(&["spare"]));
    assert_eq!(stranding(&scene, json!({})), Some(NowhereToGo));
    scene.add_node("b");
    assert_eq!(stranding(&scene, json!({})), None);
    scene.cordon("b");
    assert_eq!(stranding(&scene, json!({})), Some(NowhereToGo));
}

#[test]
fn a_local_volume_strands_it_unless_the_pod_stays_or_ignores_the_cordon() {
    let mut scene = with_postgres(on_local_disk(1));
    assert_eq!(stranding(&scene, json!({"mode": "rolling"})), Some(NowhereToGo));
    assert_eq!(stranding(&scene, json!({"nodes": ["spare"], "mode": "rolling"})), None);
    scene.edit_pod("db-0", |pod| pod.labels = pod.labels.with("cluster.x-k8s.io/drain", "skip".into()));
    assert_eq!(stranding(&scene, json!({"mode": "rolling"})), None);

    let scene = with_postgres(on_local_disk(1).tolerating());
    assert_eq!(stranding(&scene, json!({"mode": "rolling", "pods": {"tolerating": "evict"}})), None);
}

#[test]
fn a_pod_with_no_controller_is_stranded_if_it_is_evicted_or_forced() {
    let scene = with_postgres(App::bare_pod("db"));
    let with =
        |action, on_timeout| stranding(&scene, json!({"pods": {"unreplicated": action}, "on_timeout": on_timeout}));
    assert_eq!([with("evict", "fail"), with("wait", "force")], [Some(NoController); 2]);
    assert_eq!([with("wait", "fail"), with("leave", "force")], [None; 2]);
}

#[test]
fn a_standby_counts_if_it_serves_on_a_node_that_stays() {
    let mut scene = with_postgres(on_local_disk(2).on(&["a", "b"]));
    let evicting = |nodes: &[&str]| json!({"nodes": nodes, "pods": {"local_volume": "evict"}});
    assert_eq!(stranding(&scene, evicting(&["a"])), None);
    assert_eq!(stranding(&scene, evicting(&["a", "b"])), Some(NowhereToGo));
    scene.edit_pod("db-1", |pod| pod.ready_since = None);
    assert_eq!(stranding(&scene, evicting(&["a"])), Some(NowhereToGo));

    assert_eq!(stranding(&with_postgres(on_local_disk(2)), evicting(&["a"])), Some(NowhereToGo));
}

#[test]
fn a_standby_that_another_drain_is_about_to_evict_does_not_count() {
    let mut scene = with_postgres(on_local_disk(2).on(&["a", "b"]));
    scene.drain(json!({"nodes": ["b"], "mode": "rolling", "settle": "1m"}));
    scene.wait(1);
    assert_eq!(stranding(&scene, json!({"mode": "rolling"})), Some(NowhereToGo));
}

#[test]
fn a_rolling_drains_other_nodes_count_unless_they_can_all_be_out_at_once() {
    let rolling = |nodes: [&str; 2], at_once: u32| json!({"nodes": nodes, "mode": "rolling", "max_parallel": at_once});
    let with_standby = with_postgres(on_local_disk(2).on(&["a", "b"]));
    assert_eq!([1, 2].map(|at_once| stranding(&with_standby, rolling(["a", "b"], at_once))), [None, Some(NowhereToGo)]);
    let alone = with_postgres(App::stateful_set("db", 1));
    assert_eq!([1, 2].map(|at_once| stranding(&alone, rolling(["a", "spare"], at_once))), [None, Some(NowhereToGo)]);
}

#[test]
fn a_second_drain_may_not_take_the_node_that_the_first_counts_on() {
    let mut scene = with_postgres(App::stateful_set("db", 1).cores(20));
    scene.add_app(App::stateful_set("large", 1).cores(20).on(&["full"]));
    scene.drain(json!({"settle": "1m"}));
    scene.wait(1);
    assert_eq!(stranding(&scene, json!({"nodes": ["spare"], "mode": "rolling"})), Some(NowhereToGo));
    assert_eq!(stranding(&scene, json!({"nodes": ["full"]})), None);
    scene.add_node("new");
    assert_eq!(stranding(&scene, json!({"nodes": ["spare"]})), None);
}

#[test]
fn the_nodes_of_another_installations_drain_are_not_looked_at() {
    let mut scene = with_postgres(App::stateful_set("db", 1));
    scene.kill_server();
    scene.switch_installation();
    scene.start_server();
    scene.drain(json!({"settle": "1m"}));
    scene.wait(1);
    assert_eq!(stranding(&scene, json!({"nodes": ["spare"], "mode": "rolling"})), None);
}
