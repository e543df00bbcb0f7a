//! Timeouts on the real clock. The domain's tests cover when a timeout is paused, and exactly when it runs out.

use std::time::Duration;

use ebbtide_sandbox::Drain;
use serde_json::{Value, json};

use crate::support::{Stage, amend, assert_mentions, frozen_db};

/// A drain whose timeout is shortened only once its budget blocks it, so a slow machine cannot change the outcome.
#[track_caller]
fn timing_out(stage: &Stage, options: Value) -> Drain {
    let drain = stage.drain_with(options);
    drain.is_blocked_by("budget_never_allows", &[]);
    amend(stage, &drain, json!({"timeout": "3s"})).ok();
    drain
}

#[test]
fn a_node_that_runs_out_of_time_fails_and_loses_no_pod_afterwards() {
    let stage = frozen_db();
    let drain = timing_out(&stage, json!({}));
    assert_mentions(&drain.ends("failed")["error"], &[stage.node.name()]);
    assert_eq!(drain.phase(&stage.node), "failed");

    stage.remove_budget("frozen");
    stage.give_the_server_a_turn();
    assert!(stage.node.is_cordoned() && stage.stopped("db").is_empty());
}

#[test]
fn on_timeout_force_deletes_what_remains_with_its_own_grace_period() {
    let stage = frozen_db();
    let drain = timing_out(&stage, json!({"on_timeout": "force"}));
    assert_mentions(&drain.ends("done")["warnings"], &["timed_out", "on_timeout is force"]);
    stage.assert_empty();
    stage.catch_up();
    assert_eq!(stage.stopped("db")[0].grace, Some(Duration::from_secs(30)));
    assert_eq!(drain.records("node_timed_out")["data"]["action"], "force");
    assert_eq!(drain.records("deletion_requested")["data"]["grace_seconds"], 30);
}
