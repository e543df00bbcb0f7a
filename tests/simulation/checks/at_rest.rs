//! Checks the state at rest, when nothing changes any more: are the blockers true, and is anything left behind?

use std::collections::BTreeSet;

use ebbtide::{
    domain::{
        blocker::Cause,
        drain,
        names::Name,
        snapshot::{Attachment, Kind, Object, Pod},
    },
    wire::{Blocker, DrainState, NodePhase},
};

use super::{CheckResult, Rule, require};
use crate::{cluster::app_of, store::StoredDrain, world::World};

impl World {
    pub fn is_idle(&self) -> bool {
        self.store.drains.values().all(|stored| !stored.open)
    }

    pub fn check_blockers(&mut self) {
        if !self.is_idle() {
            self.observed.reach("a blocker at rest");
        }
        self.report_if_violated(
            self.store
                .drains
                .values()
                .filter(|stored| stored.open)
                .try_for_each(|stored| self.require_true_blockers(stored)),
        );
        self.report_if_violated(self.store.drains.keys().try_for_each(|id| self.require_all_views_replay(*id)));
    }

    fn require_true_blockers(&self, stored: &StoredDrain) -> CheckResult {
        let (status, id) = (&stored.view.status, stored.view.status.id.0.as_u128());
        require!(!status.blockers.is_empty(), SaysWhy, "drain {id} is {} and waits without a blocker", status.state);
        for node in stored.nodes.iter().filter(|node| {
            node.phase.known_as().is_some_and(drain::NodePhase::is_draining) && status.state != DrainState::Paused
        }) {
            require!(!node.blockers.is_empty(), SaysWhy, "{} waits in {} without a blocker", node.uid, node.phase);
        }
        for blocker in &status.blockers {
            let Blocker { message, remedy, .. } = blocker;
            require!(
                !message.is_empty() && !remedy.is_empty(),
                SaysWhy,
                "a blocker has no message or no remedy: {blocker:?}"
            );
            require!(self.is_true(stored, blocker), SaysWhy, "drain {id} shows a false blocker: {message}");
        }
        Ok(())
    }

    fn is_true(&self, stored: &StoredDrain, blocker: &Blocker) -> bool {
        let cluster = &self.cluster;
        let node = blocker.node.as_ref().and_then(|name| cluster.nodes.get(name));
        let pods: Option<Vec<&Pod>> = blocker.pods.iter().map(|pod| cluster.pods.get(&pod.uid)).collect();
        let Some(pods) = pods else { return false };
        let is_short = |app: &Name| {
            cluster.pods_of(app).filter(|pod| pod.is_serving() && pod.detached().is_none()).count()
                < cluster.apps[app].replicas
        };
        let has_detached = |app: &Name| cluster.pods_of(app).any(|pod| pod.is_live() && pod.detached().is_some());
        // During a rollout, the starting pod is the replacement.
        let is_starting = |app: &Name| cluster.pods_of(app).any(|pod| pod.is_live() && !pod.is_serving());
        let Some(cause) = blocker.cause.parse() else { return false };
        match &Cause::from(cause) {
            Cause::Paused {} => stored.view.status.state == DrainState::Paused,
            Cause::ClusterBusy { cap } => {
                self.store
                    .drains
                    .values()
                    .map(|stored| stored.view.status.progress.nodes.draining)
                    .sum::<usize>()
                    >= *cap
            }
            Cause::AwaitingRelease {} => stored
                .nodes
                .iter()
                .any(|node| Some(&node.name) == blocker.node.as_ref() && node.phase == NodePhase::Done),
            Cause::FailedNodeOut {} => stored
                .nodes
                .iter()
                .any(|node| Some(&node.name) == blocker.node.as_ref() && node.phase == NodePhase::Failed),
            Cause::YieldingToDrain { drain } => self.store.drains[drain].open,
            Cause::VolumesAttached { volumes } => volumes.iter().all(|volume| {
                let is_here = |attachment: &Attachment| {
                    attachment.volume == *volume && Some(&attachment.node) == blocker.node.as_ref()
                };
                cluster
                    .list(Kind::Attachment)
                    .any(|object| matches!(object, Object::Attachment(attachment) if is_here(attachment)))
            }),
            Cause::DelayAnnotation { annotations } => node.is_some_and(|node| node.delays == *annotations),
            Cause::Terminating { .. } => pods.iter().all(|pod| pod.is_terminating()),
            Cause::WaitingForPod { .. } => pods.iter().all(|pod| pod.is_live()),
            Cause::OverlappingBudgets { .. } => pods
                .iter()
                .all(|pod| cluster.budgets.values().filter(|budget| budget.covers(pod)).count() > 1),
            Cause::BudgetExhausted { budget, .. }
            | Cause::BudgetNeverAllows { budget, .. }
            | Cause::BudgetUnhealthyPods { budget } => cluster
                .budgets
                .get(&budget.name)
                .is_some_and(|pdb| pdb.object.allowed == 0 || pdb.apps.iter().any(has_detached)),
            Cause::KeepServing { workload, needed, .. } => {
                cluster.serving(&workload.name) <= *needed
                    || cluster.apps[&workload.name].template.tolerates_cordon()
                    || has_detached(&workload.name)
            }
            Cause::ReplacementPending { .. } => pods
                .iter()
                .filter_map(|pod| app_of(pod))
                .all(|app| is_short(app) || has_detached(app) || is_starting(app)),
            Cause::CapacityPending { .. } => {
                cluster.pods.values().any(|pod| pod.placeholder.is_some() && pod.node.is_none())
            }
            Cause::SuccessorDown { successor, node, .. } => {
                cluster.pods.get(&successor.uid).is_some_and(Pod::is_serving)
                    && cluster.nodes.get(node).is_some_and(|node| node.marks.cordoned)
            }
            Cause::NoRoom { .. } => pods.iter().all(|pod| cluster.nodes.values().all(|node| !cluster.fits(pod, node))),
            Cause::DrainsBlockEachOther { drain } => self.store.drains[drain].open,
            // No other cause may remain at rest. Each either ends by itself or comes from a fault, and the faults have
            // stopped.
            _ => false,
        }
    }

    /// A mark, a placeholder or a detached pod that Ebbtide has left in the cluster.
    pub fn leftover(&self) -> Option<(Rule, String)> {
        let node = self.cluster.nodes.values().find(|node| self.has_ebbtides_marks(node));
        let is_left = |pod: &&Pod| pod.placeholder.is_some() || (pod.is_live() && pod.detachment.is_some());
        let pod = self.cluster.pods.values().find(is_left);
        node.map(|node| (Rule::OwnMarksOnly, format!("{} is left with {:?}", node.uid, node.marks)))
            .or_else(|| {
                pod.map(|pod| (Rule::NoLeftovers, format!("{} is left behind: {:?}", pod.id.uid, pod.detachment)))
            })
    }

    pub fn check_end(&mut self) {
        self.report_if_violated(self.leftover().map_or(Ok(()), Err));
        self.report_if_violated(self.require_none_lost());
        self.report_if_violated(self.store.drains.keys().try_for_each(|id| self.require_all_views_replay(*id)));
    }

    fn require_none_lost(&self) -> CheckResult {
        for id in &self.observed.accepted {
            let has_ended = self.store.drains.get(id).is_some_and(|stored| stored.view.status.state.has_ended());
            require!(has_ended, NeverLost, "drain {} was accepted, and has not ended", id.0.as_u128());
        }
        let mut keys = BTreeSet::new();
        for used in self
            .store
            .drains
            .values()
            .filter_map(|stored| stored.events[0].event.requested()?.idempotency.as_ref())
        {
            require!(keys.insert(&used.key), NeverLost, "the retries with the key {} made two drains", used.key);
        }
        Ok(())
    }
}
