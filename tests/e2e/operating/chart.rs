//! The Helm chart, installed by helm. No container runs, so the server runs beside the cluster with the pods' rights.

use std::collections::BTreeSet;

use ebbtide_sandbox::{App, Hold, ServiceAccount, chart, text, wait};
use serde_json::{Value, json};

use crate::support::{Stage, column, db, surging_drain, wait_until_unmarked, web};

const HOME: &str = "/api/v1/namespaces/ebbtide";
const PLACEHOLDERS: &str = "placeholders";

/// The release, in a namespace that admits only restricted pods, and a server with its account and settings.
fn installed(apps: impl IntoIterator<Item = App>, mut values: Value) -> Stage {
    let mut stage = Stage::on_own_cluster(apps);
    stage.server.terminate();
    let restricted = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    stage.api().patch(HOME, &restricted).ok();
    values["placeholders"] = json!({"namespace": PLACEHOLDERS, "priorityClass": "room"});
    chart::install(stage.cluster(), &values).unwrap();
    stage.account = ServiceAccount::existing(stage.cluster(), chart::RELEASE);
    stage.server.set("KUBECONFIG", stage.account.kubeconfig());
    for variable in replicas(&stage)[0]["spec"]["containers"][0]["env"].as_array().unwrap() {
        if text(&variable["name"]).contains("PLACEHOLDER") {
            stage.server.set(&text(&variable["name"]), text(&variable["value"]));
        }
    }
    stage.start();
    stage
}

/// The release's two pods, once both run.
#[track_caller]
fn replicas(stage: &Stage) -> Vec<Value> {
    wait::until_some("two replicas run", || {
        let pods = stage.api().get(&format!("{HOME}/pods")).ok()["items"].as_array()?.clone();
        (pods.len() == 2 && pods.iter().all(|pod| pod["status"]["phase"] == "Running")).then_some(pods)
    })
}

fn hosts(stage: &Stage) -> BTreeSet<String> {
    column(replicas(stage).iter().map(|pod| &pod["spec"]), "nodeName").into_iter().collect()
}

fn may(stage: &Stage, verb: &str, resource: &str, namespace: &str) -> bool {
    let attributes = json!({"verb": verb, "resource": resource, "namespace": namespace});
    let review = json!({"spec": {"user": stage.account.user(), "resourceAttributes": attributes}});
    stage.api().post("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review).ok()["status"]["allowed"] == true
}

/// Each verb with each resource that the chart grants.
fn granted() -> BTreeSet<(String, String)> {
    let list = |names: &Value| names.as_array().unwrap().iter().map(text).collect::<Vec<_>>();
    let mut pairs = BTreeSet::new();
    for rule in chart::rules() {
        for verb in list(&rule["verbs"]) {
            pairs.extend(list(&rule["resources"]).into_iter().map(|resource| (verb.clone(), resource)));
        }
    }
    pairs
}

#[test]
fn drains_need_every_right_that_the_chart_grants_and_no_other() {
    let mut stage = installed([web(1), db(1)], json!({}));
    stage.add_budget("db", "db", json!({"maxUnavailable": 0}));
    let (cancelled, _) = surging_drain(&stage, json!({}));
    cancelled.cancel();
    cancelled.ends("cancelled");
    cancelled.records("pod_handed_back");
    wait_until_unmarked(&stage.node);
    stage.remove_hold(Hold::Start, "web");

    let drain = stage.drain_with(json!({"reserve_capacity": true}));
    drain.records("eviction_requested");
    let held = text(&stage.pods("db")[0].object["metadata"]["uid"]);
    drain.command(&format!("pods/{held}/force"), &json!({})).ok();
    drain.ends("done");
    stage.assert_empty();

    // A watch is audited when it ends.
    stage.server.terminate();
    let used = || {
        stage
            .account
            .requests()
            .into_iter()
            .map(|request| (request.verb, request.resource))
            .collect::<BTreeSet<_>>()
    };
    wait::until("each right was used", || used() == granted());
    let forbidden: Vec<_> = stage.account.requests().into_iter().filter(|request| request.status == 403).collect();
    assert!(forbidden.is_empty(), "{forbidden:?}");
    assert!(!may(&stage, "create", "pods", "ebbtide") && !may(&stage, "create", "events", "ebbtide"));
}

#[test]
fn restricted_replicas_run_on_two_nodes_and_can_be_drained_off_one() {
    let values = json!({"tls": {"secret": "certificate"}, "secrets": ["hooks"], "env": {"RUST_LOG": "info"}});
    let stage = installed([], values);
    assert_eq!(hosts(&stage).len(), 2);
    stage.drain().ends("done");
    assert_eq!(hosts(&stage), BTreeSet::from([stage.spare.name().to_owned()]));
}

#[test]
fn without_the_rights_to_patch_and_delete_pods_a_drain_still_evicts_them() {
    let stage = installed([web(1)], json!({"rbac": {"replaceFirst": false, "force": false}}));
    assert!(!may(&stage, "patch", "pods", stage.name()) && !may(&stage, "delete", "pods", stage.name()));
    assert!(may(&stage, "delete", "pods", PLACEHOLDERS));
    stage.drain().ends("done");
    stage.assert_empty();
}
