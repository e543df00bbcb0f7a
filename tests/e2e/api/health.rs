//! Every answer that holds a drain has its health, its actions and its grouped blockers.

use ebbtide_sandbox::{Drain, wait};
use serde_json::{Value, json};

use crate::support::{DELAY, Stage, amend};

#[test]
fn a_drain_has_its_health_actions_and_groups_wherever_it_is_sent() {
    let stage = Stage::with([]);
    let nodes = [stage.node.name(), stage.spare.name()];
    stage.node.annotate(DELAY, "");
    stage.spare.annotate(DELAY, "");
    let request = json!({"nodes": nodes, "allow_empty_cluster": true});
    let api = stage.server.api();
    assert_eq!(api.post("/v1/plans", &request).ok()["blocker_groups"][0]["nodes"], json!(nodes));

    let created = api.post("/v1/drains", &request).ok();
    assert_eq!(
        created["health"],
        json!({"code": "queued", "since": created["requested_at"], "needs_attention": false})
    );
    let drain = Drain::new(api, &created);
    wait::until("both nodes are blocked", || drain.read()["blocker_counts"]["delay_annotation"] == 2);

    let changed = amend(&stage, &drain, json!({"timeout": "1h"})).ok();
    for shown in [&drain.read(), &api.list("/v1/drains", 10)[0], &changed] {
        let group = &shown["blocker_groups"][0];
        assert_eq!((&group["code"], &group["node_count"]), (&json!("delay_annotation"), &json!(2)));
        assert_eq!(shown["health"], json!({"code": "blocked", "since": group["since"], "needs_attention": true}));
        assert_eq!(shown["actions"], json!(["pause", "change", "cancel"]));
    }

    let paused = drain.command("pause", &Value::Null).ok();
    assert_eq!(paused["health"]["code"], "pausing");
    assert_eq!(paused["actions"], json!(["resume", "change", "cancel"]));
}
