//! Checks each call at the moment that the API server executes it: did the call do harm?

use ebbtide::domain::{
    amount::Percent,
    call::{CallResult, Operation},
    marks::Marks,
    names::Name,
    snapshot::{Node, OwnerKind, Pod},
};

use super::{Arrival, CheckResult, Rule, calls::describe, require};
use crate::{cluster::app_of, store::StoredDrain, world::World};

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
                wanted.and_then(|()| self.check_enough_serving(&pod))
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

    /// `pod` is the state of the pod just before its eviction.
    fn check_enough_serving(&mut self, pod: &Pod) -> CheckResult {
        let Some(name) = app_of(pod).filter(|app| self.cluster.apps[*app].is_workload()) else { return Ok(()) };
        let has_uncounted_change = |app: &Name| self.is_recent(self.cluster.uncounted_changes.get(app));
        // A pod that has just become Ready may have been evicted as an unready pod, which needs no allowance.
        if !pod.is_serving() || self.is_recent(pod.ready_since.as_ref()) || has_uncounted_change(name) {
            return Ok(());
        }
        let (app, serving, uid) = (&self.cluster.apps[name], self.cluster.serving(name), &pod.id.uid);
        let budget = self.cluster.budgets.values().find(|budget| budget.covers(pod));
        let situation = match (budget, pod.detached()) {
            (Some(budget), _) if budget.apps.iter().any(has_uncounted_change) => return Ok(()),
            (Some(budget), _) => {
                let healthy: usize = budget.apps.iter().map(|app| self.cluster.serving(app)).sum();
                let (_, desired) = self.cluster.expected_and_desired(budget);
                require!(healthy >= desired, BudgetsHold, "evicting {uid} left {healthy} healthy of {desired} desired");
                "an eviction judged by its budget"
            }
            (None, detached) => {
                let floors = self
                    .store
                    .drains
                    .values()
                    .flat_map(StoredDrain::requests)
                    .map(|request| request.share_to_keep());
                let floor = floors.min_by_key(|floor| floor.of(100)).unwrap_or(Percent::NONE);
                let needed = match (app.kind, detached) {
                    _ if floor == Percent::NONE => return Ok(()),
                    (_, Some(annotation)) => annotation.serving.min(floor.of(app.replicas)),
                    _ if app.replicas == 1 => return Ok(()),
                    (Some(OwnerKind::StatefulSet), _) => app.replicas - 1,
                    _ => floor.of(app.replicas),
                };
                require!(serving >= needed, KeepsServing, "evicting {uid} left {serving} serving of {needed} needed");
                if detached.is_some() {
                    "an eviction judged by its replacement"
                } else {
                    "an eviction judged by keep_serving"
                }
            }
        };
        self.observed.reach(situation);
        Ok(())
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
