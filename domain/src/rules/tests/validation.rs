//! Which requests the cluster's state refuses, and the order of an accepted request's nodes.

use serde_json::Value;
use uuid::Uuid;

use crate::{
    names::{DrainId, InstallationId},
    rules::validation::{Refusal, check_installation},
    scenario::*,
    snapshot::Node,
};

/// Each refused pod, with the fields that would decide what happens to it.
#[track_caller]
fn refused(scene: &mut Scenario, options: Value) -> Vec<String> {
    let Err(Refusal::Pods(pods)) = scene.try_drain(options) else { panic!("no pod was refused") };
    pods.iter()
        .map(|refused| format!("{}: {}", refused.pod.name, refused.fields.join(" ")))
        .collect()
}

#[test]
fn pods_whose_loss_is_permanent_refuse_the_request_until_it_says_what_to_do() {
    let mut scene = Scenario::with([
        App::bare_pod("bare"),
        App::stateful_set("cache", 1).scratch("cache"),
        App::stateful_set("disk", 1).scratch("cache").disk(Disk::HostPath),
        App::stateful_set("db", 1),
    ]);
    assert_eq!(
        refused(&mut scene, json!({})),
        ["bare: pods.unreplicated", "cache-0: pods.local_storage", "disk-0: pods.local_storage pods.local_volume"]
    );
    assert_eq!(
        refused(&mut scene, json!({"pods": {"local_storage": "evict"}})),
        ["bare: pods.unreplicated", "disk-0: pods.local_volume"]
    );
    scene.drain(json!({"pods": {"unreplicated": "leave", "local_storage": "evict", "local_volume": "evict"}}));
    scene.run_until(DrainState::Done);
    assert_eq!((scene.pods_on("a"), scene.pod_state("bare")), (vec!["bare"], PodState::Left));
}

#[test]
fn one_unknown_node_or_a_selector_without_a_match_refuses_the_request() {
    let mut scene = Scenario::with([]);
    let unknown = scene.try_drain(json!({"nodes": ["a", "misspelt"]}));
    assert!(matches!(unknown, Err(Refusal::UnknownNodes(names)) if names == ["misspelt".into()]));
    assert!(matches!(scene.try_drain(json!({"selector": "pool=none"})), Err(Refusal::NoMatch(_))));
}

#[test]
fn a_label_that_no_node_has_cannot_separate_them() {
    let refusal = Scenario::with([]).try_drain(json!({"one_at_a_time_by": "zoen"}));
    assert!(matches!(refusal, Err(Refusal::Invalid(invalid)) if invalid.field == "one_at_a_time_by"));
}

#[test]
fn a_request_for_every_schedulable_node_needs_consent_which_also_lifts_keep_serving() {
    let mut scene = Scenario::with([App::stateful_set("db", 2)]);
    scene.cordon("spare");
    assert!(matches!(scene.try_drain(json!({})), Err(Refusal::EmptyCluster)));
    scene.drain(json!({"allow_empty_cluster": true}));
    scene.run_until(DrainState::Done);
    assert_eq!(scene.calls(Evict), [("db-0", 1.0), ("db-1", 1.0)]);
}

#[test]
fn a_rolling_drain_empties_the_cluster_only_if_all_nodes_are_out_at_once() {
    let mut scene = Scenario::with([]);
    let rolling = |max_parallel| json!({"nodes": ["a", "spare"], "mode": "rolling", "max_parallel": max_parallel});
    assert!(matches!(scene.try_drain(rolling(2)), Err(Refusal::EmptyCluster)));
    assert!(scene.try_drain(rolling(1)).is_ok());
}

#[test]
fn a_selector_starts_with_the_slowest_node() {
    let mut scene = Scenario::with([
        App::job("one").on(&["a"]),
        App::deployment("web", 2).on(&["b"]),
        App::stateful_set("db", 1).on(&["c"]),
    ]);
    scene.drain(json!({"selector": "kubernetes.io/hostname!=spare", "max_parallel": 1}));
    scene.run_until(DrainState::Done);
    let mut nodes: Vec<_> = scene.nodes().collect();
    nodes.sort_by_key(|node| node.started_at);
    assert_eq!(nodes.iter().map(|node| &*node.target.name).collect::<Vec<_>>(), ["c", "b", "a"]);
}

#[test]
fn a_node_with_another_installations_mark_can_only_be_taken_over() {
    let (own, other, drain) = (InstallationId(Uuid::nil()), InstallationId(Uuid::max()), DrainId(Uuid::max()));
    let unsigned = Node::default().marks.cordoned_for(drain);
    let check = |marks, on_conflict: &str| {
        let node = Node { name: "a".into(), marks, ..Node::default() };
        check_installation(&request(json!({"on_conflict": on_conflict})), own, &[&Node::default(), &node])
    };
    for on_conflict in ["fail", "attach"] {
        let refusal = check(unsigned.clone().signed_by(other), on_conflict);
        assert!(
            matches!(refusal, Err(Refusal::HeldElsewhere { drain: named, nodes }) if named == drain && nodes == ["a".into()])
        );
    }
    assert!(check(unsigned.clone().signed_by(other), "take_over").is_ok());
    assert!(check(unsigned.clone().signed_by(own), "fail").is_ok());
    assert!(check(unsigned, "fail").is_ok());
}
