//! Events and views as rows, and back.

use std::ops::Deref;

use jiff_sqlx::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;
use sqlx::{FromRow, Row, postgres::PgRow};
use uuid::Uuid;

use crate::{
    domain::{
        drain::{
            Drain,
            event::{Event, Recorded},
        },
        names::{DrainId, PodRef},
        view::{DrainStatus, EventView},
    },
    engine::ports::StoreError,
};

/// The version of the events' JSON. It rises only for a change that an older reader would misread.
pub const FORMAT: i16 = 1;

/// An event's type, and its data as JSON.
pub fn encode(event: &Event) -> Result<(String, String), StoreError> {
    #[derive(Deserialize)]
    struct Tagged<'a> {
        #[serde(rename = "type")]
        kind: &'a str,
        #[serde(borrow)]
        data: &'a RawValue,
    }
    let text = match event {
        Event::Drain(event) => serde_json::to_string(event),
        Event::Node(_, event) => serde_json::to_string(event),
        Event::Pod(_, _, event) => serde_json::to_string(event),
    }?;
    let tagged: Tagged<'_> = serde_json::from_str(&text)?;
    Ok((tagged.kind.into(), tagged.data.get().into()))
}

fn decode(kind: &str, data: &str, node: Option<&str>, pod: Option<PodRef>) -> Result<Event, StoreError> {
    let text = [r#"{"type":""#, kind, r#"","data":"#, data, "}"].concat();
    Ok(match (node, pod) {
        (Some(node), Some(pod)) => Event::Pod(node.into(), pod, serde_json::from_str(&text)?),
        (Some(node), None) => Event::Node(node.into(), serde_json::from_str(&text)?),
        (None, _) => Event::Drain(serde_json::from_str(&text)?),
    })
}

/// Only what [`recorded`] reads, in its order: a replay reads hundreds of thousands of rows.
macro_rules! select_history {
    ($rest:literal) => {
        concat!("SELECT seq, time, format, actor, type, data::text, node, namespace, pod, pod_uid FROM events ", $rest)
    };
}
pub(super) use select_history;

pub fn recorded(row: &PgRow) -> Result<Recorded, StoreError> {
    let (seq, time, format): (i64, Timestamp, i16) = (row.try_get(0)?, row.try_get(1)?, row.try_get(2)?);
    if format != FORMAT {
        return Err(StoreError::Unreadable(format!("event {seq} is of a later release of Ebbtide")));
    }
    let actor: &str = row.try_get(3)?;
    let pod = pod_ref(row.try_get(7)?, row.try_get(8)?, row.try_get(9)?);
    let event = decode(row.try_get(4)?, row.try_get(5)?, row.try_get(6)?, pod)?;
    Ok(Recorded { seq: seq.unsigned_abs(), time: time.to_jiff(), actor: actor.into(), event })
}

fn pod_ref(namespace: Option<&str>, name: Option<&str>, uid: Option<&str>) -> Option<PodRef> {
    Some(PodRef { namespace: namespace?.into(), name: name?.into(), uid: uid?.into() })
}

macro_rules! select_events {
    ($rest:literal) => {
        concat!(
            "SELECT position, drain, seq, time, type AS kind, actor, requester, cluster, node, namespace, pod, ",
            "pod_uid, data::text, (SELECT reason FROM drains WHERE id = drain) AS reason FROM events ",
            $rest
        )
    };
}
pub(super) use select_events;

#[derive(FromRow)]
struct EventRow {
    position: i64,
    drain: Uuid,
    seq: i64,
    time: Timestamp,
    kind: String,
    actor: String,
    requester: String,
    cluster: String,
    node: Option<String>,
    namespace: Option<String>,
    pod: Option<String>,
    pod_uid: Option<String>,
    data: String,
    reason: Option<String>,
}

pub fn event_view(row: &PgRow) -> Result<EventView, StoreError> {
    let row = EventRow::from_row(row)?;
    Ok(EventView {
        pod: pod_ref(row.namespace.as_deref(), row.pod.as_deref(), row.pod_uid.as_deref()),
        position: row.position.unsigned_abs(),
        drain: DrainId(row.drain),
        seq: row.seq.unsigned_abs(),
        kind: row.kind,
        time: row.time.to_jiff(),
        actor: row.actor.into(),
        requester: row.requester.into(),
        reason: row.reason,
        cluster: row.cluster.into(),
        node: row.node.map(Into::into),
        data: serde_json::from_str(&row.data)?,
    })
}

/// The parts of a drain's status that are kept apart from its counts.
pub fn concerns(drain: &Drain) -> Result<String, StoreError> {
    let DrainStatus { blockers, blocker_counts, warnings, .. } = DrainStatus::of(drain);
    Ok(serde_json::to_string(&(blockers, blocker_counts, warnings))?)
}

pub fn drain_status(status: &str, concerns: &str) -> Result<DrainStatus, StoreError> {
    let (blockers, blocker_counts, warnings) = serde_json::from_str(concerns)?;
    Ok(DrainStatus { blockers, blocker_counts, warnings, ..serde_json::from_str(status)? })
}

/// Postgres has no unsigned integers.
pub fn signed(number: u64) -> i64 {
    i64::try_from(number).unwrap_or(i64::MAX)
}

/// Names, to bind as an array.
pub fn texts<'a, T: Deref<Target = str> + 'a>(names: impl IntoIterator<Item = &'a T>) -> Vec<&'a str> {
    names.into_iter().map(|name| &**name).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::domain::drain::event::{DrainEvent, NodeEvent, PodEvent};

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn an_event_is_read_as_it_was_written(text in r#"(?s)(.|["\\{}])*"#, grace_seconds: i64) {
            let pod = PodRef { namespace: "shop".into(), name: text.as_str().into(), uid: "1".into() };
            for event in [
                Event::Drain(DrainEvent::Done {}),
                Event::Drain(DrainEvent::Failed { error: text.clone() }),
                Event::Node("a".into(), NodeEvent::NodeReleaseRequested { reason: Some(text.clone()) }),
                Event::Pod("a".into(), pod.clone(), PodEvent::EvictionRefused { message: text.clone() }),
                Event::Pod("a".into(), pod.clone(), PodEvent::DeletionRequested { grace_seconds }),
            ] {
                let (kind, data) = encode(&event).unwrap();
                let read = decode(&kind, &data, event.node().map(|node| &**node), event.pod().cloned());
                prop_assert_eq!(&read.unwrap(), &event);
            }
        }

        #[test]
        fn an_unknown_type_is_unreadable(kind in "x.*", data in r"\{\}|.*") {
            prop_assert!(matches!(decode(&kind, &data, None, None), Err(StoreError::Unreadable(_))));
        }
    }
}
