//! Checks each call at the moment that the API server executes it: did the call do harm?

use ebbtide::domain::{
    call::{CallResult, Operation},
    marks::Marks,
    snapshot::{Node, Pod},
};

use super::{Arrival, CheckResult, Rule, calls::describe, require};
use crate::{cluster::app_of, world::World};

impl World {
    pub fn execute_call(&mut self, process: usize, operation: &Operation, arrival: Arrival) -> CallResult {
        let target = match operation {
            Operation::Evict { pod, .. } | Operation::Delete { pod, .. } => self.cluster.pods.get(&pod.uid).cloned(),
            _ => None,
        };
        let result = self.cluster.perform(operation);
        self.trace(|| format!("the API server answers {result} to {} ({arrival:?})", describe(operation)));
        self.trace_changes();
        if arrival == Arrival::AfterFreeze {
            self.observed.reach("a call after a freeze");
        }
        let is_awaited = arrival == Arrival::Prompt && self.holds_lease(process);
        let checked = match (operation, target) {
            _ if result != CallResult::Done => Ok(()),
            (Operation::Mark { node, marks }, _) => self.check_mark_change(node, marks, is_awaited),
            (_, Some(pod)) => {
                // A forced deletion bypasses the ledger, and the ledger cannot know when a frozen leader's call will
                // arrive.
                let is_uncounted = matches!(operation, Operation::Delete { .. }) || arrival == Arrival::AfterFreeze;
                if is_uncounted && let Some(app) = app_of(&pod) {
                    self.cluster.record_uncounted_change(app);
                }
                let wanted = if is_awaited { self.require_running_drain(&pod.id) } else { Ok(()) };
                self.note_removal(&pod);
                wanted.and_then(|()| self.check_eviction(&pod))
            }
            _ => Ok(()),
        };
        self.report_if_violated(checked);
        result
    }

    fn check_mark_change(&mut self, node: &Node, after: &Marks, is_awaited: bool) -> CheckResult {
        let (before, uid) = (&node.marks, &node.uid);
        let owners = self.observed.mark_owners.entry(uid.clone()).or_default();
        let unlabels = before.balancer_label.is_some() && after.balancer_label != before.balancer_label;
        require!(!unlabels || owners.label_is_ebbtides, OwnMarksOnly, "{uid} lost somebody else's label");
        let uncordons = before.cordoned && !after.cordoned;
        require!(
            !uncordons || owners.cordon_is_ebbtides || owners.annotation_removed,
            OwnMarksOnly,
            "{uid} lost somebody else's cordon"
        );
        // If somebody uncordons the node and cordons it again, that cordon looks the same as Ebbtide's.
        let has_annotation = after.annotation.is_some();
        owners.cordon_is_ebbtides =
            (owners.cordon_is_ebbtides && has_annotation) || (after.cordoned && !before.cordoned);
        owners.label_is_ebbtides =
            after.balancer_label.is_some() && (owners.label_is_ebbtides || before.balancer_label.is_none());
        owners.marked_late = !is_awaited;
        let is_left = before.annotation.is_some_and(|annotation| annotation.owned.own_cordon)
            && !has_annotation
            && after.cordoned;
        require!(!is_left, OwnMarksOnly, "{uid} keeps Ebbtide's cordon without its annotation");
        Ok(())
    }

    /// `pod` is the state of the pod just before the call.
    fn note_removal(&mut self, pod: &Pod) {
        let now = self.cluster.pods.get(&pod.id.uid);
        if pod.is_terminating() && now.is_some_and(|now| now.deletion_time < pod.deletion_time) {
            self.observed.reach("a shortened grace period");
        }
        if self.drains_removing(&pod.id).next().is_none() {
            self.observed.reach("a pod evicted by the sweep");
        }
        if self
            .cluster
            .budgets
            .values()
            .any(|budget| budget.covers(pod) && budget.operator.is_some())
        {
            self.observed.reach("a budget lifted by its operator");
        }
    }

    /// Whether `node` has a mark that Ebbtide set. If somebody removed the annotation, people must remove the other
    /// marks.
    pub(super) fn has_ebbtides_marks(&self, node: &Node) -> bool {
        let owners = self.observed.mark_owners.get(&node.uid).filter(|owners| !owners.annotation_removed);
        node.marks.annotation.is_some()
            || owners.is_some_and(|owners| {
                node.marks.queued.is_some()
                    || (node.marks.cordoned && owners.cordon_is_ebbtides)
                    || (node.marks.balancer_label.is_some() && owners.label_is_ebbtides)
            })
    }
}
