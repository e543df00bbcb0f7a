//! The Kubernetes Events that are posted on a node, so that `kubectl describe node` shows its drain.

use jiff::Timestamp;

use crate::{
    drain::{
        Drain, NodePhase,
        event::{Event, NodeEvent, Recorded, Target},
    },
    reconcile::Batch,
};

#[derive(Clone, Debug, PartialEq)]
pub struct KubeEvent {
    pub node: Target,
    /// Unique, so that it can be part of the Event's name.
    pub id: String,
    pub time: Timestamp,
    pub is_warning: bool,
    pub reason: &'static str,
    pub message: String,
}

/// A node's start and end, and each blocker that needs attention, once.
pub fn kube_events(batch: &Batch) -> impl Iterator<Item = KubeEvent> {
    batch.events.iter().filter_map(|recorded| kube_event(&batch.after, recorded))
}

fn kube_event(drain: &Drain, Recorded { seq, time, event, .. }: &Recorded) -> Option<KubeEvent> {
    let Event::Node(name, event) = event else { return None };
    let node = drain.node(drain.index_of(name)?);
    let (is_warning, reason, news) = match event {
        NodeEvent::NodePhaseChanged { phase } => match phase {
            NodePhase::Cordoning => {
                let why = drain.request.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
                (false, "DrainStarted", format!("started for {}{why}", drain.requester))
            }
            NodePhase::Done => (false, "Drained", "has emptied the node".into()),
            NodePhase::Released => (false, "DrainReleased", "has released the node".into()),
            NodePhase::Cancelled if node.started_at.is_some() => (false, "DrainCancelled", "was cancelled".into()),
            NodePhase::Failed => (true, "DrainFailed", format!("failed: {}", node.error.as_deref()?)),
            _ => return None,
        },
        NodeEvent::NodeBlocked(blocker) if !blocker.routine && blocker.since == *time => {
            (true, "DrainBlocked", format!("is blocked. {}. {}", blocker.message, blocker.remedy))
        }
        _ => return None,
    };
    let (id, message) = (format!("{}-{seq}", drain.id), format!("Drain {} {news}", drain.id));
    Some(KubeEvent { node: node.target.clone(), id, time: *time, is_warning, reason, message })
}
