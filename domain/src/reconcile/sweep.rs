//! Deletes every placeholder that no active drain wants, whoever left it and however.

use jiff::Timestamp;

use super::{
    Planner,
    attempts::{Attempts, Gate},
};
use crate::{
    call::{Action, Call, CallId, Operation, Verb},
    snapshot::Pod,
};

#[derive(Default)]
pub struct Sweeper {
    pub attempts: Attempts,
    pub wake: Option<Timestamp>,
}

impl Planner {
    pub(super) fn sweep(&mut self, now: Timestamp, calls: &mut Vec<Call>) {
        self.sweeper.wake = None;
        self.sweeper.attempts.keep_only(|uid| self.snapshot.pod(uid).is_some());
        if !self.snapshot.is_current() {
            return;
        }
        let unwanted: Vec<&Pod> = self
            .snapshot
            .placeholders()
            .filter(|it| !it.is_terminating() && !self.wants(it))
            .collect();
        for placeholder in unwanted {
            let subject = placeholder.id.uid.clone();
            match self.sweeper.attempts.gate(&subject, Verb::Reserve, &[None, None], now) {
                Gate::InFlight => {}
                Gate::ShutUntil(time) => self.sweeper.wake = self.sweeper.wake.into_iter().chain([time]).min(),
                Gate::Open => {
                    self.sweeper.attempts.sent(&subject, Verb::Reserve, [None, None]);
                    let action = Action::Change(Operation::Discard { placeholder: placeholder.id.clone() });
                    calls.push(Call { id: CallId { place: None, subject, verb: Verb::Reserve }, action });
                }
            }
        }
    }

    fn wants(&self, placeholder: &Pod) -> bool {
        let Some(purpose) = &placeholder.placeholder else { return false };
        let Some(drain) = self.drain(purpose.drain).filter(|drain| !drain.state.has_ended()) else { return false };
        let index = self.snapshot.pod(&purpose.pod).and_then(|pod| drain.index_of(pod.node.as_ref()?));
        let is_reserved = index.is_some_and(|index| drain.node(index).has_reserved_for(&purpose.pod));
        // Room on a cordoned node is no room. Once this one is gone, another is made.
        let host = placeholder.node.as_ref().and_then(|name| self.snapshot.node_named(name));
        let is_useful = placeholder.is_live() && !host.is_some_and(|node| node.marks.cordoned);
        // A call that moves the pod deletes its placeholder itself.
        (is_reserved && is_useful) || self.ledger.is_in_flight(&purpose.pod)
    }
}
