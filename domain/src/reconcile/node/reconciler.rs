//! Runs the decisions about one node, in their order. Each is applied before the next is asked for, so each pod's
//! decision sees the debits of the pods before it.

use jiff::Timestamp;

use crate::{
    blocker::Cause,
    call::Verb,
    decision::{Decision, NodeContext, NodeScratch, Policy, Until, Wait},
    drain::{Departure, NodeIndex, NodePhase, NodeState},
    moves::{self, force, placeholder, replace_first},
    names::DrainId,
    reconcile::{
        apply::{Effects, Scope},
        blockers::Publisher,
        loaded::LoadedDrain,
        node::{cleanup, ending, marks, phases, records, successors, timeout, uncordon},
        waits::{POLL, Waits},
        work_queue::Requeue,
    },
    rules::order,
    snapshot::{Node, Pod, Snapshot},
};

/// What a node has to know of the cluster's other drains.
pub struct OtherDrains {
    pub next_owner: Option<DrainId>,
    pub is_left_by_other: bool,
    pub placeholders: usize,
}

pub struct NodeReconciler<'a> {
    snapshot: &'a Snapshot,
    policy: &'a Policy,
    effects: &'a mut Effects,
    loaded: &'a mut LoadedDrain,
    index: NodeIndex,
    others: OtherDrains,
    now: Timestamp,
    scratch: NodeScratch,
    waits: Waits,
}

impl<'a> NodeReconciler<'a> {
    pub fn new(
        snapshot: &'a Snapshot,
        policy: &'a Policy,
        effects: &'a mut Effects,
        loaded: &'a mut LoadedDrain,
        index: NodeIndex,
        others: OtherDrains,
        now: Timestamp,
    ) -> Self {
        let scratch = loaded.nodes.remove(&index).unwrap_or_default();
        Self { snapshot, policy, effects, loaded, index, others, now, scratch, waits: Waits::default() }
    }

    pub fn reconcile(mut self) -> Requeue {
        // While a watch is broken the snapshot proves nothing, so no call is made. Only the clock can end the node.
        let node = if self.snapshot.is_current() { self.snapshot.node(&self.state().target.uid) } else { None };
        let pods: Vec<&Pod> = node.map(|node| self.snapshot.pods_on(&node.name).collect()).unwrap_or_default();
        if let Some(node) = node {
            self.run(|ctx| ending::follow_annotation(ctx, node));
            self.run(|ctx| uncordon::release_if_uncordoned(ctx, node));
            self.update_records(node, &pods);
        }
        self.run(|ctx| ending::end_if_needed(ctx, node));
        match node {
            Some(node) => self.work_on(node, &pods),
            None => self.run(ending::confirm_gone),
        }
        if let Some(drain) = self.others.next_owner {
            self.run(|_| Wait::new(Cause::YieldingToDrain { drain }, Until::NodeChanges).into());
        }
        self.clean_up(node);
        if self.state().is_at_rest() {
            self.waits.clear_blockers();
            self.run(|ctx| ending::await_return(ctx, node));
        }
        let timeout = self.waits.timeout();
        self.run(|ctx| timeout::pause_or_resume(ctx, timeout));
        if let Some(time) = timeout::notice_time(&self.context()) {
            self.waits.expect_all_by(time, self.now);
        }
        self.finish()
    }

    /// Brings the history of the node's pods up to date with the snapshot and with the results of calls.
    fn update_records(&mut self, node: &Node, pods: &[&Pod]) {
        if successors::may_land_on_done_node(&self.context(), node) {
            self.run_for_each(pods, node, successors::record_on_done_node);
        }
        if !self.state().phase.is_draining() {
            return;
        }
        for pod in pods {
            self.run(|ctx| records::judge(ctx, node, pod));
            self.run(|ctx| records::record_result(ctx, &pod.id));
            self.run(|ctx| records::record_termination(ctx, node, pod));
        }
        for pod in records::vanished(&self.context(), pods) {
            self.run(|ctx| records::record_gone(ctx, &pod));
            if self.state().record(&pod.uid).is_some_and(|record| record.departure == Departure::Gone) {
                self.scratch.attempts.forget(&pod.uid, Verb::Detach);
            }
        }
    }

    fn work_on(&mut self, node: &Node, pods: &[&Pod]) {
        self.run_for_each(pods, node, replace_first::hand_back_if_needed);
        if self.loaded.drain().request.reserve_capacity || self.state().open_reservations().next().is_some() {
            self.run(|ctx| placeholder::drop_needless(ctx, node));
            self.run_for_each(pods, node, placeholder::next);
        }
        if !self.context().is_running() {
            return self.run(|ctx| cleanup::remove_stale_marks(ctx, node));
        }
        self.run(|ctx| marks::set_for_phase(ctx, node));
        // Pods need only the cordon. The load balancer label may come later, as long as it is there before `done`.
        if self.state().phase == NodePhase::Queued || !node.marks.is_cordoned_by(self.loaded.drain().id) {
            return;
        }
        self.run_for_each(pods, node, force::delete_if_named);
        self.advance_phases(node);
        self.move_pods(node, pods);
        if !node.ready && self.state().phase.is_draining() {
            self.run(|_| Wait::new(Cause::NodeDown { node: node.name.clone() }, Until::NodeChanges).into());
        }
    }

    fn advance_phases(&mut self, node: &Node) {
        loop {
            let phase = self.state().phase;
            self.run(|ctx| phases::advance(ctx, node));
            if self.state().phase == phase {
                return;
            }
        }
    }

    /// Gives each remaining pod its turn. A pod that waits holds up no other.
    fn move_pods(&mut self, node: &Node, pods: &[&Pod]) {
        let ctx = self.context();
        let remains = |pod: &&Pod| ctx.record(pod).is_some_and(|record| record.remains());
        let mut pods: Vec<&Pod> = pods.iter().copied().filter(remains).collect();
        order::sort_pods(&mut pods, |pod| ctx.record(pod).is_some_and(|record| record.move_has_begun()));
        if ctx.state.phase == NodePhase::DelayWait {
            // Replacements may start already, but the node's own wait is all that users need to see.
            self.run_for_each(&pods, node, |ctx, node, pod| moves::next(ctx, node, pod).unreported());
        } else {
            self.run_for_each(&pods, node, moves::next);
        }
    }

    fn clean_up(&mut self, node: Option<&Node>) {
        if let Some(ending) = self.state().ending {
            let began = *self.scratch.cleanup_began.get_or_insert(self.now);
            if let Some(node) = node {
                self.run(|ctx| cleanup::remove_marks(ctx, node, ending.outcome));
            }
            self.run(|ctx| cleanup::end_if_clean(ctx, node, ending.outcome, began));
        }
        if self.state().ending.is_none() {
            self.scratch.cleanup_began = None;
        }
    }

    /// Publishes the blockers, and keeps what the next reconcile needs.
    fn finish(self) -> Requeue {
        let Self { snapshot, effects, loaded, index, now, mut scratch, mut waits, .. } = self;
        // A fresh read that was not used at once is no longer fresh.
        scratch.inspection = None;
        scratch.outages.limit_to(loaded.drain().node(index).clock, now);
        let publisher = Publisher { effects, loaded, snapshot, node: Some(index), now };
        // While a watch is broken nothing shows that a wait has ended, so the blockers stay and keep their age.
        if snapshot.is_current()
            && let Some(due) = publisher.publish_when_due(&waits.blockers, &mut scratch.published_at)
        {
            waits.wake_at(due);
        }
        scratch.waits = waits.blockers;
        // A drain may have thousands of nodes that are done, and their scratch state would only take up memory.
        let state = loaded.drain().node(index);
        let is_idle = waits.requeue.at.is_none() && scratch.waits.is_empty() && !scratch.attempts.any_in_flight();
        if !(state.phase == NodePhase::Done && state.is_at_rest() && is_idle) {
            loaded.nodes.insert(index, scratch);
        }
        waits.requeue
    }

    fn state(&self) -> &NodeState {
        self.loaded.drain().node(self.index)
    }

    fn context(&self) -> NodeContext<'_> {
        let drain = self.loaded.drain();
        NodeContext {
            snapshot: self.snapshot,
            policy: self.policy,
            ledger: &self.effects.ledger,
            backoffs: &self.effects.backoffs,
            drain,
            request: &drain.request,
            index: self.index,
            state: drain.node(self.index),
            scratch: &self.scratch,
            next_owner: self.others.next_owner,
            is_left_by_other: self.others.is_left_by_other,
            placeholder_room: self.policy.most_placeholders.saturating_sub(self.others.placeholders),
            now: self.now,
        }
    }

    /// Asks for a decision about the node, and applies it.
    fn run(&mut self, decide: impl FnOnce(&NodeContext<'_>) -> Decision) {
        let decision = decide(&self.context());
        self.apply(decision, None);
    }

    /// Asks for a decision about each pod, and applies it.
    fn run_for_each(&mut self, pods: &[&Pod], node: &Node, decide: impl Fn(&NodeContext<'_>, &Node, &Pod) -> Decision) {
        for pod in pods {
            let decision = decide(&self.context(), node, pod);
            self.apply(decision, Some(pod));
        }
    }

    fn apply(&mut self, Decision { intent, waits }: Decision, pod: Option<&Pod>) {
        if !intent.is_empty() {
            let phase = self.state().phase;
            let scope = Scope::Node(self.loaded, self.index, &mut self.scratch);
            if self.effects.apply(intent, scope, self.snapshot, self.now).is_err() {
                return self.waits.wake_at(self.now + POLL);
            }
            // What the node waited for in its last phase is over.
            if self.state().phase != phase {
                self.waits.clear_blockers();
            }
        }
        self.waits.add(waits, pod, self.snapshot, self.now);
    }
}
