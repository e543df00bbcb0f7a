//! Whether a request did harm, at the moment that the API server carried it out.

use ebbtide::domain::{
    amount::Percent,
    call::{CallResult, Operation},
    marks::Marks,
    names::Name,
    snapshot::{Node, OwnerKind, Pod},
};

use super::{Arrival, Rule, Verdict, calls::describe, require};
use crate::{cluster::app_of, store::Stored, world::World};

impl World {
    pub fn carry_out(&mut self, process: usize, operation: &Operation, arrival: Arrival) -> CallResult {
        let target = match operation {
            Operation::Evict { pod, .. } | Operation::Delete { pod, .. } => self.cluster.pods.get(&pod.uid).cloned(),
            _ => None,
        };
        let answer = self.cluster.perform(operation);
        self.note(|| format!("the API server answers {answer} to {} ({arrival:?})", describe(operation)));
        self.note_changes();
        if arrival == Arrival::AfterFreeze {
            self.evidence.reached("a call after a freeze");
        }
        let is_awaited = arrival == Arrival::Prompt && self.leads(process);
        let verdict = match (operation, target) {
            _ if answer != CallResult::Done => Ok(()),
            (Operation::Mark { node, marks }, _) => self.undoes_own_marks_only(node, marks, is_awaited),
            (_, Some(pod)) => {
                // A forced deletion asks no ledger, and no ledger knows when a frozen leader's call will land.
                if matches!(operation, Operation::Delete { .. }) || arrival == Arrival::AfterFreeze {
                    app_of(&pod).into_iter().for_each(|app| self.cluster.upset(app));
                }
                let wanted = if is_awaited { self.is_wanted_gone(&pod.id) } else { Ok(()) };
                wanted.and_then(|()| self.leaves_enough_serving(&pod))
            }
            _ => Ok(()),
        };
        self.judge(verdict);
        answer
    }

    fn undoes_own_marks_only(&mut self, node: &Node, after: &Marks, is_awaited: bool) -> Verdict {
        let (before, uid) = (&node.marks, &node.uid);
        let author = self.evidence.authors.entry(uid.clone()).or_default();
        let unlabels = before.balancer_label.is_some() && after.balancer_label != before.balancer_label;
        require!(!unlabels || author.label_is_ebbtides, OwnMarksOnly, "{uid} lost somebody else's label");
        let uncordons = before.cordoned && !after.cordoned;
        require!(
            !uncordons || author.cordon_is_ebbtides || author.annotation_removed,
            OwnMarksOnly,
            "{uid} lost somebody else's cordon"
        );
        // A cordon that somebody lifts and sets again cannot be told from the one that Ebbtide set.
        let is_claimed = after.annotation.is_some();
        author.cordon_is_ebbtides = (author.cordon_is_ebbtides && is_claimed) || (after.cordoned && !before.cordoned);
        author.label_is_ebbtides =
            after.balancer_label.is_some() && (author.label_is_ebbtides || before.balancer_label.is_none());
        author.marked_unawaited = !is_awaited;
        let is_left = before.annotation.is_some_and(|it| it.owned.own_cordon) && !is_claimed && after.cordoned;
        require!(!is_left, OwnMarksOnly, "{uid} keeps Ebbtide's cordon without its annotation");
        Ok(())
    }

    /// `pod` is as it was just before it was evicted.
    fn leaves_enough_serving(&mut self, pod: &Pod) -> Verdict {
        let Some(name) = app_of(pod).filter(|app| self.cluster.apps[*app].is_workload()) else { return Ok(()) };
        let is_upset = |app: &Name| self.is_recent(self.cluster.upsets.get(app));
        // One that has only just become Ready may have been evicted as an unready one, which goes freely.
        if !pod.is_serving() || self.is_recent(pod.ready_since.as_ref()) || is_upset(name) {
            return Ok(());
        }
        let (app, serving, uid) = (&self.cluster.apps[name], self.cluster.serving(name), &pod.id.uid);
        let budget = self.cluster.budgets.values().find(|budget| budget.covers(pod));
        let situation = match (budget, pod.detached()) {
            (Some(budget), _) if budget.apps.iter().any(is_upset) => return Ok(()),
            (Some(budget), _) => {
                let healthy: usize = budget.apps.iter().map(|app| self.cluster.serving(app)).sum();
                let (_, desired) = self.cluster.needs(budget);
                require!(healthy >= desired, BudgetsHold, "evicting {uid} left {healthy} healthy of {desired} desired");
                "an eviction judged by its budget"
            }
            (None, detached) => {
                let floors = self.store.drains.values().flat_map(Stored::requests).map(|request| request.floor());
                let floor = floors.min_by_key(|floor| floor.of(100)).unwrap_or(Percent::NONE);
                let needed = match (app.kind, detached) {
                    _ if floor == Percent::NONE => return Ok(()),
                    (_, Some(note)) => note.serving.min(floor.of(app.replicas)),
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
        self.evidence.reached(situation);
        Ok(())
    }

    /// Whether `node` bears a mark that Ebbtide set. Without the annotation, the marks are for people to remove.
    pub(super) fn bears_ebbtides_marks(&self, node: &Node) -> bool {
        let author = self.evidence.authors.get(&node.uid).filter(|author| !author.annotation_removed);
        node.marks.annotation.is_some()
            || author.is_some_and(|author| {
                node.marks.queued.is_some()
                    || (node.marks.cordoned && author.cordon_is_ebbtides)
                    || (node.marks.balancer_label.is_some() && author.label_is_ebbtides)
            })
    }
}
