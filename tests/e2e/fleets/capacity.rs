//! `reserve_capacity`: placeholder pods that show a node autoscaler the whole demand.

use std::time::Duration;

use ebbtide_sandbox::{App, Autoscaler, Drain, Hold, Node, PodRecord, TestNamespace, text, wait};
use serde_json::{Value, json};

use crate::support::{DELAY, Stage, assert_mentions, column, db, movable, time};

const NAMESPACE: &str = "EBBTIDE_PLACEHOLDER_NAMESPACE";
const ZONE: &str = "topology.kubernetes.io/zone";

/// A stage, and a namespace that holds only its placeholders.
fn stage_with(apps: impl IntoIterator<Item = App>, settings: &[(&str, &str)]) -> (Stage, TestNamespace) {
    let mut stage = Stage::unstarted(apps);
    let home = stage.add_placeholder_namespace();
    stage.server.set(NAMESPACE, home.name());
    for (name, value) in settings {
        stage.server.set(name, value);
    }
    stage.start();
    (stage, home)
}

fn stage_without_room(apps: impl IntoIterator<Item = App>) -> (Stage, TestNamespace) {
    let (stage, home) = stage_with(apps, &[]);
    stage.spare.cordon();
    (stage, home)
}

fn reserving(stage: &Stage, nodes: &[&Node], capacity_timeout: &str) -> Drain {
    let nodes: Vec<_> = nodes.iter().map(|node| node.name()).collect();
    let request =
        json!({"nodes": nodes, "max_parallel": 1, "reserve_capacity": true, "capacity_timeout": capacity_timeout});
    stage.drain_with(request)
}

#[track_caller]
fn wait_for_placeholders(home: &TestNamespace, count: usize) -> Vec<PodRecord> {
    wait::until_some(&format!("there are {count} placeholders"), || {
        let live: Vec<_> = home.all_pods().into_iter().filter(|pod| pod.gone.is_none()).collect();
        (live.len() == count).then_some(live)
    })
}

#[test]
fn the_whole_demand_shows_before_any_pod_moves_also_from_queued_nodes() {
    let (stage, home) = stage_without_room([db(2), movable("once")]);
    let queued = stage.add_node("b");
    stage.run([App::deployment("web", 1).pod_spec(json!({"affinity": {"nodeAffinity": {
        "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": {"matchExpressions": [
            {"key": "kubernetes.io/hostname", "operator": "In", "values": [queued.name()]},
        ]}}],
    }}}))]);
    assert_eq!(queued.pods().len(), 1);
    let drain = reserving(&stage, &[&stage.node, &queued], "10m");
    wait_for_placeholders(&home, 3);
    drain.is_blocked_by("capacity_pending", &["db-0", "db-1", "nodes are available"]);
    assert_eq!(drain.phase(&queued), "queued");
    stage.assert_untouched("db");

    stage.spare.uncordon();
    drain.ends("done");
    wait_for_placeholders(&home, 0);
    assert_eq!(home.all_pods().len(), 3, "a pod that nothing recreates needs no room");
}

#[test]
fn an_autoscaler_adds_all_nodes_before_the_first_pod_stops() {
    let (stage, _) = stage_without_room([]);
    let nodes = [stage.node.clone(), stage.add_node("b"), stage.add_node("c")];
    stage.run([db(3).cpu("20")]);
    for node in &nodes {
        node.annotate(DELAY, "");
    }
    let _autoscaler = Autoscaler::start(&stage, Duration::from_secs(1));
    let drain = stage.drain_with(json!({"nodes": nodes.each_ref().map(Node::name), "reserve_capacity": true}));
    let added = |number| stage.api().get(&format!("/api/v1/nodes/{}-added-{number}", stage.name())).succeeds();
    wait::until("three nodes are added", || added(3));
    stage.assert_untouched("db");

    for node in &nodes {
        node.remove_annotation(DELAY);
    }
    drain.ends("done");
    stage.wait_until_all_serving();
    assert_eq!(stage.fewest_serving("db"), 2);
    assert!(!added(4), "the replacements took other room than was reserved");
}

#[test]
fn a_placeholder_needs_what_its_pod_needs_and_has_none_of_its_labels() {
    let (stage, home) = stage_without_room([]);
    stage.node.set_label(ZONE, "east");
    let (east, linux) = (
        json!({"key": ZONE, "operator": "In", "values": ["east"]}),
        json!({"key": "kubernetes.io/os", "operator": "In", "values": ["linux"]}),
    );
    let terms = |expression: &Value| json!({"nodeSelectorTerms": [{"matchExpressions": [expression]}]});
    let volume = json!({"nfs": {"server": "nfs.invalid", "path": "/"}, "nodeAffinity": {"required": terms(&east)}});
    let required = "requiredDuringSchedulingIgnoredDuringExecution";
    let apart = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "db"}}});
    stage.run([db(1).pod_spec(json!({
        "initContainers": [{"name": "init", "image": "stand-in", "resources": {"requests": {"cpu": "2"}}}],
        "tolerations": [{"key": "dedicated", "operator": "Exists"}],
        "affinity": {"nodeAffinity": {required: terms(&linux)}, "podAntiAffinity": {required: [apart]}},
        "volumes": [stage.add_claim("data", volume)],
    }))]);
    let _drain = reserving(&stage, &[&stage.node], "10m");

    let (placeholder, pod) = (wait_for_placeholders(&home, 1).remove(0).object, stage.pods("db").remove(0).object);
    let spec = &placeholder["spec"];
    assert_eq!(spec["containers"][0]["resources"]["requests"], json!({"cpu": "2", "memory": "134217728"}));
    assert_eq!(spec["nodeSelector"], pod["spec"]["nodeSelector"]);
    assert_eq!(spec["tolerations"], pod["spec"]["tolerations"]);
    let expressions = &spec["affinity"]["nodeAffinity"][required]["nodeSelectorTerms"][0]["matchExpressions"];
    assert_eq!(*expressions, json!([linux, east]));
    let term = &spec["affinity"]["podAntiAffinity"][required][0];
    assert_eq!((&term["labelSelector"], &term["namespaces"]), (&apart["labelSelector"], &json!([stage.name()])));
    assert_eq!(spec["priority"], -10);
    let labels: Vec<_> = placeholder["metadata"]["labels"].as_object().unwrap().keys().collect();
    assert!(labels.iter().all(|key| key.starts_with("ebbtide/")), "{labels:?}");
}

#[test]
fn a_placeholder_keeps_its_room_until_just_before_its_pod_moves() {
    let (stage, home) = stage_with([db(2)], &[]);
    stage.hold(Hold::Start, "db");
    let drain = reserving(&stage, &[&stage.node], "10m");
    stage.wait_for_stops("db", 1);
    drain.is_blocked_by("keep_serving", &[]);
    stage.catch_up();
    assert_eq!(wait_for_placeholders(&home, 1)[0].node.as_deref(), Some(stage.spare.name()));

    stage.remove_hold(Hold::Start, "db");
    drain.ends("done");
    let expected = stage.account.wait_for_evictions(2).into_iter();
    let writes = stage.account.writes();
    let moves = writes.iter().filter(|request| request.verb == "delete" || request.is_eviction());
    // A placeholder that the server's watch still shows is swept once more, and not found.
    let moves: Vec<_> = moves
        .filter(|request| request.status != 404)
        .map(|request| request.name.clone())
        .collect();
    let expected: Vec<_> = expected
        .flat_map(|request| [format!("placeholder-{}", request.pod_uid().unwrap()), request.name.clone()])
        .collect();
    assert_eq!((moves.len(), moves), (4, expected));
}

#[test]
fn a_controller_that_found_no_room_gets_no_placeholders_in_later_drains_or_after_a_restart() {
    let (mut stage, home) = stage_without_room([db(1)]);
    let hasty = |stage: &Stage, node: &Node| {
        stage.drain_with(
            json!({"nodes": [node.name()], "reserve_capacity": true, "capacity_timeout": "2s", "keep_serving": "0%"}),
        )
    };
    let first = hasty(&stage, &stage.node);
    assert_eq!(first.ends("done")["warnings"][0]["code"], "capacity_not_reserved");
    let backoff = first.records("capacity_backed_off");
    assert_eq!(backoff["data"]["controller"]["name"], "db");
    assert_eq!(
        time(&backoff["data"]["until"])
            .duration_since(time(&backoff["time"]))
            .as_secs_f64()
            .round(),
        300.0
    );
    wait_for_placeholders(&home, 0);

    for (name, restart) in [("b", false), ("c", true)] {
        if restart {
            stage.server.terminate();
            stage.start();
        }
        let node = stage.add_node(name);
        stage.wait_until_all_serving();
        let later = hasty(&stage, &node);
        assert_eq!(later.ends("done")["progress"]["pods"]["gone"], 1);
        assert!(later.events_of("placeholder_requested").is_empty());
    }
}

#[test]
fn a_last_pod_with_no_room_gets_a_placeholder_unasked_and_goes_when_a_node_has_joined() {
    let (stage, home) = stage_without_room([db(1)]);
    let drain = stage.drain();
    drain.is_blocked_by("no_room", &["db-0", "autoscaler", "unschedulable"]);
    wait_for_placeholders(&home, 1);
    stage.assert_untouched("db");
    stage.add_node("new");
    drain.ends("done");
    wait_for_placeholders(&home, 0);
}

#[test]
fn placeholders_are_capped_and_swept_on_cancel() {
    let (stage, home) = stage_with([db(5)], &[("EBBTIDE_MAX_PLACEHOLDERS", "2")]);
    stage.node.annotate(DELAY, "");
    let drain = reserving(&stage, &[&stage.node], "10m");
    wait_for_placeholders(&home, 2);
    stage.give_the_server_a_turn();
    drain.cancel();
    drain.ends("cancelled");
    wait_for_placeholders(&home, 0);
    assert_eq!(home.all_pods().len(), 2);
    stage.assert_untouched("db");
}

#[test]
fn a_placeholder_is_in_no_list_or_count_and_holds_no_node_up() {
    let (stage, home) = stage_with([db(1)], &[]);
    stage.node.annotate(DELAY, "");
    let drain = reserving(&stage, &[&stage.node], "10m");
    wait::until("the placeholder is bound", || stage.spare.pods().len() == 1);
    assert_eq!(column(&drain.pods(), "name"), ["db-0"]);

    let request = json!({"nodes": [stage.spare.name()]});
    assert_eq!(stage.server.api().post("/v1/plans", &request).ok()["pods"], json!([]));
    let second = stage.drain_with(request);
    assert_eq!(second.ends("done")["progress"]["pods"]["total"], 0);
    assert!(second.pods().is_empty());
    wait::until("another placeholder asks for room", || home.all_pods().len() == 2);
}

#[test]
fn placeholders_that_no_drain_wants_are_swept_at_start_up() {
    let (mut stage, home) = stage_without_room([db(1)]);
    let drain = reserving(&stage, &[&stage.node], "10m");
    let mut stray = wait_for_placeholders(&home, 1).remove(0).object;
    drain.cancel();
    wait_for_placeholders(&home, 0);
    drain.ends("cancelled");
    stage.server.terminate();
    stray["metadata"] = json!({"name": "stray", "labels": stray["metadata"]["labels"]});
    for scene in [&*stage, &home] {
        scene.api().post(&scene.path("pods"), &stray).ok();
    }
    wait_for_placeholders(&home, 1);

    stage.start();
    wait_for_placeholders(&home, 0);
    assert!(stage.api().get(&stage.path("pods/stray")).succeeds(), "the label alone makes no pod a placeholder");
}

#[test]
fn without_the_namespace_the_drain_warns_and_goes_on() {
    let (stage, _) = stage_with([db(2)], &[(NAMESPACE, "absent")]);
    let drain = reserving(&stage, &[&stage.node], "10m");
    let warnings = drain.ends("done")["warnings"].take();
    assert_eq!(column(warnings.as_array().unwrap(), "code"), ["capacity_not_reserved"]);
    assert_mentions(&text(&warnings[0]["message"]), &["absent", "not found"]);
    assert!(drain.events_of("capacity_backed_off").is_empty());
}
