//! The legal transitions: one `match` each for a drain, a node and a pod. `docs/architecture.md` draws them.
//!
//! The fold asks these functions before it changes anything. So the planner cannot record an impossible history, and
//! a replay does not accept one. Stored histories must stay legal: add arms freely, but never narrow one.

use crate::drain::{
    event::{DrainEvent, NodeEvent, PodEvent},
    node::NodeState,
    phase::{DrainState, NodePhase, Outcome},
    pod::{Departure, PodRecord, Replacement},
    state::Drain,
};

/// Why an event cannot come next.
pub type Problem = &'static str;

/// The drain's state after `event`.
pub fn of_drain(drain: &Drain, event: &DrainEvent) -> Result<DrainState, Problem> {
    use DrainEvent as E;
    use DrainState::*;
    match (drain.state, event) {
        (_, E::DrainRequested(_)) => Err("the drain was requested before"),
        (Queued, E::DrainStarted {}) => Ok(Running),
        (Queued | Running, E::Paused {}) => Ok(Paused),
        (Paused, E::Resumed {}) if drain.started_at.is_some() => Ok(Running),
        (Paused, E::Resumed {}) => Ok(Queued),
        (_, E::DrainStarted {} | E::Paused {} | E::Resumed {}) => Err("the drain's state does not allow it"),

        (Queued | Running | Paused, E::Done {}) => Ok(Done),
        (Queued | Running | Paused, E::Failed { .. }) => Ok(Failed),
        (Queued | Running | Paused, E::Cancelled {}) => Ok(Cancelled),
        (_, E::Done {} | E::Failed { .. } | E::Cancelled {}) => Err("the drain had ended before"),

        // Callers' commands, which `command.rs` has judged, and reports.
        (
            state,
            E::CancelRequested { .. }
            | E::PauseRequested { .. }
            | E::ResumeRequested { .. }
            | E::RequestChanged(_)
            | E::ReleaseRequested { .. }
            | E::DrainBlocked(_)
            | E::DrainUnblocked(_)
            | E::WarningRaised(_)
            | E::ReplaceFirstAbandoned { .. }
            | E::CapacityBackedOff(_)
            | E::CapacityRecovered { .. },
        ) => Ok(state),
    }
}

/// The node's phase after `event`.
pub fn of_node(node: &NodeState, event: &NodeEvent) -> Result<NodePhase, Problem> {
    use NodeEvent as E;
    use NodePhase::*;
    let phase = node.phase;
    let outcome = node.ending.map(|ending| ending.outcome.phase());
    let is_legal = match event {
        E::NodePhaseChanged { phase: next } => match (phase, *next) {
            (Queued, Cordoning)
            | (Cordoning, DelayWait)
            // A pod that arrives late takes the node back to that pod's tier.
            | (DelayWait | EvictingCritical | Finishing, EvictingNonCritical)
            | (EvictingNonCritical | Finishing, EvictingCritical)
            | (EvictingCritical, Finishing)
            | (Finishing, Done) if outcome.is_none() => return Ok(*next),
            (_, Failed | Cancelled | Released) if outcome == Some(*next) => return Ok(*next),
            (Gone | Released | Cancelled, Gone) => false,
            (_, Gone) => return Ok(Gone),
            _ => false,
        },
        E::NodeEnding { outcome: Outcome::Failed | Outcome::Cancelled, .. } => node.is_in_progress(),
        E::NodeEnding { outcome: Outcome::Released, .. } => phase.awaits_release(),
        E::NodeReturned {} => phase == Released,
        // A later drain may return a node that awaits its release.
        E::NodeMarked(_) => node.is_held() || phase.awaits_release(),
        E::NodeHandedOver { .. } => node.is_held(),
        E::NodeUnmarked {} => node.ownership.marks().is_some(),
        E::DelayTimedOut { .. } => phase == DelayWait,
        E::CordonRestored {} | E::ClockStopped {} | E::ClockStarted { .. } | E::NodeTimedOut { .. } => {
            phase.is_draining()
        }
        // A caller's command, which `command.rs` has judged, and reports.
        E::NodeReleaseRequested { .. } | E::NodeBlocked(_) | E::NodeUnblocked(_) => true,
    };
    if is_legal { Ok(phase) } else { Err("its node's phase does not allow it") }
}

/// The pod's departure and replacement after `event`. `node` is the phase of the pod's node.
pub fn of_pod(node: NodePhase, pod: &PodRecord, event: &PodEvent) -> Result<(Departure, Replacement), Problem> {
    use Departure::*;
    use PodEvent as E;
    use Replacement::*;
    let (departure, replacement) = (pod.departure, pod.replacement);
    match (departure, replacement, event) {
        (.., E::PodFound(_)) => Err("its pod was found before"),
        (.., E::EvictionRequested {} | E::DeletionRequested { .. } | E::DetachRequested { .. })
            if !node.is_draining() =>
        {
            Err("its node is not being drained")
        }

        // A new leader's watch may still show a pod as live that the last leader has deleted.
        (NotAsked | Asked | Refused | Terminating, _, E::EvictionRequested {} | E::DeletionRequested { .. }) => {
            Ok((Asked, replacement))
        }
        (Asked, _, E::EvictionRefused { .. }) => Ok((Refused, replacement)),
        (Asked | Refused, _, E::EvictionAccepted {} | E::DeletionAccepted {})
        | (NotAsked | Asked | Refused, _, E::PodTerminating {}) => Ok((Terminating, replacement)),
        (NotAsked | Asked | Refused | Terminating, _, E::PodUnconfirmed { .. }) => Ok((Unconfirmed, replacement)),
        (NotAsked | Asked | Refused | Terminating | Unconfirmed, _, E::PodGone {}) => Ok((Gone, replacement)),

        (NotAsked | Asked | Refused, Untried | HandedBack, E::DetachRequested { .. }) => Ok((departure, Detaching)),
        // Without `Detaching`, another drain has detached the pod, or a patch has landed late.
        (_, Untried | Detaching | HandedBack, E::HandBackRequested { .. }) => Ok((departure, HandingBack)),
        (_, Detaching | HandingBack, E::PodHandedBack {}) => Ok((departure, HandedBack)),

        (.., E::PodJudged(_) | E::SkipRequested { .. } | E::ForceRequested { .. }) => Ok((departure, replacement)),
        _ => Err("its pod's state does not allow it"),
    }
}
