//! In which order a drain's nodes start, and in which order a node's pods get their turn at an allowance.

use std::cmp::Reverse;

use crate::{
    names::{Name, NodeName, Uid},
    request::PodAction,
    rules::classes::Rules,
    snapshot::{Node, OwnerKind, Pod},
};

/// A node that a drain is for.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub name: NodeName,
    pub uid: Uid,
    /// The node's value of the label in `one_at_a_time_by`, such as its zone.
    pub topology: Option<Name>,
}

/// Nodes that are named keep their order. Of those that a selector finds, the slowest start first, so that the quick
/// ones fill the gaps at the end.
pub fn targets(rules: &Rules<'_>, mut nodes: Vec<&Node>) -> Vec<Target> {
    let topology = |node: &Node| node.labels.get(rules.request.one_at_a_time_by.as_ref()?).cloned();
    if rules.request.selector.is_some() {
        nodes.sort_by_cached_key(|node| (topology(node), Reverse(Work::on(rules, node))));
    }
    let target = |node: &Node| Target { name: node.name.clone(), uid: node.uid.clone(), topology: topology(node) };
    nodes.into_iter().map(target).collect()
}

/// Moves that have begun come first. StatefulSets come next, because their chains of moves are the longest.
pub fn sort_pods(pods: &mut [&Pod], move_has_begun: impl Fn(&Pod) -> bool) {
    pods.sort_by_cached_key(|pod| (!move_has_begun(pod), !is_stateful(pod), &pod.id));
}

#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Work {
    /// The pods that are waited for, or that go one at a time.
    slow_pods: usize,
    all_pods: usize,
}

impl Work {
    fn on(rules: &Rules<'_>, node: &Node) -> Self {
        let mut work = Self::default();
        for pod in rules.snapshot.pods_on(&node.name) {
            let is_slow = match rules.judge(pod, node).action {
                PodAction::Evict => is_stateful(pod),
                PodAction::Wait => true,
                PodAction::Leave | PodAction::Refuse => continue,
            };
            work.slow_pods += usize::from(is_slow);
            work.all_pods += 1;
        }
        work
    }
}

fn is_stateful(pod: &Pod) -> bool {
    pod.owner.as_ref().is_some_and(|owner| owner.kind == OwnerKind::StatefulSet)
}
