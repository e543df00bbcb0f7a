//! Checks the state at rest, when nothing changes any more: has each drain ended as it should, and left nothing?

use std::collections::BTreeSet;

use ebbtide::domain::{drain::DrainState, snapshot::Pod};

use super::{CheckResult, Rule, require};
use crate::world::World;

impl World {
    pub fn is_idle(&self) -> bool {
        self.store.drains.values().all(|stored| !stored.open)
    }

    pub fn check_at_rest(&mut self) {
        self.report_if_violated(self.require_done_nodes_cordoned());
        if !self.is_idle() {
            self.observed.reach("a blocker at rest");
        }
        self.report_if_violated(
            self.store
                .drains
                .values()
                .filter(|stored| stored.open)
                .try_for_each(|stored| self.require_true_blockers(stored)),
        );
        self.report_if_violated(self.store.drains.keys().try_for_each(|id| self.require_all_views_replay(*id)));
    }

    fn require_done_nodes_cordoned(&self) -> CheckResult {
        match self.uncordoned_done_node() {
            Some(node) => Err((Rule::DoneIsSafe, format!("{} is not cordoned, and still shows as done", node.uid))),
            None => Ok(()),
        }
    }

    /// For a run in which nothing needs a person.
    pub fn check_done_unaided(&mut self) {
        match self.store.drains.values().next().map(|stored| stored.replayed.state) {
            Some(state) if state != DrainState::Done => {
                self.report_violation(Rule::NoSilentWait, format!("a drain with no obstacle is {state}"));
            }
            Some(_) => self.observed.reach("a drain that ends unaided"),
            None => {}
        }
    }

    /// A mark, a placeholder or a detached pod that Ebbtide has left in the cluster.
    pub fn leftover(&self) -> Option<(Rule, String)> {
        let node = self.cluster.nodes.values().find(|node| self.has_ebbtides_marks(node));
        let is_left = |pod: &&Pod| pod.placeholder.is_some() || (pod.is_live() && pod.detachment.is_some());
        let pod = self.cluster.pods.values().find(is_left);
        node.map(|node| (Rule::OwnMarksOnly, format!("{} is left with {:?}", node.uid, node.marks)))
            .or_else(|| {
                pod.map(|pod| (Rule::NoLeftovers, format!("{} is left behind: {:?}", pod.id.uid, pod.detachment)))
            })
    }

    pub fn check_end(&mut self) {
        self.report_if_violated(self.leftover().map_or(Ok(()), Err));
        self.report_if_violated(self.require_none_lost());
        self.report_if_violated(self.store.drains.keys().try_for_each(|id| self.require_all_views_replay(*id)));
    }

    fn require_none_lost(&self) -> CheckResult {
        for id in &self.observed.accepted {
            let has_ended = self.store.drains.get(id).is_some_and(|stored| stored.view.status.state.has_ended());
            require!(has_ended, NeverLost, "drain {} was accepted, and has not ended", id.0.as_u128());
        }
        let mut keys = BTreeSet::new();
        for used in self
            .store
            .drains
            .values()
            .filter_map(|stored| stored.events[0].event.requested()?.idempotency.as_ref())
        {
            require!(keys.insert(&used.key), NeverLost, "the retries with the key {} made two drains", used.key);
        }
        Ok(())
    }
}
