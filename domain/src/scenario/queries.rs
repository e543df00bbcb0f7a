//! What a test can assert on. Nothing here changes the scenario.

use super::{
    BlockerCode, CallKind, DrainEvent, DrainState, NodeEvent, NodePhase, PodEvent, PodState, Scenario, WarningCode,
    seconds,
};
use crate::{
    blocker::Blocker,
    call::Action,
    drain::{Drain, NodeState, PodRecord, event::Event},
    marks::Marks,
    snapshot::Pod,
};

/// The times of the selected drain's events that match a pattern: `times!(scene, NodeEvent::ClockStopped {})`.
macro_rules! times {
    ($scene:expr, $pattern:pat $(if $guard:expr)?) => {
        $scene.times_of(|event| matches!(*event, $pattern $(if $guard)?))
    };
}
pub(crate) use times;

/// The events of a drain, of its nodes or of its pods.
pub trait EventLevel {
    fn within(event: &Event) -> Option<&Self>;
}

impl EventLevel for DrainEvent {
    fn within(event: &Event) -> Option<&Self> {
        if let Event::Drain(event) = event { Some(event) } else { None }
    }
}

impl EventLevel for NodeEvent {
    fn within(event: &Event) -> Option<&Self> {
        if let Event::Node(_, event) = event { Some(event) } else { None }
    }
}

impl EventLevel for PodEvent {
    fn within(event: &Event) -> Option<&Self> {
        if let Event::Pod(.., event) = event { Some(event) } else { None }
    }
}

/// The selected drain.
impl Scenario {
    pub fn current(&self) -> &Drain {
        &self.store[&self.selected.expect("no drain was requested")].state
    }

    pub fn state(&self) -> DrainState {
        self.current().state
    }

    #[track_caller]
    pub fn error(&self) -> &str {
        self.current().error.as_deref().expect("the drain has not failed")
    }

    pub fn nodes(&self) -> impl Iterator<Item = &NodeState> {
        self.current().indexes().map(|index| self.current().node(index))
    }

    #[track_caller]
    pub fn phase(&self, node: &str) -> NodePhase {
        self.nodes()
            .find(|state| *state.target.name == *node)
            .expect("the drain has no such node")
            .phase
    }

    /// The phase of each node, in the drain's order.
    pub fn phases(&self) -> Vec<NodePhase> {
        self.nodes().map(|node| node.phase).collect()
    }

    /// The record of the first pod that the drain found under this name.
    #[track_caller]
    pub fn record(&self, pod: &str) -> &PodRecord {
        let records = self.nodes().flat_map(|node| node.pods.values());
        let named = records.filter(|record| *record.pod.name == *pod);
        named.min_by_key(|record| &record.pod.uid).expect("the drain has no such pod")
    }

    #[track_caller]
    pub fn pod_state(&self, pod: &str) -> PodState {
        self.record(pod).state()
    }

    /// The published blockers. They can be up to a second behind.
    pub fn blockers(&self) -> Vec<BlockerCode> {
        self.all_blockers().map(|blocker| blocker.cause.code()).collect()
    }

    #[track_caller]
    pub fn blocker(&self, code: BlockerCode) -> &Blocker {
        let found = self.all_blockers().find(|blocker| blocker.cause.code() == code);
        found.unwrap_or_else(|| panic!("{code:?} is not among {:?}", self.blockers()))
    }

    #[track_caller]
    pub fn pods_blocked_by(&self, code: BlockerCode) -> Vec<&str> {
        self.blocker(code).pods.iter().map(|pod| &*pod.name).collect()
    }

    fn all_blockers(&self) -> impl Iterator<Item = &Blocker> {
        self.current().blockers.iter().chain(self.nodes().flat_map(|node| node.blockers.iter()))
    }

    pub fn warnings(&self) -> Vec<WarningCode> {
        self.current().warnings.iter().map(|warning| warning.code.clone()).collect()
    }

    #[track_caller]
    pub fn warning(&self, code: WarningCode) -> &str {
        let found = self.current().warnings.iter().find(|warning| warning.code == code);
        &found.unwrap_or_else(|| panic!("{code:?} is not among {:?}", self.warnings())).message
    }

    /// Use [`times!`].
    pub fn times_of<E: EventLevel>(&self, is_wanted: impl Fn(&E) -> bool) -> Vec<f64> {
        let events = self.store[&self.current().id].events.iter();
        let wanted = events.filter(|recorded| E::within(&recorded.event).is_some_and(&is_wanted));
        wanted.map(|recorded| seconds(recorded.time)).collect()
    }
}

/// The calls of all drains.
impl Scenario {
    /// The node or pod of each call of this kind, and the time at which the call was sent.
    pub fn calls(&self, kind: CallKind) -> Vec<(&str, f64)> {
        let calls = self.sent.iter().map(|call| (CallKind::of(&call.action), seconds(call.time)));
        calls
            .filter(|((sent, _), _)| *sent == kind)
            .map(|((_, name), time)| (name, time))
            .collect()
    }

    /// Every call but the reads, in order.
    pub fn writes(&self) -> Vec<(CallKind, &str)> {
        let calls = self.sent.iter().map(|call| CallKind::of(&call.action));
        calls.filter(|(kind, _)| *kind != CallKind::Inspect).collect()
    }

    /// The calls of this kind, with their arguments.
    pub fn actions(&self, kind: CallKind) -> Vec<&Action> {
        self.sent
            .iter()
            .map(|call| &call.action)
            .filter(|action| CallKind::of(action).0 == kind)
            .collect()
    }
}

/// The cluster.
impl Scenario {
    pub fn now(&self) -> f64 {
        seconds(self.cluster.now)
    }

    #[track_caller]
    pub fn pod(&self, name: &str) -> &Pod {
        self.cluster.find_pod(name).expect("the cluster has no such pod")
    }

    /// The names of the node's pods, sorted.
    pub fn pods_on(&self, node: &str) -> Vec<&str> {
        assert!(self.cluster.nodes.contains_key(node), "the cluster has no node {node}");
        names(self.cluster.pods_on(node))
    }

    /// The pods that have Ebbtide's annotation and are not terminating.
    pub fn detached(&self) -> Vec<&str> {
        names(self.cluster.all_pods().filter(|pod| pod.is_live() && pod.detachment.is_some()))
    }

    pub fn placeholders(&self) -> Vec<&str> {
        names(self.cluster.all_pods().filter(|pod| pod.placeholder.is_some()))
    }

    /// The app's pods that are not terminating, whether they are Ready or not.
    pub fn live_pods(&self, app: &str) -> Vec<&str> {
        names(self.cluster.pods_of(app).filter(|pod| pod.is_live()))
    }

    /// The lowest number of the app's pods that were Ready at any time.
    pub fn fewest_serving(&self, app: &str) -> usize {
        self.cluster.fewest_serving[app]
    }

    pub fn marks(&self, node: &str) -> &Marks {
        &self.cluster.nodes[node].marks
    }

    pub fn is_unmarked(&self, node: &str) -> bool {
        *self.marks(node) == Marks::default()
    }
}

fn names<'a>(pods: impl Iterator<Item = &'a Pod>) -> Vec<&'a str> {
    let mut names: Vec<&str> = pods.map(|pod| &*pod.id.name).collect();
    names.sort();
    names
}

#[track_caller]
pub fn assert_mentions(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "`{word}` is not in: {text}");
    }
}
