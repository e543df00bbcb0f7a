//! Remembers a controller from the removal of one of its pods until it has a successor, when the snapshot shows neither.
//!
//! A workload's last pod still needs its room during that time. And a custom controller has no `replicas` that would
//! say how many pods it is meant to have.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::{
    duration::Duration,
    names::Uid,
    snapshot::{Pod, Snapshot},
};

/// How long after a pod's end its successor is expected.
pub const SUCCESSOR_PATIENCE: Duration = Duration::seconds(15);
/// From this many members, a controller's pods have a majority to keep.
pub const SMALLEST_QUORUM: usize = 3;

#[derive(Debug)]
struct Vacancy {
    /// The pod that was removed last.
    pod: Uid,
    /// A copy of that pod, if it was its controller's last Ready one.
    last_pod: Option<Box<Pod>>,
    /// How many pods the controller had.
    size: usize,
    /// The fewest that it has had since.
    fewest: usize,
    gone_at: Option<Timestamp>,
    outlook: Outlook,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Outlook {
    Unknown,
    Replaces,
    /// The controller showed no successor in time, so nothing is gained by waiting for it again.
    DoesNotReplace,
}

/// By the controller's UID.
#[derive(Debug, Default)]
pub struct Vacancies(BTreeMap<Uid, Vacancy>);

impl Vacancies {
    pub(super) fn open(&mut self, snapshot: &Snapshot, pod: &Pod) {
        let Some(controller) = pod.replica_of().filter(|_| pod.is_live() && pod.detachment.is_none()) else { return };
        let members = snapshot.group(&controller.uid);
        let is_last = pod.is_serving() && members.ready.len() == 1 && !pod.is_one_off;
        if is_last || pod.custom_controller().is_some() {
            let vacancy = self.entry(&controller.uid, &pod.id.uid, snapshot.member_count(&controller.uid));
            vacancy.last_pod = is_last.then(|| Box::new(pod.clone()));
        }
    }

    /// For a pod that an earlier leader has removed. Its successor may exist already, so the size may be too large.
    pub(super) fn inherit(&mut self, snapshot: &Snapshot, controller: &Uid, pod: &Uid, gone_at: Option<Timestamp>) {
        let vacancy = self.entry(controller, pod, snapshot.group(controller).live_count());
        vacancy.size += 1;
        vacancy.gone_at = gone_at;
        vacancy.outlook = Outlook::Replaces;
    }

    fn entry(&mut self, controller: &Uid, pod: &Uid, size: usize) -> &mut Vacancy {
        let (size, outlook) = self
            .0
            .get(controller)
            .map_or((size, Outlook::Unknown), |known| (size.max(known.size), known.outlook));
        let vacancy = Vacancy { pod: pod.clone(), last_pod: None, size, fewest: size, gone_at: None, outlook };
        self.0.entry(controller.clone()).insert_entry(vacancy).into_mut()
    }

    /// Follows the snapshot and the time. Returns the controllers for which the answers below have changed.
    pub(super) fn update(
        &mut self,
        snapshot: &Snapshot,
        is_removing: impl Fn(&Uid) -> bool,
        now: Timestamp,
    ) -> Vec<Uid> {
        let mut changed = Vec::new();
        self.0.retain(|controller, vacancy| {
            let pod = snapshot.pod(&vacancy.pod);
            let is_going = pod.is_some_and(Pod::is_live) && is_removing(&vacancy.pod);
            let members = snapshot.group(controller).live_count().saturating_sub(usize::from(is_going));
            let outlook = vacancy.outlook;
            if members > vacancy.fewest {
                vacancy.outlook = Outlook::Replaces;
            }
            vacancy.fewest = vacancy.fewest.min(members);
            // The last removal may have been refused. The wait then begins at the end of the pods before it.
            let is_ending = is_going
                || pod.is_some_and(Pod::is_terminating)
                || snapshot.member_count(controller) > snapshot.group(controller).live_count();
            vacancy.gone_at = if is_ending { None } else { vacancy.gone_at.or(Some(now)) };
            let has_expired = vacancy.gone_at.is_some_and(|time| time + SUCCESSOR_PATIENCE <= now);
            if has_expired && vacancy.outlook == Outlook::Unknown && vacancy.size >= SMALLEST_QUORUM {
                vacancy.outlook = Outlook::DoesNotReplace;
                vacancy.last_pod = None;
            }
            let stays = members < vacancy.size && (!has_expired || vacancy.outlook == Outlook::DoesNotReplace);
            if !stays || vacancy.outlook != outlook {
                changed.push(controller.clone());
            }
            stays
        });
        changed
    }

    pub(super) fn next_expiry(&self) -> Option<Timestamp> {
        let awaited = self.0.values().filter(|vacancy| vacancy.outlook != Outlook::DoesNotReplace);
        awaited.filter_map(|vacancy| Some(vacancy.gone_at? + SUCCESSOR_PATIENCE)).min()
    }

    /// Lets the next drain try those controllers again that replaced no pod.
    pub(super) fn forget_outlooks(&mut self) {
        self.0.retain(|_, vacancy| vacancy.outlook != Outlook::DoesNotReplace);
    }

    /// How many pods a custom controller is meant to have. None if it does not replace them.
    pub fn size_of(&self, snapshot: &Snapshot, controller: &Uid) -> Option<usize> {
        let members = snapshot.member_count(controller);
        match self.0.get(controller) {
            Some(vacancy) if vacancy.outlook == Outlook::DoesNotReplace => None,
            vacancy => Some(vacancy.map_or(members, |vacancy| vacancy.size.max(members))),
        }
    }

    /// The last pods that have been removed, and whose successors have yet to take their room.
    pub fn last_pods(&self) -> impl Iterator<Item = &Pod> {
        self.0.values().filter_map(|vacancy| vacancy.last_pod.as_deref())
    }
}
