//! Responses for unit tests to start from.

use jiff::Timestamp;
use serde_json::{Value, from_value, json};

use super::{blocker::Blocker, blocker_group::BlockerGroup, drain::DrainView, event::EventView, progress::Progress};

pub fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

/// It holds one pod on the node `n0` since second 10, and is neither hopeless nor routine.
pub fn blocker(code: &str, cause: Value) -> Blocker {
    let fields = json!({
        "code": code, "cause": cause, "node": "n0", "pods": [], "pod_count": 1, "since": at(10),
        "message": code, "remedy": "wait", "hopeless": false, "routine": false,
    });
    from_value(fields).unwrap()
}

/// It was requested at second 0, and last made progress at second 5.
pub fn running(blockers: &[Blocker]) -> DrainView {
    let groups = BlockerGroup::all_of(blockers);
    let fields = json!({
        "id": uuid::Uuid::nil(), "state": "running", "wish": "run", "version": 1, "cluster": "default",
        "requester": "admin", "requested_at": at(0), "progressed_at": at(5), "progress": Progress::default(),
        "blockers": blockers, "blocker_counts": {}, "blocker_groups": groups, "blocker_group_count": groups.len(),
        "warnings": [], "warning_count": 0, "request": {},
    });
    from_value(fields).unwrap()
}

/// Its actor is `ann`.
pub fn event(kind: &str, node: Option<&str>, data: &Value) -> EventView {
    let fields = json!({
        "position": 1, "drain": uuid::Uuid::nil(), "seq": 1, "type": kind, "time": at(0), "actor": "ann",
        "requester": "ann", "cluster": "default", "node": node, "data": data,
    });
    from_value(fields).unwrap()
}
