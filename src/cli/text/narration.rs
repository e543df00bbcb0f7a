//! A drain in words.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::wire::{Blocker, DrainStatus, Duration, EventView, NodePhase, Open, PodReason, Progress, some_of};

pub struct Line {
    pub text: String,
    /// Progress bars tell as much.
    pub is_detail: bool,
}

pub fn opening(drain: &DrainStatus) -> String {
    format!("drain {}: {} of the cluster {}", drain.id, counted(drain.progress.nodes.total, "node"), drain.cluster)
}

/// Nothing for book-keeping, or for a type that only a later version knows.
pub fn event(event: &EventView) -> Option<Line> {
    let text = |field: &str| event.data[field].as_str().unwrap_or_default();
    let pod = event.pod.as_ref().map(ToString::to_string).unwrap_or_default();
    let wish = |what: &str| match text("reason") {
        "" => (format!("{} asked to {what}", event.actor), false),
        reason => (format!("{} asked to {what}: {reason}", event.actor), false),
    };
    let (words, is_detail) = match event.kind.as_str() {
        "node_phase_changed" => {
            let is_under_way =
                Open::<NodePhase>::deserialize(&event.data["phase"]).is_ok_and(|phase| !phase.has_ended());
            (text("phase").to_owned(), is_under_way)
        }
        "eviction_accepted" => (format!("evicted {pod}"), true),
        "detach_requested" => (format!("replacing {pod}, which serves meanwhile"), true),
        "hand_back_requested" => (format!("handing {pod} back: {}", text("reason").replace('_', " ")), false),
        "pod_handed_back" => (format!("{pod} is its ReplicaSet's again"), true),
        "placeholder_requested" => (format!("reserving room for {pod}"), true),
        "placeholder_dropped" => (format!("dropped the placeholder of {pod}: {}", text("reason")), true),
        "capacity_backed_off" => {
            let controller = event.data["controller"]["name"].as_str().unwrap_or_default();
            (format!("no placeholders for {controller} until {}", text("until")), false)
        }
        "pod_gone" => (format!("{pod} is gone"), true),
        "pod_found" | "pod_judged" if text("action") == "leave" => {
            match PodReason::deserialize(&event.data["reason"]).ok()? {
                PodReason::DaemonSet | PodReason::Mirror | PodReason::Finished => return None,
                reason => {
                    (format!("leaving {pod}: {}", Open::Known(reason).explain()), reason == PodReason::NotSelected)
                }
            }
        }
        "node_ending" if text("outcome") == "failed" => (format!("failing: {}", text("reason")), false),
        "cordon_restored" => ("somebody lifted the cordon; it is set again".into(), false),
        "delay_timed_out" => ("the delay annotations ran out of time; going on".into(), false),
        "cancel_requested" => wish("cancel"),
        "pause_requested" => wish("pause"),
        "resume_requested" => wish("resume"),
        "release_requested" => wish("release the nodes"),
        "node_release_requested" => wish("release it"),
        "skip_requested" => wish(&format!("leave {pod}")),
        "force_requested" => wish(&format!("delete {pod}")),
        "request_changed" => wish(&format!("set {}", changes(&event.data, "").join(", "))),
        "paused" | "resumed" => (event.kind.clone(), false),
        "deletion_requested" => {
            (format!("deleting {pod} past any budget, with {}s of grace", event.data["grace_seconds"]), false)
        }
        "node_handed_over" => (format!("drain {} took it over", text("to")), false),
        "node_returned" => ("its slot is free again".into(), true),
        "warning_raised" => (format!("warning: {}", text("message")), false),
        _ => return None,
    };
    Some(Line { text: about(event.node.as_deref().or(event.data["node"].as_str()), &words), is_detail })
}

/// Each changed field of a request as `name=value`.
fn changes(fields: &Value, prefix: &str) -> Vec<String> {
    let fields = fields.as_object().into_iter().flatten().filter(|(name, _)| *name != "reason");
    fields
        .flat_map(|(name, value)| match value {
            Value::Object(_) => changes(value, &format!("{name}.")),
            Value::String(text) => vec![format!("{prefix}{name}={text}")],
            _ => vec![format!("{prefix}{name}={value}")],
        })
        .collect()
}

pub fn blocker(blocker: &Blocker) -> [String; 2] {
    let heading = if blocker.hopeless { "blocked" } else { "waiting" };
    [format!("{heading}: {}", blocker.message), format!("remedy: {}", blocker.remedy)]
        .map(|words| about(blocker.node.as_deref(), &words))
}

/// Each cause once, however many nodes it holds: in the words of its first node, which `suffix` adds to.
pub fn by_cause<'a>(blockers: impl Iterator<Item = &'a Blocker>, suffix: impl Fn(&Blocker) -> String) -> Vec<String> {
    let mut causes = BTreeMap::new();
    for (place, blocker) in blockers.enumerate() {
        causes
            .entry(blocker.key())
            .and_modify(|(_, _, others): &mut (_, _, Vec<_>)| others.extend(blocker.node.as_ref()))
            .or_insert((place, blocker, Vec::new()));
    }
    let mut causes: Vec<_> = causes.into_values().collect();
    causes.sort_by_key(|(place, ..)| *place);
    let mut lines = Vec::new();
    for (_, first, others) in causes {
        lines.push(format!("  {}{}", about(first.node.as_deref(), &first.message), suffix(first)));
        if !others.is_empty() {
            lines.push(format!("    also on {}: {}", counted(others.len(), "node"), some_of(&others)));
        }
        lines.push(format!("    remedy: {}", first.remedy));
    }
    lines
}

pub fn verdict(drain: &DrainStatus) -> String {
    let (took, word) = (age(drain.requested_at, drain.ended_at), if drain.state.has_ended() { "after" } else { "for" });
    let Progress { nodes, pods, .. } = &drain.progress;
    let nodes = [
        (nodes.queued, "queued"),
        (nodes.draining, "draining"),
        (nodes.done, "done"),
        (nodes.released, "released"),
        (nodes.gone, "gone"),
        (nodes.failed, "failed"),
        (nodes.cancelled, "cancelled"),
    ];
    let pods = [
        (pods.gone, "gone"),
        (pods.left, "left in place"),
        (pods.unconfirmed, "unconfirmed"),
        (pods.terminating, "terminating"),
        (pods.replacing, "being replaced"),
        (pods.pending, "not evicted"),
    ];
    let mut parts = vec![format!("drain {} {} {word} {took}", drain.id, drain.state)];
    parts.extend([tally("node", &nodes), tally("pod", &pods)].into_iter().flatten());
    parts.extend((drain.warning_count > 0).then(|| counted(drain.warning_count, "warning")));
    parts.extend(drain.error.clone());
    parts.join("; ")
}

/// In whole seconds, up to `end` or else to now.
pub fn age(start: Timestamp, end: Option<Timestamp>) -> Duration {
    Duration::seconds(Duration::between(start, end.unwrap_or_else(Timestamp::now)).as_seconds())
}

fn tally(noun: &str, counts: &[(usize, &str)]) -> Option<String> {
    let mut counts = counts.iter().filter(|(count, _)| *count > 0);
    let first = counts.next().map(|(count, state)| format!("{} {state}", counted(*count, noun)))?;
    Some(counts.fold(first, |text, (count, state)| format!("{text}, {count} {state}")))
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn about(node: Option<&str>, words: &str) -> String {
    node.map_or_else(|| words.to_owned(), |node| format!("{node}: {words}"))
}
