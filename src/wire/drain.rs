//! A drain, as the API shows it. The store keeps this JSON as the drain's projection.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    blocker::{Blocker, Warning},
    codes::{BlockerCode, DesiredState, DrainState},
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DrainView {
    #[serde(flatten)]
    pub status: DrainStatus,
    #[schema(value_type = DrainRequest)]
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
        let mut routine_codes = BTreeSet::new();
        let mut routine_count = 0;
        for blocker in blockers {
            let code = Open::<BlockerCode>::from(&blocker.cause);
            *status.blocker_counts.entry(code.clone()).or_default() += 1;
            if blocker.routine {
                routine_count += 1;
                let is_first_of_its_code = routine_codes.insert(code);
                if routine_count > ROUTINE_SHOWN && !is_first_of_its_code {
                    continue;
                }
            }
            if status.blockers.len() < MOST_SHOWN {
                status.blockers.push(blocker.into());
            }
        }
        status.warnings = drain.warnings.iter().take(MOST_SHOWN).map(Into::into).collect();
        status
    }

    /// The status with empty lists of blockers and warnings.
    pub fn brief(drain: &Drain) -> Self {
        Self {
            id: drain.id,
            state: drain.state.into(),
            wish: drain.wish.into(),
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
