//! The three questions, and the gates that answer each one.

use Disruption::*;

use crate::{
    decision::{DrainContext, NodeContext, Wait},
    drain::NodeState,
    gates::*,
    snapshot::{Node, Pod},
};

/// May this queued node start? The first wait is the answer.
const START_NODE: &[StartGate] =
    &[running::drain_is_running, parallel::below_max_parallel, parallel::same_label_as_others, cluster_cap::has_room];

/// May this pod be disrupted at all now? The first wait is the answer. Beside each gate are the disruptions that skip it.
const DISRUPT_POD: &[(PodGate, &[Disruption])] = &[
    (running::node_is_draining, &[]),
    (running::node_is_running, &[EvictReplaced]),
    (cordon::is_annotated, &[]),
    (cordon::is_cordoned, &[EvictReplaced]),
    (refused_pod::none_on_node, &[EvictReplaced, ForcePod]),
    (delay::annotations_allow_moves, &[ForcePod]),
    (tier::is_pods_turn, &[EvictReplaced, ForceNode, ForcePod]),
];

/// The rest of that question, which protects what a pod is doing. `Shorten`, `ForceNode` and `ForcePod` skip all of it.
const SPARE_POD: &[(PodGate, &[Disruption])] = &[
    (terminating::is_not_leaving, &[EvictReplaced]),
    (verdict::says_evict, &[]),
    (schedulable::all_nodes_marked, &[EvictReplaced]),
    (capacity::placeholder_is_bound, &[EvictReplaced]),
    (hand_back::is_not_under_way, &[]),
    (replacement::is_available, &[EvictLeader]),
    (controller::is_visible, &[]),
    // If one of the next four holds an eviction, the pod may be detached instead. A gate that has to hold a detach
    // too belongs above them.
    (budget::allows_eviction, &[Detach, Signal]),
    (keep_serving::enough_remain, &[Detach, Signal, EvictLeader]),
    (min_ready::others_are_available, &[Detach]),
    (replacement::is_not_needed, &[Detach, Signal, EvictLeader]),
    (room::exists_for_last_pod, &[Detach, Signal, EvictLeader]),
    (replacement::has_room_to_surge, &[Evict, EvictReplaced, EvictLeader, Signal]),
    (delay::has_settled, &[Detach]),
];

/// May this empty node count as done? All of these are asked, and all their waits are shown.
const FINISH_NODE: &[FinishGate] = &[
    delay::annotations_allow_finish,
    volumes::have_detached,
    cordon::has_held_long_enough,
    successors::have_had_time,
    terminating::no_removal_in_flight,
    hand_back::none_on_node,
];

type StartGate = fn(&DrainContext<'_>, &NodeState) -> Result<(), Wait>;
type PodGate = fn(&NodeContext<'_>, &Node, &Pod) -> Result<(), Wait>;
type FinishGate = fn(&NodeContext<'_>, &Node) -> Result<(), Wait>;

/// What a move wants to do to a pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disruption {
    Evict,
    /// Detach the pod from its ReplicaSet, so that its replacement starts while it still serves.
    Detach,
    /// Evict a detached pod that would otherwise be handed back, although its replacement is Available. This completes
    /// a move that has begun, so it goes on while the drain is being paused or cancelled.
    EvictReplaced,
    /// Evict a leader whose standby can be Ready only once it has the Lease.
    EvictLeader,
    /// Evict a terminating pod again, with a shorter grace period.
    Shorten,
    /// Ask for an eviction that the budget will refuse. Some operators move a pod when they see that.
    Signal,
    /// Delete the pod, because its node has timed out under `on_timeout: force`.
    ForceNode,
    /// Delete the pod, because an admin has named it.
    ForcePod,
}

/// Proof that the gates let a pod be disrupted. Only [`disrupt_pod`] makes one, and each disrupting call needs one.
pub struct Permit<'a>(&'a Pod);

impl<'a> Permit<'a> {
    pub fn pod(&self) -> &'a Pod {
        self.0
    }
}

pub fn start_node(ctx: &DrainContext<'_>, node: &NodeState) -> Result<(), Wait> {
    START_NODE.iter().try_for_each(|gate| gate(ctx, node))
}

pub fn disrupt_pod<'a>(
    ctx: &NodeContext<'_>,
    node: &Node,
    pod: &'a Pod,
    disruption: Disruption,
) -> Result<Permit<'a>, Wait> {
    let further = if matches!(disruption, Shorten | ForceNode | ForcePod) { &[] } else { SPARE_POD };
    for (gate, skipped_by) in DISRUPT_POD.iter().chain(further) {
        if !skipped_by.contains(&disruption) {
            gate(ctx, node, pod)?;
        }
    }
    Ok(Permit(pod))
}

pub fn finish_node(ctx: &NodeContext<'_>, node: &Node) -> Result<(), Vec<Wait>> {
    let waits: Vec<Wait> = FINISH_NODE.iter().filter_map(|gate| gate(ctx, node).err()).collect();
    if waits.is_empty() { Ok(()) } else { Err(waits) }
}
