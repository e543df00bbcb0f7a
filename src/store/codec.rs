//! Turns rows into events and views, and values into columns.

use std::ops::Deref;

use jiff_sqlx::Timestamp;
use sqlx::FromRow;
use uuid::Uuid;

use super::{
    format::{FORMAT, decode},
    paging::RowSize,
};
use crate::{
    domain::{
        drain::{Drain, event::Recorded},
        names::{DrainId, PodRef},
    },
    engine::ports::StoreError,
    wire::{Blocker, DrainStatus, EventView, NodeView},
};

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
            unknown: Default::default(),
        })
    }
}

/// The column `concerns`. It is separate from `status`, because it is larger and changes less often.
pub fn blockers_and_warnings(drain: &Drain) -> Result<String, StoreError> {
    let DrainStatus { blockers, blocker_counts, warnings, .. } = DrainStatus::of(drain);
    Ok(serde_json::to_string(&(blockers, blocker_counts, warnings))?)
}

pub fn drain_status(status: &str, concerns: &str) -> Result<DrainStatus, StoreError> {
    let (mut blockers, blocker_counts, warnings): (Vec<_>, _, _) = serde_json::from_str(concerns)?;
    add_subjects(&mut blockers);
    Ok(DrainStatus { blockers, blocker_counts, warnings, ..serde_json::from_str(status)? })
}

pub fn node_view(view: &str) -> Result<NodeView, StoreError> {
    let mut node: NodeView = serde_json::from_str(view)?;
    add_subjects(&mut node.blockers);
    Ok(node)
}

/// The projections that release 0.1.0 stored have no subjects.
fn add_subjects(blockers: &mut [Blocker]) {
    for blocker in blockers.iter_mut().filter(|blocker| blocker.subject.is_none()) {
        blocker.subject = Some(blocker.key().subject);
    }
}

/// Postgres has no unsigned integers.
pub fn signed(number: u64) -> i64 {
    i64::try_from(number).unwrap_or(i64::MAX)
}

/// Names, to bind as an array.
pub fn texts<'a, T: Deref<Target = str> + 'a>(names: impl IntoIterator<Item = &'a T>) -> Vec<String> {
    names.into_iter().map(|name| name.to_string()).collect()
}
