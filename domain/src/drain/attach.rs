//! `on_conflict: attach`: a second run of a pipeline gets the drain that its first run started.

use std::collections::HashSet;

use crate::{
    drain::{command::DrainFacts, phase::DesiredState},
    names::NodeName,
    request::DrainRequest,
};

/// Whether `request`, for the nodes `names`, is a re-run of the active drain that has the nodes `theirs`.
pub fn attaches(request: &DrainRequest, names: &[NodeName], active: &DrainFacts, theirs: &[NodeName]) -> bool {
    let ours: HashSet<&NodeName> = names.iter().collect();
    let theirs: HashSet<&NodeName> = theirs.iter().collect();
    // A selector finds other nodes once some have been retired, or the pool has grown.
    let same_selector =
        request.selector.is_some() && active.request.as_ref().is_some_and(|active| active.selector == request.selector);
    active.desired_state != DesiredState::Cancel && (ours == theirs || (same_selector && !ours.is_disjoint(&theirs)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{drain::NodeCounts, scenario::*};

    #[test]
    fn a_second_run_attaches_by_its_selector_after_the_pool_has_grown() {
        let active = DrainFacts {
            state: DrainState::Running,
            desired_state: DesiredState::Run,
            paused_by: None,
            nodes: NodeCounts::default(),
            request: Some(request(json!({"selector": "pool=old"})).into()),
        };
        let attaches_by = |selector: &str| {
            attaches(&request(json!({"selector": selector})), &["a".into(), "late".into()], &active, &["a".into()])
        };
        assert!(attaches_by("pool=old"));
        assert!(!attaches_by("zone=west"));
    }
}
