//! Reserve capacity: a placeholder for each pod that will be recreated, so that an autoscaler sees the whole demand.

use super::visit::Visit;
use crate::{
    blocker::Cause,
    call::{CallResult, Operation, Verb},
    capacity::Backoff,
    drain::{
        NodeSet, Reservation,
        event::{DrainEvent, PodEvent, WarningCode},
    },
    names::PodRef,
    request::PodAction,
    rules::Rules,
    snapshot::{Node, Owner, Pod},
};

impl Visit<'_> {
    /// Runs for queued nodes too, and gives up the reservations that are no longer needed.
    pub fn reserve(&mut self, node: &Node) {
        if !self.request.reserve_capacity {
            return;
        }
        let (snapshot, request) = (self.snapshot, self.request.clone());
        let rules = Rules { request: &request, scratch_volumes: &self.policy.scratch_volumes, snapshot, now: self.now };
        let is_moving = !self.state().phase.has_ended() && self.state().ending.is_none();
        let is_recreated = |pod: &Pod| {
            is_moving
                && pod.is_live()
                && pod.owner.is_some()
                && pod.detachment.is_none()
                && !rules.comes_back(pod, node)
                && rules.judge(pod, node).action == PodAction::Evict
        };
        let open = self.state().open_reservations();
        let needless: Vec<PodRef> =
            open.filter(|pod| !snapshot.pod(&pod.uid).is_some_and(is_recreated)).cloned().collect();
        needless
            .iter()
            .for_each(|pod| self.drop_placeholder(pod, "the pod needs no room any more".into()));
        // Until then a placeholder could land on a node that is about to be drained.
        if self.is_at_work() && self.drain().set(NodeSet::StillSchedulable).is_empty() {
            snapshot
                .pods_on(&node.name)
                .filter(|pod| is_recreated(pod))
                .for_each(|pod| self.reserve_for(pod));
        }
    }

    fn reserve_for(&mut self, pod: &Pod) {
        let Some(controller) = self.snapshot.workload_of(pod).map(|it| &it.id).or(pod.owner.as_ref()) else { return };
        let since = match self.state().reservations.get(&pod.id.uid) {
            Some(Reservation::Open { since, .. }) => *since,
            Some(Reservation::Closed) => return,
            None if self.backoffs.holds(controller, self.now) || self.drain().placeholders >= self.placeholder_room => {
                return;
            }
            None if self.record_for(&pod.id).is_some_and(|record| record.move_has_begun()) => return,
            None => {
                self.record_of(&pod.id, PodEvent::PlaceholderRequested {});
                self.now
            }
        };
        let placeholder = self.snapshot.placeholder_for(&pod.id.uid);
        if let Some(bound) = placeholder.filter(|placeholder| placeholder.node.is_some()) {
            // Room that was found before the failure does not show that there is any more.
            let is_news =
                |it: &Backoff| bound.ready_since.is_none_or(|time| time.as_second() >= it.began().as_second());
            if self.backoffs.of(controller).is_some_and(is_news) {
                self.record_backoff(DrainEvent::CapacityRecovered { controller: controller.clone() });
            }
        } else if self.has_reached(since + self.request.capacity_timeout) {
            self.give_up(pod, controller);
        } else if let Some(CallResult::Refused(message)) = self.memo.attempts.result(&pod.id.uid, Verb::Reserve) {
            let message = message.clone();
            if !self
                .drain()
                .warnings
                .iter()
                .any(|warning| warning.code == WarningCode::CapacityNotReserved)
            {
                self.warn(WarningCode::CapacityNotReserved, format!("A placeholder was refused: {message}"));
            }
            self.drop_placeholder(&pod.id, message);
        } else if placeholder.is_none() && self.may_call(&pod.id.uid, Verb::Reserve, &[None, None]) {
            let volumes = self
                .snapshot
                .volumes_of(pod)
                .filter(|volume| !volume.host_path)
                .map(|it| it.affinity.clone());
            let operation =
                Operation::Reserve { pod: pod.id.clone(), drain: self.drain().id, volumes: volumes.collect() };
            self.change(&pod.id.uid, Verb::Reserve, [None, None], operation);
        }
    }

    fn give_up(&mut self, pod: &Pod, controller: &Owner) {
        self.drop_placeholder(&pod.id, "it found no room within capacity_timeout".into());
        // Its other placeholders time out along with this one, and all that is one failure.
        if !self.backoffs.holds(controller, self.now) {
            self.record_backoff(DrainEvent::CapacityBackedOff(self.backoffs.after_failure(controller, self.now)));
            let message =
                format!("No room was found for {}/{} within capacity_timeout", pod.id.namespace, controller.name);
            self.warn(WarningCode::CapacityNotReserved, message);
        }
    }

    fn record_backoff(&mut self, event: DrainEvent) {
        self.backoffs.evolve(&event);
        self.record_of_drain(event);
    }

    fn drop_placeholder(&mut self, pod: &PodRef, reason: String) {
        self.record_of(pod, PodEvent::PlaceholderDropped { reason });
    }

    /// Whether `pod` waits for its placeholder to be bound. If so, it is held.
    pub fn lacks_room(&mut self, pod: &Pod) -> bool {
        let placeholder = self.snapshot.placeholder_for(&pod.id.uid);
        let lacks = self.state().has_reserved_for(&pod.id.uid) && placeholder.is_none_or(|it| it.node.is_none());
        if lacks {
            self.hold(pod, Cause::CapacityPending { message: placeholder.and_then(|it| it.trouble.clone()) });
        }
        lacks
    }

    /// The placeholder to delete just before `pod` moves.
    pub fn use_placeholder(&mut self, pod: &Pod) -> Option<PodRef> {
        if !self.state().has_reserved_for(&pod.id.uid) {
            return None;
        }
        self.record_of(&pod.id, PodEvent::PlaceholderUsed {});
        self.snapshot.placeholder_for(&pod.id.uid).map(|placeholder| placeholder.id.clone())
    }
}
