//! A drain, as the API shows it. The store keeps this JSON as the drain's projection.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    blocker::{Blocker, Warning},
    blocker_group::BlockerGroup,
    codes::{BlockerCode, DesiredState, DrainState, PausedBy},
    progress::Progress,
    tolerant::{Lenient, Open, UnknownFields},
};
use crate::domain::{
    drain::{Drain, NodeSet},
    names::{Actor, ClusterName, DrainId},
    request::DrainRequest,
};

/// The most blockers, and the most warnings, in a drain's own view. Its nodes and its events have them all.
const MOST_SHOWN: usize = 200;
/// A healthy drain of many nodes has hundreds of routine waits, and every dashboard polls the drain's view.
const ROUTINE_SHOWN: usize = 8;

/// A drain as the store has it. It is never sent as it is: `DrainResponse` adds its health and its actions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DrainView {
    #[serde(flatten)]
    pub status: DrainStatus,
    pub request: Lenient<DrainRequest>,
}

/// A drain without its request, which is large and seldom changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DrainStatus {
    pub id: DrainId,
    #[schema(value_type = DrainState)]
    pub state: Open<DrainState>,
    #[schema(value_type = DesiredState)]
    pub wish: Open<DesiredState>,
    /// Present while `wish` is `pause`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<PausedBy>)]
    pub paused_by: Option<Open<PausedBy>>,
    /// The `seq` of the drain's latest event.
    pub version: u64,
    pub cluster: ClusterName,
    pub requester: Actor,
    pub requested_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    /// The last time that a node entered a phase, a pod was gone, or the drain was resumed.
    pub progressed_at: Timestamp,
    pub progress: Progress,
    /// The hopeless blockers come first and the routine ones last, each group by age. At most 200 are listed. Of the
    /// routine ones, only the first 8 and the first of each code are listed.
    pub blockers: Vec<Blocker>,
    /// How many blockers there are in all, by code.
    #[schema(value_type = BTreeMap<BlockerCode, usize>)]
    pub blocker_counts: BTreeMap<Open<BlockerCode>, usize>,
    /// All the drain's blockers, listed or not, grouped by cause. The groups are ordered and cut short like `blockers`.
    #[serde(default)]
    #[schema(required)]
    pub blocker_groups: Vec<BlockerGroup>,
    /// How many groups there are in all.
    #[serde(default)]
    #[schema(required)]
    pub blocker_group_count: usize,
    /// The first 200.
    pub warnings: Vec<Warning>,
    pub warning_count: usize,
    pub error: Option<String>,
    #[serde(flatten)]
    #[schema(ignore)]
    pub unknown: UnknownFields,
}

impl DrainView {
    pub fn of(drain: &Drain) -> Self {
        Self { status: DrainStatus::of(drain), request: drain.request.clone().into() }
    }
}

impl DrainStatus {
    pub fn of(drain: &Drain) -> Self {
        let of_nodes = drain.set(NodeSet::Blocked).iter().flat_map(|index| drain.node(*index).blockers.iter());
        let mut blockers: Vec<_> = drain.blockers.iter().chain(of_nodes).collect();
        blockers.sort_by_key(|blocker| (!blocker.hopeless, blocker.routine, blocker.since));

        let mut status = Self::brief(drain);
        for blocker in &blockers {
            *status.blocker_counts.entry((&blocker.cause).into()).or_default() += 1;
        }
        status.set_blocker_groups(BlockerGroup::all_of(blockers.iter().copied()));
        let listed = cut_short(blockers, |blocker| blocker.routine.then(|| (&blocker.cause).into()));
        status.blockers = listed.into_iter().map(Into::into).collect();
        status.warnings = drain.warnings.iter().take(MOST_SHOWN).map(Into::into).collect();
        status
    }

    pub fn set_blocker_groups(&mut self, all: Vec<BlockerGroup>) {
        self.blocker_group_count = all.len();
        self.blocker_groups = cut_short(all, |group| group.routine.then(|| group.code.clone()));
    }

    /// The status with empty lists of blockers and warnings.
    pub fn brief(drain: &Drain) -> Self {
        Self {
            id: drain.id,
            state: drain.state.into(),
            wish: drain.desired_state.into(),
            paused_by: drain.paused_by.map(Into::into),
            version: drain.version,
            cluster: drain.cluster.clone(),
            requester: drain.requester.clone(),
            requested_at: drain.requested_at,
            started_at: drain.started_at,
            ended_at: drain.ended_at,
            progressed_at: drain.progressed_at,
            progress: drain.progress.into(),
            blockers: Vec::new(),
            blocker_counts: BTreeMap::new(),
            blocker_groups: Vec::new(),
            blocker_group_count: 0,
            warnings: Vec::new(),
            warning_count: drain.warnings.len(),
            error: drain.error.clone(),
            unknown: UnknownFields::default(),
        }
    }

    /// When the oldest blocker that is not routine began. If all are routine, when the drain last made progress.
    /// `None` if there is no blocker, or the drain only waits for its caller to release nodes.
    pub fn stuck_since(&self) -> Option<Timestamp> {
        if self.blockers.iter().all(|blocker| blocker.cause.code == BlockerCode::AwaitingRelease) {
            return None;
        }
        let unusual = self.blockers.iter().filter(|blocker| !blocker.routine);
        Some(unusual.map(|blocker| blocker.since).min().unwrap_or(self.progressed_at))
    }
}

/// The blockers or groups that a drain's view lists. `routine_code` gives the code of an item that is routine.
fn cut_short<T>(mut items: Vec<T>, routine_code: impl Fn(&T) -> Option<Open<BlockerCode>>) -> Vec<T> {
    let mut routine_codes = BTreeSet::new();
    let mut routine_count = 0;
    items.retain(|item| {
        let Some(code) = routine_code(item) else { return true };
        routine_count += 1;
        let is_first_of_its_code = routine_codes.insert(code);
        is_first_of_its_code || routine_count <= ROUTINE_SHOWN
    });
    items.truncate(MOST_SHOWN);
    items
}
