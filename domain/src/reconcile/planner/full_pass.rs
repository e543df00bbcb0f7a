//! A safety net under the work queue.

use jiff::Timestamp;

use super::Planner;
use crate::{
    duration::Duration,
    reconcile::{loaded::LoadedDrain, step::Fault, work_queue::NodeKey},
};

/// The full pass sets no wake-up of its own, because the engine steps the planner every second anyway.
const FULL_PASS_INTERVAL: Duration = Duration::seconds(10);

impl Planner {
    pub(super) fn full_pass_if_due(&mut self, now: Timestamp) {
        if *self.full_pass_at.get_or_insert(now + FULL_PASS_INTERVAL) <= now {
            self.full_pass_at = None;
            self.full_pass(now);
        }
    }

    /// Reconciles the nodes that nothing has requeued, so that a forgotten wake-up costs seconds and not a timeout.
    /// Any work that this finds is a bug.
    fn full_pass(&mut self, now: Timestamp) {
        let drains = self.drains.values().map(LoadedDrain::drain);
        let keys = drains.flat_map(|drain| drain.indexes().map(|index| (drain.id, index)));
        // These are about to be reconciled anyway, and may well have work by now.
        let expected = self
            .queue
            .expected_by(now + FULL_PASS_INTERVAL, self.effects.ledger.groups_with_calls_in_flight());
        let idle: Vec<NodeKey> = keys.filter(|key| !expected.contains(key) && !self.has_call_in_flight(*key)).collect();
        for key @ (id, index) in idle {
            let version = self.drain(id).map(|drain| drain.version);
            let calls = self.effects.calls.len();
            self.reconcile_node(key, now);
            let Some(loaded) = self.drains.get(&id) else { continue };
            let event = loaded.changes.events().iter().find(|recorded| Some(recorded.seq) > version);
            let call = self.effects.calls.get(calls).map(|call| call.id.verb.to_string());
            if let Some(work) = event.map(|recorded| format!("{:?}", recorded.event)).or(call) {
                let node = loaded.drain().node(index).target.name.clone();
                self.effects.faults.push(Fault::MissedWakeUp { drain: id, node, work });
            }
        }
        self.reconcile_queue(now);
    }

    fn has_call_in_flight(&self, (id, index): NodeKey) -> bool {
        let scratch = self.drains.get(&id).and_then(|loaded| loaded.nodes.get(&index));
        scratch.is_some_and(|scratch| scratch.attempts.any_in_flight())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        scenario::*,
        snapshot::{Change, Kind, Object},
    };

    #[test]
    fn the_full_pass_makes_up_for_a_forgotten_wake_up_and_reports_it() {
        let mut scene = Scenario::with([App::stateful_set("db", 1)]);
        scene.set_delays("a", &["backup"]);
        scene.drain(json!({}));
        scene.wait(2);
        let mut node = scene.snapshot().node_named("a").unwrap().clone();
        node.delays.clear();
        let mut planner = scene.into_planner();
        planner.observe(Change::Put(Kind::Node, Object::Node(node.into())));
        // The planner loses the news that the node has changed.
        planner.snapshot.take_touched();

        assert!(planner.step(at(9)).is_empty());
        let step = planner.step(at(10));
        let calls: Vec<_> = step.calls.iter().map(|call| CallKind::of(&call.action)).collect();
        assert_eq!(calls, [(Evict, "db-0")]);
        assert!(matches!(&step.faults[..], [Fault::MissedWakeUp { node, .. }] if &**node == "a"));
    }
}
