//! Whether a replica had the right to a call, at the moment that it made it.

use std::time::Duration;

use ebbtide::domain::{
    call::Operation,
    drain::{
        DrainState, NodeState,
        event::{Event, NodeEvent, PodEvent},
    },
    marks::Marks,
    names::PodRef,
    request::OnTimeout,
    snapshot::Node,
};

use super::{Rule, Verdict, require};
use crate::{store::Stored, world::World};

/// How long the executor lets a call queue after its commit.
const SHELF_LIFE: Duration = Duration::from_millis(1_005);

impl World {
    pub fn check_call(&mut self, process: usize, operation: &Operation) {
        // Its tasks may take a last step before they notice, but nothing leaves a dead process.
        if self.processes[process].killed.is_cancelled() {
            return;
        }
        self.note(|| format!("replica {process} sends {}", describe(operation)));
        self.count_traffic();
        self.check_backoff(process, describe(operation));
        let verdict = self.follows_commit(process).and_then(|()| self.is_authorised(operation));
        self.judge(verdict.map_err(|(rule, how)| (rule, format!("{}: {how}", describe(operation)))));
    }

    fn follows_commit(&self, process: usize) -> Verdict {
        require!(self.leads(process), CommitFirst, "replica {process} does not hold the lease");
        let is_fresh = self.evidence.go_aheads.get(&process).is_some_and(|time| self.now() <= *time + SHELF_LIFE);
        require!(is_fresh, CommitFirst, "no commit has just proved the lease");
        Ok(())
    }

    fn is_authorised(&self, operation: &Operation) -> Verdict {
        let (pod, is_intent): (_, fn(&PodEvent) -> bool) = match operation {
            Operation::Mark { node, marks } => return self.may_mark(node, marks),
            Operation::Discard { placeholder } => {
                let is_real = self.cluster.pods.get(&placeholder.uid).is_some_and(|pod| pod.placeholder.is_none());
                require!(!is_real, BudgetsHold, "it is no placeholder");
                return Ok(());
            }
            Operation::Evict { pod, .. } => (pod, |it| matches!(it, PodEvent::EvictionRequested {})),
            Operation::Delete { pod, .. } => (pod, |it| matches!(it, PodEvent::DeletionRequested { .. })),
            Operation::Reserve { pod, .. } => (pod, |it| matches!(it, PodEvent::PlaceholderRequested {})),
            Operation::Detach { pod, .. } | Operation::Offer { pod, .. } | Operation::Forget { pod, .. } => {
                (pod, |it| matches!(it, PodEvent::DetachRequested { .. }))
            }
        };
        require!(self.intents(pod, is_intent).next().is_some(), CommitFirst, "no history holds the intent");
        if let Operation::Delete { grace_seconds, .. } = operation {
            let is_forced = self.intents(pod, is_intent).any(|(stored, node)| admin_forced(stored, node, pod));
            require!(is_forced && *grace_seconds > 0, BudgetsHold, "no admin asked for that");
        }
        if matches!(operation, Operation::Evict { .. } | Operation::Delete { .. }) {
            self.is_wanted_gone(pod)?;
            self.is_on_target(pod)?;
        }
        Ok(())
    }

    fn may_mark(&self, node: &Node, marks: &Marks) -> Verdict {
        let Some(id) = marks.marked_by() else { return Ok(()) };
        let drain = &self.store.drains[&id].replayed;
        let state = drain
            .index_of(&node.name)
            .map(|slot| drain.node(slot))
            .filter(|it| it.target.uid == node.uid);
        require!(state.is_some(), ByUid, "the drain was not asked for this node");
        let cordons = marks.cordoned && !node.marks.cordoned;
        require!(!cordons || state.is_some_and(|it| it.started_at.is_some()), CommitFirst, "its turn has not come");
        Ok(())
    }

    pub(super) fn is_wanted_gone(&self, pod: &PodRef) -> Verdict {
        let is_running = |(stored, node): (&Stored, &NodeState)| {
            stored.view.status.state == DrainState::Running && node.phase.is_draining()
        };
        require!(self.intents(pod, is_removal).any(is_running), StopMeansStop, "no running drain wants {pod} gone");
        Ok(())
    }

    /// A pod names its node by name alone, so it is exempt while the node's watch may still show a deleted namesake.
    fn is_on_target(&self, pod: &PodRef) -> Verdict {
        let host = self.cluster.pods.get(&pod.uid).and_then(|pod| self.cluster.nodes.get(pod.node.as_ref()?));
        let Some(host) = host.filter(|it| !self.is_recent(self.evidence.node_deletions.get(&it.name))) else {
            return Ok(());
        };
        let is_target = self.intents(pod, is_removal).any(|(_, node)| node.target.uid == host.uid);
        require!(is_target, ByUid, "it runs on {}, which is not being drained", host.uid);
        Ok(())
    }

    /// The drains with such an event about `pod`, each with the pod's node.
    fn intents(&self, pod: &PodRef, fits: fn(&PodEvent) -> bool) -> impl Iterator<Item = (&Stored, &NodeState)> {
        self.store.drains.values().filter_map(move |stored| {
            let node = stored.events.iter().rev().find_map(|recorded| match &recorded.event {
                Event::Pod(node, subject, event) if fits(event) && subject == pod => Some(node),
                _ => None,
            })?;
            Some((stored, stored.replayed.node(stored.replayed.index_of(node)?)))
        })
    }
}

pub(super) fn is_removal(event: &PodEvent) -> bool {
    matches!(event, PodEvent::EvictionRequested {} | PodEvent::DeletionRequested { .. })
}

fn admin_forced(stored: &Stored, node: &NodeState, pod: &PodRef) -> bool {
    stored.events.iter().any(|recorded| match &recorded.event {
        Event::Pod(_, subject, PodEvent::ForceRequested { .. }) => subject == pod,
        Event::Node(name, NodeEvent::NodeTimedOut { action: OnTimeout::Force }) => {
            *name == node.target.name && stored.requests().any(|request| request.on_timeout == OnTimeout::Force)
        }
        _ => false,
    })
}

pub(super) fn describe(operation: &Operation) -> String {
    match operation {
        Operation::Mark { node, marks } => format!("mark {} v{} {marks:?}", node.uid, node.version),
        Operation::Evict { pod, .. } => format!("evict {}", pod.uid),
        Operation::Delete { pod, .. } => format!("delete {}", pod.uid),
        Operation::Detach { pod, .. } => format!("detach {}", pod.uid),
        Operation::Offer { pod, .. } => format!("offer {}", pod.uid),
        Operation::Forget { pod, .. } => format!("forget {}", pod.uid),
        Operation::Reserve { pod, .. } => format!("reserve for {}", pod.uid),
        Operation::Discard { placeholder } => format!("discard {}", placeholder.uid),
    }
}
