//! An event in words.

use serde_json::{Value, json};

use super::words::{about, spaced};
use crate::wire::{DrainEvent, Event, EventView, NodeEvent, Outcome, PodAction, PodEvent, PodReason, Verdict};

pub struct Line {
    pub text: String,
    /// The progress bars show the same, so a terminal leaves this line out.
    pub is_detail: bool,
}

fn news(text: impl Into<String>) -> Option<Line> {
    Some(Line { text: text.into(), is_detail: false })
}

fn detail(text: impl Into<String>) -> Option<Line> {
    Some(Line { text: text.into(), is_detail: true })
}

/// `event` is `view`, parsed. Book-keeping events, and the types of later releases, have no line.
pub fn line(view: &EventView, event: &Event) -> Option<Line> {
    let pod = view.pod.as_ref().map(ToString::to_string).unwrap_or_default();
    let line = match (command(event, &pod), event) {
        (Some(what), _) => match callers_reason(event) {
            None | Some("") => news(format!("{} asked to {what}", view.actor)),
            Some(reason) => news(format!("{} asked to {what}: {reason}", view.actor)),
        },
        (None, Event::Drain(event)) => of_drain(event),
        (None, Event::Node(event)) => of_node(event),
        (None, Event::Pod(event)) => of_pod(event, &pod),
        (None, Event::Unknown) => None,
    }?;
    Some(Line { text: about(view.node.as_deref(), &line.text), ..line })
}

/// What a caller asked for, if the event records a command.
fn command(event: &Event, pod: &str) -> Option<String> {
    Some(match event {
        Event::Drain(DrainEvent::CancelRequested { .. }) => "cancel".into(),
        Event::Drain(DrainEvent::PauseRequested { .. }) => "pause".into(),
        Event::Drain(DrainEvent::ResumeRequested { .. }) => "resume".into(),
        Event::Drain(DrainEvent::ReleaseRequested { .. }) => "release the nodes".into(),
        Event::Drain(DrainEvent::RequestChanged(changes)) => {
            format!("set {}", assignments(&json!(changes), "").join(", "))
        }
        Event::Node(NodeEvent::NodeReleaseRequested { .. }) => "release it".into(),
        Event::Pod(PodEvent::SkipRequested { .. }) => format!("leave {pod}"),
        Event::Pod(PodEvent::ForceRequested { .. }) => format!("delete {pod}"),
        _ => return None,
    })
}

/// The reason that a caller gave with a command.
pub fn callers_reason(event: &Event) -> Option<&str> {
    match event {
        Event::Drain(
            DrainEvent::CancelRequested { reason }
            | DrainEvent::PauseRequested { reason, .. }
            | DrainEvent::ResumeRequested { reason }
            | DrainEvent::ReleaseRequested { reason },
        )
        | Event::Node(NodeEvent::NodeReleaseRequested { reason, .. })
        | Event::Pod(PodEvent::SkipRequested { reason } | PodEvent::ForceRequested { reason }) => reason.as_deref(),
        Event::Drain(DrainEvent::RequestChanged(changes)) => changes.reason.as_deref(),
        _ => None,
    }
}

/// The phase or the code that tells events of one type apart.
pub fn subtype(event: &Event) -> Option<String> {
    Some(match event {
        Event::Node(NodeEvent::NodePhaseChanged { phase }) => phase.to_string(),
        Event::Drain(DrainEvent::DrainBlocked(blocker)) | Event::Node(NodeEvent::NodeBlocked(blocker)) => {
            blocker.cause.code.to_string()
        }
        Event::Drain(DrainEvent::DrainUnblocked(key)) | Event::Node(NodeEvent::NodeUnblocked(key)) => {
            key.code.to_string()
        }
        Event::Drain(DrainEvent::WarningRaised(warning)) => warning.code.to_string(),
        _ => return None,
    })
}

fn of_drain(event: &DrainEvent) -> Option<Line> {
    match event {
        DrainEvent::Paused {} => news("paused"),
        DrainEvent::Resumed {} => news("resumed"),
        DrainEvent::CapacityBackedOff(backoff) => {
            news(format!("no placeholders for {} until {}", backoff.controller.name, backoff.until))
        }
        DrainEvent::WarningRaised(warning) => {
            news(about(warning.node.as_deref(), &format!("warning: {}", warning.message)))
        }
        _ => None,
    }
}

fn of_node(event: &NodeEvent) -> Option<Line> {
    match event {
        NodeEvent::NodePhaseChanged { phase } if phase.has_ended() => news(phase.to_string()),
        NodeEvent::NodePhaseChanged { phase } => detail(phase.to_string()),
        NodeEvent::NodeEnding { outcome, reason, .. } if *outcome == Outcome::Failed => {
            news(format!("failing: {reason}"))
        }
        NodeEvent::CordonRestored {} => news("somebody removed the cordon; it is set again"),
        NodeEvent::DelayTimedOut { .. } => news("the delay annotations ran out of time; continuing"),
        NodeEvent::NodeHandedOver { to } => news(format!("drain {to} took it over")),
        NodeEvent::NodeReturned {} => detail("no longer counts against max_parallel"),
        _ => None,
    }
}

fn of_pod(event: &PodEvent, pod: &str) -> Option<Line> {
    match event {
        PodEvent::PodFound(found) => of_verdict(&found.verdict, pod),
        PodEvent::PodJudged(verdict) => of_verdict(verdict, pod),
        PodEvent::PlaceholderRequested {} => detail(format!("reserving room for {pod}")),
        PodEvent::PlaceholderDropped { reason } => detail(format!("dropped the placeholder of {pod}: {reason}")),
        PodEvent::DetachRequested { .. } => detail(format!("replacing {pod}, which serves meanwhile")),
        PodEvent::HandBackRequested { reason } => news(format!("handing {pod} back: {}", spaced(reason))),
        PodEvent::PodHandedBack {} => detail(format!("{pod} is its ReplicaSet's again")),
        PodEvent::EvictionAccepted {} => detail(format!("evicted {pod}")),
        PodEvent::DeletionRequested { grace_seconds } => {
            news(format!("deleting {pod} past any budget, with {grace_seconds}s of grace"))
        }
        PodEvent::PodGone {} => detail(format!("{pod} is gone")),
        _ => None,
    }
}

/// Only a pod that stays gets a line, and only if that may surprise.
fn of_verdict(verdict: &Verdict, pod: &str) -> Option<Line> {
    if verdict.action != PodAction::Leave {
        return None;
    }
    let text = format!("leaving {pod}: {}", verdict.reason.explain());
    match verdict.reason.known() {
        Some(PodReason::DaemonSet | PodReason::Mirror | PodReason::Finished) => None,
        Some(PodReason::NotSelected) => detail(text),
        _ => news(text),
    }
}

/// Each changed field of a request as `name=value`.
fn assignments(fields: &Value, prefix: &str) -> Vec<String> {
    let fields = fields.as_object().into_iter().flatten().filter(|(name, _)| *name != "reason");
    fields
        .flat_map(|(name, value)| match value {
            Value::Object(_) => assignments(value, &format!("{name}.")),
            Value::String(text) => vec![format!("{prefix}{name}={text}")],
            _ => vec![format!("{prefix}{name}={value}")],
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::{PodRef, samples::event};

    fn told(kind: &str, node: Option<&str>, pod: Option<&str>, data: &Value) -> Option<String> {
        let pod = pod.map(|name| PodRef { namespace: "shop".into(), name: name.into(), uid: "1".into() });
        let view = EventView { pod, ..event(kind, node, data) };
        line(&view, &view.parse()).map(|line| line.text)
    }

    #[test]
    fn a_command_is_told_with_its_caller_and_its_reason() {
        let changes = json!({"timeout": "1h", "pods": {"job": "wait"}, "soak": "5m", "reason": "slow"});
        let expected = "ann asked to set pods.job=wait, soak=5m, timeout=1h: slow";
        assert_eq!(told("request_changed", None, None, &changes).unwrap(), expected);
        assert_eq!(told("skip_requested", Some("a"), Some("db"), &json!({})).unwrap(), "a: ann asked to leave shop/db");
    }

    #[test]
    fn a_later_releases_code_is_told_by_its_name_and_its_type_of_event_is_skipped() {
        let verdict = json!({"action": "leave", "reason": "leader"});
        assert_eq!(told("pod_judged", Some("a"), Some("db"), &verdict).unwrap(), "a: leaving shop/db: leader");
        assert_eq!(told("node_phase_changed", Some("a"), None, &json!({"phase": "soaking"})).unwrap(), "a: soaking");
        assert_eq!(told("window_opened", None, None, &json!({})), None);
    }
}
