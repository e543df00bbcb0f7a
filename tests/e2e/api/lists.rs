//! What a list or a stream picks, and how much of it comes at once.

use ebbtide_sandbox::text;
use serde_json::json;

use crate::support::{Stage, follow, movable, streamed};

#[test]
fn drains_are_found_by_either_end_of_their_id_and_by_a_label_with_spaces() {
    let stage = Stage::with([]);
    let drain = stage.drain_with(json!({"labels": {"team": "db"}}));
    let (api, id) = (stage.server.api(), drain.id());
    let found = |name, value: &str| api.get("/v1/drains").query(name, value).ok()["items"].as_array().unwrap().len();
    let parts = [&id[..8], &id[28..], &id.to_uppercase(), &id[9..18], "%"];
    assert_eq!(parts.map(|part| found("id_part", part)), [1, 1, 1, 0, 0]);
    assert_eq!(found("label", "team = db"), 1);
}

#[test]
fn large_events_come_a_few_at_a_time_and_none_is_lost() {
    let stage = Stage::with([]);
    let large = "INSERT INTO events (position, drain, seq, time, type, format, actor, requester, cluster, data)
        SELECT n, gen_random_uuid(), 2, now(), 'failed', 1, 'a', 'a', 'other', json_build_object('error', repeat('x', 1 << 20))
        FROM generate_series(1, 9) n; UPDATE last_position SET position = 9";
    stage.database.query(large).unwrap();
    let api = stage.server.api();
    let page = api.get("/v1/events").ok();
    assert_eq!((page["items"].as_array().unwrap().len(), text(&page["next"])), (4, "4".into()));
    assert_eq!(api.list("/v1/events", 100).len(), 9);
    let positions = streamed(follow(api, "/v1/events")).take(9).filter_map(|event| event["position"].as_u64());
    assert!(positions.eq(1..=9));
}

#[test]
fn a_filtered_stream_gives_what_a_search_gives() {
    let stage = Stage::with([movable("one"), movable("two")]);
    let api = stage.server.api();
    let (node, namespace) = (format!("node={}", stage.node.name()), format!("namespace={}", stage.name()));
    let uid = format!("pod={}", stage.pods("two")[0].uid);
    let filters =
        ["type=pod_gone,done", "actor=ebbtide", "requester=admin&cluster=default", "pod=one", &uid, &node, &namespace];
    let streams = filters.map(|filter| follow(api, &format!("/v1/events?{filter}")));
    stage.drain().ends("done");
    for (filter, stream) in filters.into_iter().zip(streams) {
        let found = api.list(&format!("/v1/events?{filter}"), 100);
        assert!(!found.is_empty(), "{filter}");
        assert_eq!(streamed(stream).take(found.len()).collect::<Vec<_>>(), found, "{filter}");
    }
}
