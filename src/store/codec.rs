//! Events and views as rows, and back.

use std::ops::Deref;

use jiff_sqlx::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;
use sqlx::FromRow;
use uuid::Uuid;

use super::paging::RowSize;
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

/// Only the columns that a replay needs, because it reads hundreds of thousands of rows.
pub struct HistoryRow {
    pub seq: i64,
    pub time: Timestamp,
    pub format: i16,
    pub actor: String,
    pub kind: String,
    pub data: String,
    pub node: Option<String>,
    pub namespace: Option<String>,
    pub pod: Option<String>,
    pub pod_uid: Option<String>,
}

impl HistoryRow {
    pub fn into_recorded(self) -> Result<Recorded, StoreError> {
        if self.format != FORMAT {
            return Err(StoreError::Unreadable(format!("event {} is of a later release of Ebbtide", self.seq)));
        }
        let pod = pod_ref(self.namespace.as_deref(), self.pod.as_deref(), self.pod_uid.as_deref());
        Ok(Recorded {
            seq: self.seq.unsigned_abs(),
            time: self.time.to_jiff(),
            actor: self.actor.as_str().into(),
            event: decode(&self.kind, &self.data, self.node.as_deref(), pod)?,
        })
    }
}

fn pod_ref(namespace: Option<&str>, name: Option<&str>, uid: Option<&str>) -> Option<PodRef> {
    Some(PodRef { namespace: namespace?.into(), name: name?.into(), uid: uid?.into() })
}

#[derive(FromRow)]
pub struct EventRow {
    pub position: i64,
    pub drain: Uuid,
    pub seq: i64,
    pub time: Timestamp,
    pub kind: String,
    pub actor: String,
    pub requester: String,
    pub cluster: String,
    pub node: Option<String>,
    pub namespace: Option<String>,
    pub pod: Option<String>,
    pub pod_uid: Option<String>,
    pub data: String,
    pub reason: Option<String>,
}

impl RowSize for EventRow {
    fn bytes(&self) -> usize {
        self.data.len() + self.reason.as_ref().map_or(0, String::len)
    }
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

/// Names, to bind as an array.
pub fn texts<'a, T: Deref<Target = str> + 'a>(names: impl IntoIterator<Item = &'a T>) -> Vec<String> {
    names.into_iter().map(|name| name.to_string()).collect()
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
