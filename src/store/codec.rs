//! Events as rows, and rows as events.

use jiff_sqlx::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;
use sqlx::FromRow;
use uuid::Uuid;

use crate::{
    domain::{
        event::{Event, Recorded},
        names::{DrainId, PodRef},
        view::EventView,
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

macro_rules! select_events {
    ($rest:literal) => {
        concat!(
            "SELECT position, drain, seq, time, type AS kind, format, actor, requester, cluster, node, namespace, pod, ",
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
    format: i16,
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
    fn take_pod(&mut self) -> Option<PodRef> {
        Some(PodRef {
            namespace: self.namespace.take()?.into(),
            name: self.pod.take()?.into(),
            uid: self.pod_uid.take()?.into(),
        })
    }

    pub fn into_recorded(mut self) -> Result<Recorded, StoreError> {
        if self.format != FORMAT {
            return Err(StoreError::Unreadable(format!("event {} is of a later release of Ebbtide", self.position)));
        }
        let text = format!(r#"{{"type":"{}","data":{}}}"#, self.kind, self.data);
        let event = match (self.node.take(), self.take_pod()) {
            (Some(node), Some(pod)) => Event::Pod(node.into(), pod, serde_json::from_str(&text)?),
            (Some(node), None) => Event::Node(node.into(), serde_json::from_str(&text)?),
            (None, _) => Event::Drain(serde_json::from_str(&text)?),
        };
        Ok(Recorded { seq: self.seq.unsigned_abs(), time: self.time.to_jiff(), actor: self.actor.into(), event })
    }

    pub fn into_view(mut self) -> Result<EventView, StoreError> {
        Ok(EventView {
            pod: self.take_pod(),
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

/// Postgres has no unsigned integers.
pub fn signed(number: u64) -> i64 {
    i64::try_from(number).unwrap_or(i64::MAX)
}
