//! Checks each eviction that succeeds: did it break a budget or a floor, or do harm that could have been avoided?

use ebbtide::domain::{
    amount::Percent,
    drain::{Drain, NodePhase},
    names::Name,
    request::{DrainRequest, Mode, ReplaceFirst},
    snapshot::{Node, OwnerKind, Pod},
};

use super::{CheckResult, Rule, require};
use crate::{
    cluster::{App, Pdb, Recreation, app_of},
    store::StoredDrain,
    world::World,
};

/// An eviction that has just happened.
struct Eviction<'a> {
    world: &'a World,
    /// The pod as it was just before.
    pod: &'a Pod,
    app: &'a App,
    node: &'a Node,
    budget: Option<&'a Pdb>,
    /// The drains that have asked for it. None has, if the sweep evicted the pod.
    drains: Vec<&'a StoredDrain>,
}

/// The situations that a check has reached.
type Judged = Result<Vec<&'static str>, (Rule, String)>;

impl World {
    pub(super) fn check_eviction(&mut self, pod: &Pod) -> CheckResult {
        let (Some(name), Some(node)) = (app_of(pod), self.cluster.host_of(pod)) else { return Ok(()) };
        if self.has_uncounted_change(name) {
            return Ok(());
        }
        let budget = self.cluster.budgets.values().find(|budget| budget.covers(pod));
        let drains = self.drains_removing(&pod.id).collect();
        let situations = Eviction { world: self, pod, app: &self.cluster.apps[name], node, budget, drains }.judge()?;
        self.observed.reached.extend(situations);
        // A lone replica may go with nothing in its place, and so overtake the eviction of the pod that it replaced.
        if self.cluster.apps[name].replicas == 1 && pod.detachment.is_none() {
            self.cluster.record_uncounted_change(name);
        }
        Ok(())
    }

    fn has_uncounted_change(&self, app: &Name) -> bool {
        self.is_recent(self.cluster.uncounted_changes.get(app))
    }
}

impl Eviction<'_> {
    fn judge(&self) -> Judged {
        let (world, pod) = (self.world, self.pod);
        if self.app.kind == Some(OwnerKind::Job) && pod.is_live() {
            return self.require_job_survives();
        }
        // A pod that has just become Ready may have been evicted as an unready pod, which needs no allowance.
        let ready_since = pod.ready_since.map(|time| world.cluster.true_time(time));
        if !pod.is_serving() || world.is_recent(ready_since.as_ref()) {
            return Ok(Vec::new());
        }
        let mut situations = self.require_budget_holds()?;
        let share = self.lowest_share();
        if share == Percent::NONE || !(self.app.is_workload() || self.app.kind == Some(OwnerKind::Custom)) {
            return Ok(situations);
        }
        if self.hands_lease_over() {
            situations.push("a leader evicted for its standby");
        } else {
            situations.extend(self.require_floor_holds(share)?);
            situations.extend(self.require_room_for_last_pod()?);
        }
        Ok(situations)
    }

    fn requests(&self) -> impl Iterator<Item = &DrainRequest> {
        self.drains.iter().flat_map(|stored| stored.requests())
    }

    /// The lowest `keep_serving` of the drains that have moved a pod of the app. Their evictions arrive in any order.
    fn lowest_share(&self) -> Percent {
        let has_moved_one = |stored: &&StoredDrain| {
            let mut records = stored.replayed.indexes().flat_map(|index| stored.replayed.node(index).records());
            records.any(|record| record.was_asked() && record.pod.name.starts_with(&*self.app.name))
        };
        let requests = self.world.store.drains.values().filter(has_moved_one).flat_map(StoredDrain::requests);
        requests
            .map(DrainRequest::share_to_keep)
            .min_by_key(|share| share.of(100))
            .unwrap_or(Percent::HALF)
    }

    fn is_rolling(&self) -> bool {
        self.requests().any(|request| request.mode == Mode::Rolling)
    }

    fn peers(&self) -> impl Iterator<Item = &Pod> {
        self.world.cluster.pods_of(&self.app.name).filter(|peer| peer.is_live())
    }

    /// Whether `other` still serves once the nodes that are done have been switched off.
    fn lasts(&self, other: &Pod) -> bool {
        other.is_serving() && (other.node == self.pod.node || !self.world.is_doomed(other))
    }

    fn require_job_survives(&self) -> Judged {
        if self.app.backoff_limit.is_none() || self.requests().any(|request| request.pods.job.is_some()) {
            return Ok(Vec::new());
        }
        require!(
            !self.world.cluster.has_failed(self.app),
            NoAvoidableHarm,
            "evicting {} failed its Job",
            self.pod.id.uid
        );
        Ok(vec!["an eviction that costs a Job a retry"])
    }

    fn require_budget_holds(&self) -> Judged {
        let (world, uid) = (self.world, &self.pod.id.uid);
        let is_steady = |budget: &&Pdb| !budget.apps.iter().any(|app| world.has_uncounted_change(app));
        let Some(budget) = self.budget.filter(is_steady) else { return Ok(Vec::new()) };
        let serving = || world.cluster.pods.values().filter(|pod| budget.covers(pod) && pod.is_serving());
        let (healthy, (_, desired)) = (serving().count(), world.cluster.expected_and_desired(budget));
        require!(healthy >= desired, BudgetsHold, "evicting {uid} left {healthy} healthy of {desired} desired");
        let lasting = serving().filter(|pod| self.lasts(pod)).count();
        require!(lasting >= desired, DoneIsSafe, "evicting {uid} left {lasting} of {desired} off the done nodes");
        Ok(vec!["an eviction judged by its budget"])
    }

    /// How many pods have to stay, and the situation that says why.
    fn floor(&self, share: Percent) -> (usize, &'static str) {
        let App { kind, replicas, recreation, .. } = *self.app;
        let majority = replicas / 2 + 1;
        match (kind, self.budget, self.pod.detached()) {
            (_, None, Some(annotation)) => {
                (annotation.serving.min(share.of(replicas)).max(1), "an eviction judged by its replacement")
            }
            (_, _, Some(_)) => (1, "an eviction judged by its replacement"),
            (Some(OwnerKind::Custom), None, _) if replicas >= 3 && recreation != Recreation::Never => {
                (majority, "an eviction judged by a custom controller's majority")
            }
            (Some(OwnerKind::Custom), ..) => (0, "an eviction of a custom controller's pod"),
            _ if replicas == 1 => (
                usize::from(self.pod.detachment.is_some() || self.could_replace_first()),
                "an eviction of a lone replica",
            ),
            (Some(OwnerKind::StatefulSet), Some(_), _) if replicas >= 3 => {
                (majority, "an eviction judged by a majority under a budget")
            }
            (_, Some(_), _) => (1, "an eviction judged by its budget"),
            (Some(OwnerKind::StatefulSet), None, _) => (replicas - 1, "an eviction judged by keep_serving"),
            _ => (share.of(replicas), "an eviction judged by keep_serving"),
        }
    }

    fn require_floor_holds(&self, share: Percent) -> Judged {
        let ((needed, situation), uid) = (self.floor(share), &self.pod.id.uid);
        let serving = self.peers().filter(|peer| peer.is_serving()).count();
        let excused = self.peers().filter(|peer| self.waits_for_this_node(peer)).count();
        if serving + excused < needed {
            let rule = if serving <= self.app.replicas / 2 { Rule::NoAvoidableHarm } else { Rule::KeepsServing };
            return Err((rule, format!("evicting {uid} left {serving} serving of {needed} needed")));
        }
        let lasting = self.peers().filter(|peer| self.lasts(peer)).count();
        require!(
            lasting + excused >= needed,
            DoneIsSafe,
            "evicting {uid} left {lasting} of {needed} off the done nodes"
        );
        if self.app.kind == Some(OwnerKind::StatefulSet) && self.budget.is_none() {
            let clock = self.world.cluster.clock();
            let is_available = |peer: &&Pod| peer.ready_since.is_some_and(|time| time + self.app.min_ready <= clock);
            let available = self.peers().filter(is_available).count();
            require!(available + excused >= needed, KeepsServing, "{uid} is evicted within a peer's minReadySeconds");
        }
        Ok(vec![if serving < needed { "a floor that yields for pods with no other node" } else { situation }])
    }

    /// Whether `peer` has found no node, and can expect none before the evicted pod's node is back.
    fn waits_for_this_node(&self, peer: &Pod) -> bool {
        let world = self.world;
        let binding = world.cluster.bindings.get(&peer.id.uid);
        let found_none = peer.is_unschedulable()
            || binding.is_some_and(|binding| binding.was_unschedulable && world.is_recent(Some(&binding.time)));
        let is_about_to_return = |drain: &Drain, other: &Node| {
            let state = drain.find_node(&other.name, &other.uid);
            state.is_some_and(|state| {
                state.phase == NodePhase::Done && state.is_held() && !world.is_recent(Some(&state.since))
            }) && other.marks.cordoned
                && !world.has_just_changed(other)
                && world.cluster.has_room(other, peer, |_| true)
        };
        let has_hope = || {
            let will_take_it = |other| self.drains.iter().all(|stored| is_about_to_return(&stored.replayed, other));
            world.cluster.nodes.values().any(will_take_it)
        };
        found_none && (world.cluster.is_pinned(peer, self.node) || (self.is_rolling() && !has_hope()))
    }

    /// Whether the pod is a leader, and another pod is running that only lacks the Lease.
    fn hands_lease_over(&self) -> bool {
        self.world.cluster.is_leader(self.pod) && self.peers().any(|peer| peer.running_since.is_some())
    }

    fn could_replace_first(&self) -> bool {
        let (Self { world, app, pod, node, .. }, cluster) = (self, &self.world.cluster);
        let takes_it = |other: &Node| {
            other.name != node.name
                && other.takes_pods()
                && !world.has_just_changed(other)
                && cluster.has_room(other, pod, |_| true)
        };
        // In a small cluster, pods that have just gone may have filled the other nodes in Ebbtide's view.
        let has_somewhere_to_go =
            !self.is_rolling() || cluster.nodes.values().any(|other| takes_it(other) && other.allocatable.pods >= 100);
        app.max_surge > 0
            && !(app.is_orphaned || cluster.is_rolling_out(app) || world.observed.failed_surges.contains(&app.name))
            && !(pod.opted_out || pod.skipped_scheduler || cluster.is_pinned(pod, node))
            && pod.controller_is(OwnerKind::ReplicaSet)
            && self.budget.is_none_or(|budget| !budget.object.forbids_eviction)
            && self.requests().all(|request| request.replace_first != ReplaceFirst::Never)
            && has_somewhere_to_go
    }

    fn require_room_for_last_pod(&self) -> Judged {
        let (Self { world, pod, node, .. }, cluster) = (self, &self.world.cluster);
        let names_node = pod.skipped_scheduler || cluster.is_pinned(pod, node);
        if self.is_rolling() || names_node || self.peers().any(Pod::is_serving) {
            return Ok(Vec::new());
        }
        let competes = |other: &Pod| {
            let binding = cluster.bindings.get(&other.id.uid);
            other.placeholder.is_none() && binding.is_some_and(|binding| !world.is_recent(Some(&binding.time)))
        };
        let had_room = |other: &Node| {
            other.name != node.name
                && (other.takes_pods() || world.has_just_changed(other))
                && cluster.has_room(other, pod, competes)
        };
        let has_room = cluster.given_room.contains(&pod.id.uid)
            || cluster.nodes.values().any(had_room)
            || world.observed.node_deletions.values().any(|time| world.is_recent(Some(time)));
        require!(has_room, NoAvoidableHarm, "{} was a last pod, and no other node has room for it", pod.id.uid);
        Ok(vec!["a last pod that leaves a retired node"])
    }
}
