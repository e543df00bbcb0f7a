//! Kubernetes Events on the node.

use ebbtide_sandbox::{tools, wait};
use serde_json::json;

use crate::support::{Stage, assert_mentions, db};

/// Waits until `kubectl describe node` has an Event with `reason`, and returns Ebbtide's lines.
#[track_caller]
fn events_up_to(stage: &Stage, reason: &str) -> Vec<String> {
    wait::until_some(&format!("kubectl shows {reason}"), || {
        let mut kubectl = tools::command("kubectl").unwrap();
        kubectl
            .env("HOME", stage.server.folder().path())
            .env("KUBECONFIG", stage.cluster().admin_kubeconfig());
        let description = tools::run(kubectl.args(["describe", "node", stage.node.name()])).unwrap();
        let lines = description.split_once("\nEvents:")?.1.lines().filter(|line| line.contains(" ebbtide "));
        Some(lines.map(str::to_owned).collect::<Vec<_>>()).filter(|lines| lines.concat().contains(reason))
    })
}

#[test]
fn kubectl_describe_node_tells_the_story_of_a_drain() {
    let stage = Stage::with([db(1)]);
    stage.add_budget("strict", "db", json!({"maxUnavailable": 0}));
    let drain = stage.drain_with(json!({"reason": "kernel upgrade"}));
    events_up_to(&stage, "DrainBlocked");
    stage.remove_budget("strict");
    drain.ends("done");
    drain.release();

    let events = events_up_to(&stage, "DrainReleased");
    for words in [
        ["Normal", "DrainStarted", "for admin: kernel upgrade"],
        ["Warning", "DrainBlocked", "strict"],
        ["Normal", "Drained", drain.id()],
    ] {
        let lines = events.iter().filter(|line| words.iter().all(|word| line.contains(word)));
        assert_eq!(lines.count(), 1, "{words:?} in {events:#?}");
    }
}

#[test]
fn a_failure_is_a_warning_on_the_node() {
    let stage = Stage::with([db(1)]);
    stage.add_budget("strict", "db", json!({"maxUnavailable": 0}));
    stage.drain_with(json!({"timeout": "2s"})).ends("failed");
    let events = events_up_to(&stage, "DrainFailed");
    assert_mentions(events.iter().find(|line| line.contains("DrainFailed")).unwrap(), &["Warning"]);
}

#[test]
fn a_drain_needs_no_right_to_post_events() {
    let stage = Stage::with([db(1)]);
    stage.account.allow_writes_to(&["nodes", "pods", "pods/eviction"]);
    stage.drain().ends("done");
    wait::until("the server warns", || stage.server.log().contains("Events cannot be posted"));
}
