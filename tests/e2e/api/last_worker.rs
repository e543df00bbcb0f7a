//! Requests that would only together leave no schedulable worker.

use std::thread;

use ebbtide_sandbox::wait;
use serde_json::json;

use crate::support::{Stage, add_standby, assert_mentions, problem, refusal_of_both};

#[test]
fn of_simultaneous_requests_to_two_replicas_one_is_refused() {
    let stage = Stage::on_own_cluster([]);
    let (standby, _account) = add_standby(&stage);
    let mut replies = thread::scope(|scope| {
        let asking = [(stage.server.api(), stage.node.name()), (standby.api(), stage.spare.name())]
            .map(|(api, node)| scope.spawn(move || api.post("/v1/drains", &json!({"nodes": [node]})).send()));
        asking.map(|thread| thread.join().unwrap())
    });
    replies.sort_by_key(|reply| reply.status);
    let [accepted, refused] = replies;
    assert!(accepted.is_success(), "{accepted:?}");
    problem(refused, 422, "would_empty_cluster");
}

#[test]
fn a_node_that_is_held_and_not_cordoned_yet_is_out_for_plans_and_drains() {
    let stage = Stage::on_own_cluster([]);
    stage.account.allow_writes_to(&["pods/eviction"]);
    let first = stage.drain();
    let other = || json!({"nodes": [stage.spare.name()]});
    assert_mentions(&refusal_of_both(&stage, other(), 422, "would_empty_cluster")["detail"], &[first.id()]);
    for on_conflict in ["attach", "take_over"] {
        assert_eq!(stage.plan(json!({"on_conflict": on_conflict}))["accepted"], true);
    }
    let second = stage.drain_with(json!({"on_conflict": "take_over"}));

    first.cancel();
    second.cancel();
    wait::until("the other node may go", || stage.ask(other()).is_success());
}
