//! Turns rows into events and views, and values into columns.

use std::ops::Deref;

use jiff_sqlx::Timestamp;
use serde::{Deserialize, Serialize};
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
    wire::{Blocker, BlockerGroup, DrainStatus, EventView, NodeView},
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

/// The first blocker in the column `concerns` also carries the drain's blocker groups.
///
/// The column must stay an array of three, because replicas of release 0.1.0 read it during an upgrade. They ignore
/// this field, and drop it when they write the column. So the groups are never older than the blockers.
#[derive(Serialize, Deserialize)]
struct StoredBlocker {
    #[serde(skip_serializing_if = "Option::is_none")]
    groups: Option<(Vec<BlockerGroup>, usize)>,
    #[serde(flatten)]
    blocker: Blocker,
}

/// The column `concerns`. It is separate from `status`, because it is larger and changes less often.
pub fn blockers_and_warnings(drain: &Drain) -> Result<String, StoreError> {
    let status = DrainStatus::of(drain);
    let mut groups = Some((status.blocker_groups, status.blocker_group_count));
    let blockers: Vec<_> = status
        .blockers
        .into_iter()
        .map(|blocker| StoredBlocker { groups: groups.take(), blocker })
        .collect();
    Ok(serde_json::to_string(&(blockers, status.blocker_counts, status.warnings))?)
}

pub fn drain_status(status: &str, concerns: &str) -> Result<DrainStatus, StoreError> {
    let (mut stored, blocker_counts, warnings): (Vec<StoredBlocker>, _, _) = serde_json::from_str(concerns)?;
    let groups = stored.first_mut().and_then(|first| first.groups.take());
    let blockers = stored.into_iter().map(|stored| stored.blocker).collect();
    let mut status = DrainStatus { blockers, blocker_counts, warnings, ..serde_json::from_str(status)? };
    add_subjects(&mut status.blockers);
    match groups {
        Some((groups, count)) => {
            status.blocker_groups = groups;
            status.blocker_group_count = count;
        }
        // Release 0.1.0 stored no groups. Until the drain's blockers change, only the listed ones can be grouped.
        None => status.set_blocker_groups(BlockerGroup::all_of(&status.blockers)),
    }
    Ok(status)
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

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::wire::samples::{at, blocker};

    /// One cause holds 250 nodes. A younger cause holds one more, and so is beyond the 200 blockers that are listed.
    fn widely_blocked() -> Drain {
        let nodes: Vec<_> = (0..251)
            .map(|number| json!({"name": format!("n{number}"), "uid": number.to_string()}))
            .collect();
        let mut events = vec![
            ("drain_requested", None, json!({"cluster": "default", "request": {}, "nodes": nodes})),
            ("drain_started", None, json!({})),
        ];
        for (number, node) in (0..).zip(&nodes) {
            let node = node["name"].as_str();
            let finalizer = if number < 250 { "old" } else { "young" };
            let blocker = Blocker {
                node: node.map(Into::into),
                since: at(number),
                ..blocker("terminating", json!({"finalizers": [finalizer]}))
            };
            events.extend([
                ("node_phase_changed", node, json!({"phase": "cordoning"})),
                ("node_blocked", node, json!(blocker)),
            ]);
        }
        let record = |(seq, (kind, node, data)): (u64, (&str, Option<&str>, Value))| Recorded {
            seq,
            time: at(0),
            actor: "ebbtide".into(),
            event: decode(kind, &data.to_string(), node, None).unwrap(),
        };
        let history: Vec<_> = (1..).zip(events).map(record).collect();
        Drain::replay(DrainId(Uuid::nil()), None, &history).unwrap().unwrap()
    }

    fn group_sizes(status: &DrainStatus) -> Vec<(&str, usize, usize)> {
        status
            .blocker_groups
            .iter()
            .map(|group| (&*group.subject, group.node_count, group.pod_count))
            .collect()
    }

    #[test]
    fn the_stored_groups_cover_the_blockers_that_are_not_listed() {
        let drain = widely_blocked();
        let status = json!(DrainStatus::brief(&drain)).to_string();
        let read = drain_status(&status, &blockers_and_warnings(&drain).unwrap()).unwrap();
        assert_eq!((read.blockers.len(), group_sizes(&read)), (200, vec![("old", 250, 250), ("young", 1, 1)]));
        assert_eq!(read, DrainStatus::of(&drain));
    }

    #[test]
    fn a_projection_of_the_first_release_gets_groups_from_its_listed_blockers() {
        let whole = DrainStatus::of(&widely_blocked());
        let mut status = json!(whole);
        status.as_object_mut().unwrap().retain(|name, _| !name.starts_with("blocker_group"));
        let concerns = json!([whole.blockers, whole.blocker_counts, []]);
        let read = drain_status(&status.to_string(), &concerns.to_string()).unwrap();
        assert_eq!((read.blocker_group_count, group_sizes(&read)), (1, vec![("old", 200, 200)]));
    }
}
