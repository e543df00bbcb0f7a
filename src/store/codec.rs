//! Events and views as rows, and back.

use jiff_sqlx::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;
use sqlx::{FromRow, Row, postgres::PgRow};
use uuid::Uuid;

use crate::{
    domain::{
        drain::Drain,
        event::{Event, Recorded},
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
    let (actor, kind, data): (&str, &str, &str) = (row.try_get(3)?, row.try_get(4)?, row.try_get(5)?);
    let text = [r#"{"type":""#, kind, r#"","data":"#, data, "}"].concat();
    let event = match (row.try_get::<Option<&str>, _>(6)?, pod_ref(row.try_get(7)?, row.try_get(8)?, row.try_get(9)?)) {
        (Some(node), Some(pod)) => Event::Pod(node.into(), pod, serde_json::from_str(&text)?),
        (Some(node), None) => Event::Node(node.into(), serde_json::from_str(&text)?),
        (None, _) => Event::Drain(serde_json::from_str(&text)?),
    };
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
pub struct EventRow {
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

impl EventRow {
    pub fn into_view(self) -> Result<EventView, StoreError> {
        Ok(EventView {
            pod: pod_ref(self.namespace.as_deref(), self.pod.as_deref(), self.pod_uid.as_deref()),
            position: self.position.unsigned_abs(),
            drain: DrainId(self.drain),
            seq: self.seq.unsigned_abs(),
            kind: self.kind,
            time: self.time.to_jiff(),
            actor: self.actor.into(),
            requester: self.requester.into(),
            reason: self.reason,
            cluster: self.cluster.into(),
            node: self.node.map(Into::into),
            data: serde_json::from_str(&self.data)?,
        })
    }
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
