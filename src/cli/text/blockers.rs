//! Blockers in words. The server has grouped them.

use super::words::{about, counted};
use crate::wire::{Blocker, BlockerGroup};

const NODES_NAMED: usize = 5;

/// The blocker and its remedy. It is called stuck or blocked where it makes the drain's health so.
pub fn blocker(blocker: &Blocker) -> [String; 2] {
    let heading = match blocker {
        Blocker { hopeless: true, .. } => "stuck",
        Blocker { routine: false, .. } => "blocked",
        _ => "waiting",
    };
    [format!("{heading}: {}", blocker.message), format!("remedy: {}", blocker.remedy)]
        .map(|words| about(blocker.node.as_deref(), &words))
}

/// The message for the first node followed by `suffix`, then the other nodes, then the remedy.
pub fn group(group: &BlockerGroup, suffix: &str) -> Vec<String> {
    let first_node = group.nodes.first().map(|node| &**node);
    let mut lines = vec![format!("  {}{suffix}", about(first_node, &group.message))];
    if group.node_count > 1 {
        let others = group.node_count - 1;
        let named: Vec<&str> = group.nodes.iter().skip(1).take(NODES_NAMED).map(|node| &**node).collect();
        let mut line = format!("    also on {}: {}", counted(others, "node"), named.join(", "));
        if others > named.len() {
            line += &format!(" and {} more", others - named.len());
        }
        if group.pod_count > 0 {
            line += &format!("; {} in all", counted(group.pod_count, "pod"));
        }
        lines.push(line);
    }
    lines.push(format!("    remedy: {}", group.remedy));
    lines
}
