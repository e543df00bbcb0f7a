//! PodDisruptionBudgets, as far as watches can foresee their answer.

use ebbtide_sandbox::{App, Hold, text};
use serde_json::json;

use crate::support::{Stage, assert_mentions, column, db, movable, time};

#[test]
fn a_budget_is_used_to_the_full_and_never_found_by_being_refused() {
    let stage = Stage::with([db(6)]);
    stage.add_budget("db", "db", json!({"maxUnavailable": 2}));
    stage.hold(Hold::Start, "db");
    let drain = stage.drain();
    stage.wait_for_stops("db", 2);
    stage.give_the_server_a_turn();
    stage.assert_answers("db", &[201; 2]);

    stage.remove_hold(Hold::Start, "db");
    drain.ends("done");
    stage.catch_up();
    assert_eq!(stage.fewest_serving("db"), 4);
    stage.assert_answers("db", &[201; 6]);
}

#[test]
fn a_spent_budget_is_shown_as_data_and_holds_up_no_other_pod() {
    let stage = Stage::with([db(3), App::stateful_set("queue", 2)]);
    stage.add_budget("quorum", "db", json!({"minAvailable": 2}));
    stage.hold(Hold::Start, "db");
    let drain = stage.drain();
    stage.wait_for_stops("db", 1);
    stage.wait_for_stops("queue", 2);

    let blocker = drain.is_blocked_by("budget_exhausted", &["quorum"]);
    assert_eq!((&blocker["node"], &blocker["hopeless"]), (&json!(stage.node.name()), &json!(false)));
    assert_eq!(blocker["pod_count"], 2);
    assert_eq!(column(blocker["pods"].as_array().unwrap(), "namespace"), [stage.name(); 2]);
    assert_mentions(&blocker["cause"], &["quorum"]);
    assert!(!text(&blocker["message"]).is_empty() && !text(&blocker["remedy"]).is_empty());
    assert!(time(&blocker["since"]) >= time(&drain.records("drain_requested")["time"]));

    stage.remove_hold(Hold::Start, "db");
    drain.ends("done");
}

#[test]
fn overlapping_budgets_are_both_named_until_one_is_removed() {
    let stage = Stage::with([db(1), movable("free")]);
    stage.add_budget("by-team", "db", json!({"maxUnavailable": 1}));
    let expression = json!({"key": "app", "operator": "In", "values": ["db", "queue"]});
    stage.add_budget("by-policy", "db", json!({"selector": {"matchExpressions": [expression]}, "maxUnavailable": 1}));
    let drain = stage.drain();

    drain.is_blocked_by("overlapping_budgets", &["by-team", "by-policy", "db-0"]);
    stage.wait_for_stops("free", 1);
    assert!(stage.stopped("db").is_empty());
    stage.remove_budget("by-team");
    drain.ends("done");
}

#[test]
fn a_budget_without_a_selector_guards_no_pod_and_an_empty_selector_guards_all() {
    let stage = Stage::with([db(1)]);
    stage.add_budget("nobody", "db", json!({"selector": null, "maxUnavailable": 0}));
    stage.add_budget("everybody", "db", json!({"selector": {}, "maxUnavailable": 0}));
    let drain = stage.drain();
    assert_eq!(drain.is_blocked_by("budget_never_allows", &["everybody", "db-0"])["hopeless"], true);
    stage.wait_for_answer("db", 429);
    stage.remove_budget("everybody");
    drain.ends("done");
}

#[test]
fn unready_pods_wait_until_their_budget_lets_unhealthy_pods_go() {
    let stage = Stage::with([db(3).never_ready()]);
    stage.add_budget("db", "db", json!({"maxUnavailable": 1}));
    let drain = stage.drain();

    assert_mentions(&drain.is_blocked_by("budget_unhealthy_pods", &[])["remedy"], &["AlwaysAllow"]);
    stage.edit_budget("db", json!({"unhealthyPodEvictionPolicy": "AlwaysAllow"}));
    drain.ends("done");
    stage.assert_empty();
}

#[test]
fn unready_and_pending_pods_pass_a_budget_that_is_met_but_allows_nothing() {
    let stage = Stage::with([movable("unready").label("tier", "db").never_ready()]);
    stage.run([movable("healthy").label("tier", "db").on(&stage.spare)]);
    stage.hold(Hold::Start, "pending");
    stage.create(&movable("pending").label("tier", "db").on(&stage.node));
    stage.add_budget("db", "healthy", json!({"selector": {"matchLabels": {"tier": "db"}}, "minAvailable": 1}));

    stage.drain().ends("done");
    stage.assert_answers("", &[201; 2]);
}

#[test]
fn a_budget_that_kubernetes_cannot_count_is_named() {
    let stage = Stage::with([App::job("report")]);
    stage.add_budget("uncountable", "report", json!({"maxUnavailable": 1}));
    let drain = stage.drain();
    drain.is_blocked_by("budget_never_allows", &["uncountable"]);
    stage.remove_budget("uncountable");
    drain.ends("done");
}

#[test]
fn an_eviction_that_was_charged_and_never_happened_is_named_as_the_cause() {
    let stage = Stage::with([db(2)]);
    stage.add_budget("db", "db", json!({"maxUnavailable": 1}));
    // The API server spends the budget first, and looks at the UID afterwards.
    let cut_off = json!({
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": "db-0"},
        "deleteOptions": {"preconditions": {"uid": "another"}},
    });
    assert_eq!(stage.api().post(&stage.path("pods/db-0/eviction"), &cut_off).send().status, 409);

    let blocker = stage.drain().is_blocked_by("budget_exhausted", &["refunds it after two minutes"]);
    assert_eq!(blocker["cause"]["budget"]["charged"], 1);
}
