//! Checks promises 8 and 12: is each blocker true, and does each long wait say that somebody has to act?

use ebbtide::{
    domain::{
        blocker::Cause,
        drain::{self, NodeState},
        duration::Duration,
        names::Name,
        request::DrainRequest,
        rules::PodReason,
        snapshot::{Node, Pod, PodPhase},
    },
    wire::{Blocker, DrainState, NodePhase, NodeView},
};

use super::{CheckResult, Rule, require};
use crate::{
    cluster::{App, app_of},
    store::StoredDrain,
    world::World,
};

impl World {
    pub(super) fn require_true_blockers(&self, stored: &StoredDrain) -> CheckResult {
        let (status, id) = (&stored.view.status, stored.view.status.id.0.as_u128());
        require!(!status.blockers.is_empty(), SaysWhy, "drain {id} is {} and waits without a blocker", status.state);
        for node in waiting_nodes(stored) {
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

    /// Whether some node waits, and all its blockers say that this is normal.
    pub fn has_routine_wait(&self) -> bool {
        let mut nodes = self.store.drains.values().flat_map(waiting_nodes);
        nodes.any(|node| node.blockers.iter().all(|blocker| blocker.routine))
    }

    /// Whether some node's default timeout has yet to pass.
    pub fn awaits_default_timeout(&self) -> bool {
        let has_default = |stored: &&StoredDrain| stored.view.request.timeout == DrainRequest::default().timeout;
        self.store
            .drains
            .values()
            .filter(has_default)
            .any(|stored| waiting_nodes(stored).next().is_some())
    }

    pub(super) fn has_used_default_timeout(&self, node: &NodeState) -> bool {
        node.phase.is_draining() && node.clock.spent(self.now()) >= DrainRequest::default().timeout
    }

    /// `node` is the state just before its timeout passed.
    pub(super) fn require_announced_timeout(&self, node: &NodeState) -> CheckResult {
        let is_announced = node.blockers.iter().any(|blocker| !blocker.routine);
        require!(is_announced, NoSilentWait, "{} timed out, and no blocker had asked for a person", node.target.uid);
        Ok(())
    }

    fn is_true(&self, stored: &StoredDrain, blocker: &Blocker) -> bool {
        let cluster = &self.cluster;
        let node = blocker.node.as_ref().and_then(|name| cluster.nodes.get(name));
        let pods: Option<Vec<&Pod>> = blocker.pods.iter().map(|pod| cluster.pods.get(&pod.uid)).collect();
        let (Some(pods), Some(cause)) = (pods, blocker.cause.parse()) else { return false };
        let apps = || pods.iter().filter_map(|pod| app_of(pod)).map(|app| &cluster.apps[app]);
        let has_phase = |phase| {
            stored
                .nodes
                .iter()
                .any(|node| Some(&node.name) == blocker.node.as_ref() && node.phase == phase)
        };
        match &Cause::from(cause) {
            Cause::Paused {} => stored.view.status.state == DrainState::Paused,
            Cause::ClusterBusy { cap } => {
                let draining = self.store.drains.values().map(|stored| stored.view.status.progress.nodes.draining);
                draining.sum::<usize>() >= *cap
            }
            Cause::AwaitingRelease {} => has_phase(NodePhase::Done),
            Cause::FailedNodeOut {} => has_phase(NodePhase::Failed),
            Cause::NodeDown { .. } | Cause::NodeNotReady {} => node.is_some_and(|node| !node.ready),
            Cause::YieldingToDrain { drain } => self.store.drains[drain].open,
            Cause::DrainsBlockEachOther { drain } => {
                self.has_node_for(&self.store.drains[drain], stored)
                    && self.has_node_for(stored, &self.store.drains[drain])
            }
            Cause::VolumesAttached { volumes } => node.is_some_and(|node| {
                volumes
                    .iter()
                    .all(|volume| cluster.attached_to(&node.name).any(|attached| attached == volume))
            }),
            Cause::DelayAnnotation { annotations } => node.is_some_and(|node| node.delays == *annotations),
            Cause::Terminating { .. } => pods.iter().all(|pod| self.must_wait_for_end(stored, pod)),
            Cause::WaitingForPod { reason: PodReason::LastRetry } => apps().all(|job| {
                let live = cluster.pods_of(&job.name).filter(|pod| pod.phase != PodPhase::Finished).count();
                job.backoff_limit.is_some() && cluster.retries_left(job).is_none_or(|left| (left as usize) < live)
            }),
            Cause::WaitingForPod { .. } => pods.iter().all(|pod| pod.is_live()),
            Cause::PodNeverFinishes {} => {
                apps().all(|app| app.is_workload() && app.template.consent.protected_until.is_some())
            }
            Cause::ControllerMissing { .. } => apps().all(|app| app.is_orphaned || app.oldest_revision > 1),
            Cause::OverlappingBudgets { .. } => pods
                .iter()
                .all(|pod| cluster.budgets.values().filter(|budget| budget.covers(pod)).count() > 1),
            Cause::BudgetExhausted { budget, .. }
            | Cause::BudgetNeverAllows { budget, .. }
            | Cause::BudgetUnhealthyPods { budget } => cluster.budgets.get(&budget.name).is_some_and(|pdb| {
                let reliable: usize = pdb.apps.iter().map(|app| self.reliable(app)).sum();
                pdb.object.allowed == 0
                    || reliable <= pdb.object.desired
                    || pdb.apps.iter().any(|app| self.has_detached(app))
            }),
            Cause::KeepServing { .. } | Cause::ReplacementPending { .. }
                if pods.iter().any(|pod| self.could_hand_over(pod)) =>
            {
                false
            }
            Cause::KeepServing { needed, .. } => {
                apps().all(|app| self.reliable(&app.name) <= *needed || self.has_detached(&app.name))
            }
            Cause::ReplacementPending { .. } => apps().all(|app| self.lacks_pod(app)),
            Cause::CapacityPending { .. } => {
                // A last pod also leaves room for the pods that wait beside it.
                let has_rivals = stored.view.status.blockers.iter().any(|other| {
                    other.node == blocker.node && other.pods.iter().any(|pod| !blocker.pods.contains(pod))
                });
                has_rivals || cluster.pods.values().any(|pod| pod.placeholder.is_some())
            }
            Cause::NoRoom { .. } => pods.iter().all(|pod| !self.has_open_node_for(stored, pod)),
            Cause::SuccessorDown { successor, .. } => cluster
                .pods
                .get(&successor.uid)
                .is_some_and(|pod| pod.is_serving() && self.is_past_a_cordon(pod)),
            // No other cause may remain at rest. Each either ends by itself or comes from a fault, and the faults have
            // stopped.
            _ => false,
        }
    }

    /// A grace period that the request has shortened is no reason to wait.
    fn must_wait_for_end(&self, stored: &StoredDrain, pod: &Pod) -> bool {
        let longest = stored.replayed.request.grace_seconds().map(Duration::seconds);
        let is_too_long = longest.is_some_and(|longest| longest < Duration::seconds(pod.deletion_grace_seconds));
        pod.is_terminating() && !(is_too_long && pod.running_since.is_some() && !pod.critical)
    }

    /// Whether `pod` is a leader with no budget, whose standby has had all the time that it could need to be Ready.
    fn could_hand_over(&self, pod: &Pod) -> bool {
        let cluster = &self.cluster;
        let patience = pod.start_duration().plus(Duration::seconds(30));
        let has_waited = |standby: &Pod| {
            standby.is_live()
                && !(standby.is_serving() || standby.has_restarted)
                && cluster.host_of(standby).is_some_and(Node::takes_pods)
                && standby.running_since.is_some_and(|time| time + patience < cluster.clock())
        };
        cluster.is_leader(pod)
            && !cluster.budgets.values().any(|budget| budget.covers(pod))
            && app_of(pod).is_some_and(|app| cluster.pods_of(app).any(has_waited))
    }

    fn is_past_a_cordon(&self, pod: &Pod) -> bool {
        let is_drained = |node: &Node| node.marks.cordoned && node.marks.annotation.is_some();
        pod.tolerates_cordon() && self.cluster.host_of(pod).is_some_and(is_drained)
    }

    /// The app's serving pods, without any that may be a successor on a drained node.
    fn reliable(&self, app: &Name) -> usize {
        self.cluster
            .pods_of(app)
            .filter(|pod| pod.is_serving() && !self.is_past_a_cordon(pod))
            .count()
    }

    fn has_detached(&self, app: &Name) -> bool {
        self.cluster.pods_of(app).any(|pod| pod.is_live() && pod.detached().is_some())
    }

    /// During a rollout, the starting pod is the replacement.
    fn lacks_pod(&self, app: &App) -> bool {
        let is_starting = self.cluster.pods_of(&app.name).any(|pod| pod.is_live() && !pod.is_serving());
        self.reliable(&app.name) < app.replicas || self.has_detached(&app.name) || is_starting
    }

    fn has_open_node_for(&self, stored: &StoredDrain, pod: &Pod) -> bool {
        let is_drained = |node: &Node| node.marks.is_marked_by(stored.replayed.id);
        self.cluster
            .nodes
            .values()
            .any(|node| node.takes_pods() && !is_drained(node) && self.cluster.fits(pod, node))
    }

    /// Whether a node of `holder` could take a pod of an app that `waiter` waits for.
    fn has_node_for(&self, holder: &StoredDrain, waiter: &StoredDrain) -> bool {
        let cluster = &self.cluster;
        let held = || cluster.nodes.values().filter(|node| node.marks.is_marked_by(holder.replayed.id));
        let waiting = waiter.nodes.iter().flat_map(|node| &node.blockers).flat_map(|blocker| &blocker.pods);
        let mut homeless = waiting
            .filter_map(|pod| cluster.pods.get(&pod.uid))
            .chain(cluster.pods.values().filter(|pod| pod.is_unschedulable()));
        holder.open
            && homeless.any(|pod| held().any(|node| cluster.has_room(node, pod, |other| other.placeholder.is_none())))
    }
}

fn waiting_nodes(stored: &StoredDrain) -> impl Iterator<Item = &NodeView> {
    let is_paused = stored.view.status.state == DrainState::Paused;
    stored
        .nodes
        .iter()
        .filter(move |node| !is_paused && node.phase.known_as().is_some_and(drain::NodePhase::is_draining))
}
