//! Checks each commit: are its events true, and does a replay give the stored views?

use ebbtide::{
    domain::{
        blocker::Cause,
        drain::{
            Drain, DrainState, NodePhase, NodeState, Outcome, PodState,
            event::{DrainEvent, Event, NodeEvent, PodEvent, WarningCode},
        },
        names::DrainId,
        reconcile::Batch,
        request::OnTimeout,
        rules::PodReason,
        snapshot::Node,
    },
    wire::{Blocker, DrainStatus, NodeView, PodView},
};

use super::{CheckResult, Rule, calls::is_removal, require};
use crate::{observations::FreshRead, world::World};

impl World {
    pub fn check_commit(&mut self, process: usize, batches: &[Batch]) {
        for Batch { before, after, events, .. } in batches {
            self.observed.last_commit = self.observed.last_commit.max(self.now());
            let mut state = before.state;
            for event in events.iter().map(|recorded| &recorded.event) {
                self.trace(|| {
                    format!("replica {process} commits to drain {}: {}", after.id.0.as_u128(), describe(event))
                });
                self.observed.reached.extend(situation(event));
                state = state_after(event).unwrap_or(state);
                self.report_if_violated(self.require_true_event(process, after, state, event));
                self.check_timeout(before, event);
                if matches!(event, Event::Node(_, NodeEvent::NodePhaseChanged { phase: NodePhase::Done })) {
                    self.node_done.notify_one();
                }
            }
            self.report_if_violated(self.require_status_replays(after.id));
        }
    }

    fn check_timeout(&mut self, before: &Drain, event: &Event) {
        let Event::Node(name, NodeEvent::NodeTimedOut { .. } | NodeEvent::NodeEnding { outcome: Outcome::Failed, .. }) =
            event
        else {
            return;
        };
        let node = before.index_of(name).map(|index| before.node(index));
        if let Some(node) = node.filter(|node| self.has_used_default_timeout(node)) {
            self.observed.reach("the default timeout");
            self.report_if_violated(self.require_announced_timeout(node));
        }
    }

    fn require_true_event(&self, process: usize, drain: &Drain, state: DrainState, event: &Event) -> CheckResult {
        let node = event.node().and_then(|name| drain.index_of(name)).map(|index| drain.node(index));
        match (event, node) {
            (Event::Pod(_, pod, event), Some(node)) if is_removal(event) => {
                let is_named = node.record(&pod.uid).is_some_and(|record| record.is_forced());
                let may_delete = is_named || drain.request.on_timeout == OnTimeout::Force;
                let deletes = matches!(event, PodEvent::DeletionRequested { .. });
                require!(may_delete || !deletes, BudgetsHold, "{pod} is to be deleted, though force is switched off");
                require!(
                    state == DrainState::Running,
                    StopMeansStop,
                    "the removal of {pod} is recorded while the drain is {state}"
                );
            }
            (Event::Pod(_, pod, PodEvent::PodUnconfirmed { .. }), _) => self.require_grace_is_over(pod)?,
            (Event::Pod(_, pod, PodEvent::PodGone {}), _) => {
                require!(!self.cluster.pods.contains_key(&pod.uid), DoneMeansEmpty, "{} is not gone", pod.uid);
            }
            (Event::Node(_, NodeEvent::NodePhaseChanged { phase }), Some(node)) => match phase {
                NodePhase::Done => {
                    self.require_read_empty(process, node)?;
                    self.require_safe_to_switch_off(drain)?;
                }
                NodePhase::Gone => {
                    require!(self.find(node).is_none(), DoneMeansEmpty, "{} is not gone", node.target.uid)
                }
                NodePhase::Cancelled | NodePhase::Released => self.require_unmarked(drain, node)?,
                _ => {}
            },
            (Event::Drain(DrainEvent::Done {}), _) => {
                self.require_safe_to_switch_off(drain)?;
                for node in drain.indexes().map(|index| drain.node(index)) {
                    let has = |phase| node.timeline.iter().any(|start| start.phase == phase);
                    let succeeded = (has(NodePhase::Done) || has(NodePhase::Gone)) && !has(NodePhase::Failed);
                    require!(succeeded, DoneMeansEmpty, "the drain is done, but {} was never done", node.target.uid);
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn find(&self, node: &NodeState) -> Option<&Node> {
        self.cluster.nodes.get(&node.target.name).filter(|found| found.uid == node.target.uid)
    }

    fn require_read_empty(&self, process: usize, node: &NodeState) -> CheckResult {
        let finishing = node.timeline.iter().find(|start| start.phase == NodePhase::Finishing);
        let is_named = |uid| {
            node.pods
                .get(uid)
                .is_some_and(|record| matches!(record.state(), PodState::Left | PodState::Unconfirmed))
        };
        let proves = |read: &&FreshRead| {
            read.process == process
                && finishing.is_some_and(|start| start.since <= read.time)
                && read
                    .node
                    .as_ref()
                    .is_some_and(|found| found.uid == node.target.uid && found.marks.cordoned)
        };
        let is_proved = self.observed.fresh_reads.iter().filter(proves).any(|read| read.pods.iter().all(is_named));
        require!(is_proved, DoneMeansEmpty, "no fresh read showed {} cordoned and empty", node.target.uid);
        Ok(())
    }

    /// Marks may stay until the end of the run in two cases: they arrived too late for the leader to know of them, or a
    /// `cleanup_incomplete` warning reports them.
    fn require_unmarked(&self, drain: &Drain, node: &NodeState) -> CheckResult {
        let Some(found) = self.find(node).filter(|found| found.marks.marked_by() == Some(drain.id)) else {
            return Ok(());
        };
        let is_late = self.observed.mark_owners.get(&found.uid).is_some_and(|owners| owners.marked_late);
        let mut warnings = drain.warnings.iter().filter(|warning| warning.code == WarningCode::CleanupIncomplete);
        let is_reported = warnings.any(|warning| warning.node.as_ref() == Some(&found.name));
        require!(is_late || is_reported, OwnMarksOnly, "{} is {} but still marked", found.uid, node.phase);
        Ok(())
    }

    fn require_status_replays(&self, id: DrainId) -> CheckResult {
        let stored = &self.store.drains[&id];
        let [shown, replayed] = [stored.view.status.clone(), DrainStatus::of(&stored.replayed)].map(|mut status| {
            // The groups repeat the blockers' messages, which change without an event.
            status.set_blocker_groups(Vec::new());
            (take_stable_parts(&mut status.blockers), status)
        });
        require!(shown == replayed, ReplayMatches, "the API shows {shown:?}, and a replay gives {replayed:?}");
        Ok(())
    }

    pub(super) fn require_all_views_replay(&self, id: DrainId) -> CheckResult {
        let stored = &self.store.drains[&id];
        require!(*stored.view.request == *stored.replayed.request, ReplayMatches, "the request differs in a replay");
        for (index, view) in stored.nodes.iter().enumerate() {
            let node = stored.replayed.node(index);
            let [shown, replayed] =
                [view.clone(), NodeView::of(node)].map(|mut view| (take_stable_parts(&mut view.blockers), view));
            require!(shown == replayed, ReplayMatches, "the API shows {shown:?}, and a replay gives {replayed:?}");
            for (uid, record) in &node.pods {
                let is_same = stored.pods.get(uid) == Some(&PodView::of(node, record));
                require!(is_same, ReplayMatches, "{uid} differs in a replay");
            }
        }
        self.require_status_replays(id)
    }
}

/// Takes the blockers out of a view, and returns them without their live counts and messages.
fn take_stable_parts(blockers: &mut Vec<Blocker>) -> Vec<impl Ord + std::fmt::Debug + use<>> {
    let mut parts: Vec<_> = blockers
        .drain(..)
        .map(|blocker| (blocker.key(), blocker.node, blocker.pods, blocker.since, blocker.hopeless))
        .collect();
    parts.sort();
    parts
}

fn state_after(event: &Event) -> Option<DrainState> {
    let Event::Drain(event) = event else { return None };
    Some(match event {
        DrainEvent::DrainStarted {} | DrainEvent::Resumed {} => DrainState::Running,
        DrainEvent::Paused {} => DrainState::Paused,
        DrainEvent::Done {} => DrainState::Done,
        DrainEvent::Failed { .. } => DrainState::Failed,
        DrainEvent::Cancelled {} => DrainState::Cancelled,
        _ => return None,
    })
}

fn situation(event: &Event) -> Option<&'static str> {
    Some(match event {
        Event::Drain(DrainEvent::Paused {}) => "a drain paused",
        Event::Drain(DrainEvent::Done {}) => "a drain done",
        Event::Drain(DrainEvent::Failed { .. }) => "a drain failed",
        Event::Drain(DrainEvent::Cancelled {}) => "a drain cancelled",
        Event::Node(_, NodeEvent::NodeHandedOver { .. }) => "a take-over",
        Event::Node(_, NodeEvent::NodePhaseChanged { phase: NodePhase::Gone }) => "a node gone",
        Event::Pod(.., PodEvent::DeletionRequested { .. }) => "a forced deletion",
        Event::Pod(.., PodEvent::HandBackRequested { .. }) => "a hand-back",
        Event::Pod(.., PodEvent::PlaceholderUsed {}) => "a placeholder",
        Event::Drain(DrainEvent::WarningRaised(warning)) => match warning.code {
            WarningCode::SuccessorLeft => "a successor on a drained node",
            WarningCode::PodUnconfirmed => "a pod that is never seen to stop",
            _ => return None,
        },
        Event::Node(_, NodeEvent::NodeEnding { outcome: Outcome::Released, by_hand: true, .. }) => "a release by hand",
        Event::Drain(DrainEvent::DrainBlocked(blocker)) | Event::Node(_, NodeEvent::NodeBlocked(blocker)) => {
            match &blocker.cause {
                Cause::SuccessorDown { .. } => "a wait for a successor that counts as down",
                Cause::NoRoom { .. } => "a last pod with no room",
                Cause::NodeDown { .. } => "a draining node that is not Ready",
                Cause::PodNeverFinishes {} => "a pod that never finishes",
                Cause::WaitingForPod { reason: PodReason::LastRetry } => "a Job on its last retry",
                Cause::DrainsBlockEachOther { .. } => "drains that block each other",
                cause if cause.is_routine() && !blocker.routine => "a routine wait that is overdue",
                _ => return None,
            }
        }
        _ => return None,
    })
}

fn describe(event: &Event) -> String {
    match event {
        Event::Drain(DrainEvent::DrainBlocked(blocker)) => format!("blocked: {}", blocker.message),
        Event::Drain(event) => format!("{event:?}"),
        Event::Node(node, NodeEvent::NodeBlocked(blocker)) => format!("{node} blocked: {}", blocker.message),
        Event::Node(node, event) => format!("{node} {event:?}"),
        Event::Pod(node, pod, PodEvent::PodFound(found)) => format!("{node} {} found: {:?}", pod.uid, found.verdict),
        Event::Pod(node, pod, event) => format!("{node} {} {event:?}", pod.uid),
    }
}
