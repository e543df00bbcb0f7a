//! A failed check in words. The messages and the remedies come from the server.

use crate::wire::CheckFailure;

const NODES_SHOWN: usize = 20;

/// A line for each node, and then each remedy once.
pub fn failures(failures: &[CheckFailure]) -> Vec<String> {
    let shown = &failures[..failures.len().min(NODES_SHOWN)];
    let mut lines: Vec<_> = shown.iter().map(|failure| format!("  {}", failure.message)).collect();
    if failures.len() > shown.len() {
        lines.push(format!("  and {} more, which -o json lists", failures.len() - shown.len()));
    }
    for failure in shown {
        if !lines.contains(&failure.remedy) {
            lines.push(failure.remedy.clone());
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn many_nodes_are_cut_short_and_share_their_remedy_even_with_a_code_of_a_later_release() {
        let failure = |node| {
            let failure = json!({
                "node": format!("n{node}"), "code": "on_fire", "message": format!("n{node} burns"),
                "remedy": "Put it out.", "pods": [], "pod_count": 0,
            });
            from_value(failure).unwrap()
        };
        let lines = failures(&(0..25).map(failure).collect::<Vec<_>>());
        assert_eq!(lines[19..], ["  n19 burns", "  and 5 more, which -o json lists", "Put it out."]);
    }
}
