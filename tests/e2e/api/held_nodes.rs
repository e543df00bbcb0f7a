//! A plan for nodes that another drain holds.

use serde_json::json;

use crate::support::{Stage, assert_mentions};

#[test]
fn a_plan_shows_the_drain_in_its_way_unless_it_would_attach_or_take_over() {
    let stage = Stage::with([]);
    let holder = stage.delayed_drain();
    let plan = |on_conflict: &str| {
        stage
            .server
            .api()
            .post("/v1/plans", &stage.request(json!({"on_conflict": on_conflict})))
            .ok()
    };
    let refused = plan("fail");
    assert_eq!((&refused["accepted"], &refused["blockers"][0]["code"]), (&json!(false), &json!("nodes_held")));
    assert_eq!(refused["blockers"][0]["cause"], json!({"drain": holder.id(), "nodes": [stage.node.name()]}));
    let printed = stage.server.cli(&["plan", stage.node.name()]).output().unwrap();
    assert_mentions(&String::from_utf8_lossy(&printed.stdout), &["Held by other drains", holder.id()]);
    for on_conflict in ["attach", "take_over"] {
        assert_eq!(plan(on_conflict)["accepted"], true);
    }
    stage.end_delay();
    holder.ends("done");
    assert_eq!(plan("fail")["accepted"], true);
}
