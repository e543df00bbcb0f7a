use jiff::Timestamp;
use serde_json::{Value, from_value, json};
use uuid::Uuid;

use super::{
    blocker::Blocker,
    codes::DesiredState,
    drain::DrainView,
    pod::PodView,
    query::DrainQuery,
    tokens::{TokenRequest, TokenView},
    tolerant::Open,
};
use crate::domain::{
    access::Role,
    drain::{
        Drain,
        command::{Command, Rejection},
        event::{DrainEvent, Event, Recorded, Requested},
    },
    names::DrainId,
};

fn drain_with_request(request: Value) -> DrainView {
    let requested =
        Requested { cluster: "default".into(), request: Default::default(), nodes: Vec::new(), idempotency: None };
    let event = Event::Drain(DrainEvent::DrainRequested(Box::new(requested)));
    let first = Recorded { seq: 1, time: Timestamp::UNIX_EPOCH, actor: "admin".into(), event };
    let drain = Drain::begin(DrainId(Uuid::nil()), &first).unwrap();
    DrainView { request: from_value(request).unwrap(), ..DrainView::of(&drain) }
}

fn apply(drain: &mut DrainView, command: &Command) -> Result<Option<Event>, Rejection> {
    drain.apply_command(command, None, None, None)
}

#[test]
fn a_drain_with_an_unknown_request_field_can_be_cancelled_but_not_changed() {
    let request = json!({"nodes": ["a"], "window": "night"});
    let mut drain = drain_with_request(request.clone());
    let change = Command::Amend(from_value(json!({"timeout": "1h"})).unwrap(), Role::Admin);
    assert!(matches!(apply(&mut drain, &change), Err(Rejection::WrongState(_))));
    assert!(apply(&mut drain, &Command::Cancel).unwrap().is_some());
    assert_eq!((&drain.status.wish, drain.status.version), (&DesiredState::Cancel.into(), 2));
    assert_eq!(json!(drain.request), request);
}

#[test]
fn a_drain_in_an_unknown_state_takes_no_command() {
    let mut drain = drain_with_request(json!({"nodes": ["a"]}));
    drain.status.state = Open::Unknown("scheduled".into());
    assert!(apply(&mut drain, &Command::Pause(None)).unwrap_err().to_string().contains("scheduled"));
    assert_eq!(drain.status.version, 1);
}

#[test]
fn a_blocker_without_a_subject_gets_it_from_its_cause() {
    let blocker = json!({
        "code": "volumes_attached", "cause": {"volumes": ["pv-1"]}, "pods": [], "pod_count": 0,
        "since": Timestamp::UNIX_EPOCH, "message": "", "remedy": "", "hopeless": false, "routine": true,
    });
    assert_eq!(from_value::<Blocker>(blocker).unwrap().key().subject, "pv-1");
}

#[test]
fn a_pod_of_a_later_release_is_written_again_unchanged() {
    let pod = json!({
        "namespace": "shop", "name": "db-0", "uid": "1", "node": "a", "state": "withdrawing", "action": "switch_over",
        "reason": "leader", "critical": false, "owner": {"kind": "Rollout", "name": "db", "uid": "2", "group": "argo"},
        "eviction_requested_at": null, "gone_at": null, "rank": 3,
    });
    let text = serde_json::to_string(&from_value::<PodView>(pod.clone()).unwrap()).unwrap();
    assert_eq!(text.len(), pod.to_string().len(), "no field is written twice: {text}");
    assert_eq!(text.parse::<Value>().unwrap(), pod);
}

#[test]
fn a_token_with_an_unknown_role_allows_nothing() {
    let token = json!({"name": "ci", "role": "auditor", "created_by": "admin", "created_at": Timestamp::UNIX_EPOCH});
    assert_eq!(from_value::<TokenView>(token).unwrap().identity(), None);
}

#[test]
fn a_callers_own_input_may_not_have_an_unknown_code() {
    assert!(from_value::<DrainQuery>(json!({"state": "scheduled"})).is_err());
    assert!(from_value::<TokenRequest>(json!({"name": "ci", "role": "auditor"})).is_err());
}
