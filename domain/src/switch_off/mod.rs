//! Whether a drain's node can be switched off now.
//!
//! The history says only that the node was safe when it became done. Since then somebody may have uncordoned the node,
//! or a pod may have arrived. So this rule also takes a fresh read of the cluster.

use std::collections::HashSet;

use crate::{
    drain::{NodePhase, command::NodeFacts},
    names::{DrainId, PodRef, Uid, some_of},
    request::{DrainRequest, Mode, PodAction},
    rules::Rules,
    snapshot::{Node, Pod},
};

/// What the caller is about to rely on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The result of the whole drain.
    Drain,
    /// One node, on which maintenance is about to start.
    Node,
}

/// What a drain's history says about one node.
#[derive(Clone, Debug)]
pub struct DrainedNode {
    pub facts: NodeFacts,
    pub uid: Uid,
    /// Somebody has asked for the node's release, which the worker may not have carried out yet.
    pub is_release_requested: bool,
    /// The pods that the drain's result names as left or unconfirmed.
    pub named_pods: HashSet<Uid>,
}

/// Why a node cannot be switched off.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hazard {
    NotDrained(NodePhase),
    Released,
    Uncordoned,
    /// The drained node was deleted, and another node has its name.
    RegisteredAgain,
    PodsOnNode(Vec<PodRef>),
    /// The node has joined the retired pool since the request, and has these pods to move.
    JoinedPool(Vec<PodRef>),
}

/// Whether the cluster has to be read for `node`. A rolling drain is meant to put its nodes back into service.
pub fn needs_check(request: &DrainRequest, scope: Scope, node: &DrainedNode) -> bool {
    let is_through = matches!(node.facts.phase, NodePhase::Released | NodePhase::Gone);
    !(is_rolling_result(request, scope) && is_through)
}

fn is_rolling_result(request: &DrainRequest, scope: Scope) -> bool {
    request.mode == Mode::Rolling && scope == Scope::Drain
}

/// The snapshot of `rules` must have a fresh read of the node and of its pods. A node that it lacks counts as deleted.
pub fn check(rules: &Rules<'_>, scope: Scope, drained: &DrainedNode) -> Result<(), Hazard> {
    if !needs_check(rules.request, scope, drained) {
        return Ok(());
    }
    let Some(node) = rules.snapshot.node_named(&drained.facts.name) else { return Ok(()) };
    if node.uid != drained.uid {
        // Maintenance may install a machine anew, and the machine then registers again.
        return if is_rolling_result(rules.request, scope) { Ok(()) } else { Err(Hazard::RegisteredAgain) };
    }
    check_history(drained)?;
    if !node.marks.cordoned {
        return Err(Hazard::Uncordoned);
    }
    let pods = rules.snapshot.pods_on(&node.name);
    let at_risk = pods.filter(|pod| !drained.named_pods.contains(&pod.id.uid) && !is_left(rules, node, pod));
    sorted(at_risk).map_or(Ok(()), |pods| Err(Hazard::PodsOnNode(pods)))
}

/// For a node that matches the selector of a retired pool, and that the drain does not have.
pub fn check_late_node(rules: &Rules<'_>, node: &Node) -> Result<(), Hazard> {
    let pods = rules
        .snapshot
        .pods_on(&node.name)
        .filter(|pod| pod.is_live() && !is_left(rules, node, pod));
    sorted(pods).map_or(Ok(()), |pods| Err(Hazard::JoinedPool(pods)))
}

/// None if there is no pod.
fn sorted<'a>(pods: impl Iterator<Item = &'a Pod>) -> Option<Vec<PodRef>> {
    let mut pods: Vec<PodRef> = pods.map(|pod| pod.id.clone()).collect();
    pods.sort();
    (!pods.is_empty()).then_some(pods)
}

fn check_history(drained: &DrainedNode) -> Result<(), Hazard> {
    match drained.facts.phase {
        // This drain's history of the node stops where another drain took the node over.
        _ if drained.facts.handed_over_to.is_some() => Ok(()),
        NodePhase::Done if !drained.is_release_requested => Ok(()),
        NodePhase::Done | NodePhase::Released => Err(Hazard::Released),
        phase => Err(Hazard::NotDrained(phase)),
    }
}

fn is_left(rules: &Rules<'_>, node: &Node, pod: &Pod) -> bool {
    pod.placeholder.is_some() || rules.judge(pod, node).action == PodAction::Leave
}

impl Hazard {
    pub fn message(&self, node: &str) -> String {
        match self {
            Self::NotDrained(phase) => format!("{node} is not drained: its phase is {phase}"),
            Self::Released => format!("{node} was released after it was drained"),
            Self::Uncordoned => format!("{node} is not cordoned, so pods can start on it"),
            Self::RegisteredAgain => format!("{node} was deleted, and a new node has registered under its name"),
            Self::PodsOnNode(pods) => format!("{node} has pods that the drain has not moved: {}", some_of(pods)),
            Self::JoinedPool(pods) => format!("{node} joined the pool after the request, and runs {}", some_of(pods)),
        }
    }

    /// `holder` is the drain, if it is active and still holds the node. A new drain of the node would then be refused.
    pub fn remedy(&self, node: &str, holder: Option<DrainId>) -> String {
        match (self, holder) {
            (Self::NotDrained(phase), Some(_)) if !phase.has_ended() => "Wait until the node is done.".into(),
            (Self::PodsOnNode(_), Some(drain)) => format!(
                "Move these pods off the node, or wait until they end. Or run `ebbtide release {drain} {node}`, and \
                 drain the node again later."
            ),
            (Self::JoinedPool(_), _) => {
                "Cap the pool's size and drain it again, or name the nodes to drain. If you give \
                                         an idempotency key, use a new key."
                    .into()
            }
            (Self::NotDrained(_), Some(drain)) => {
                format!("Run `ebbtide release {drain} {node}`, and drain the node again.")
            }
            _ => "Drain the node again. If you give an idempotency key, use a new key: the old key only returns this \
                  drain."
                .into(),
        }
    }
}

#[cfg(test)]
mod tests;
