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
    // A selector finds fewer nodes once some of them have been retired.
    let same_selector =
        request.selector.is_some() && active.request.as_ref().is_some_and(|active| active.selector == request.selector);
    active.desired_state != DesiredState::Cancel && (ours == theirs || (same_selector && ours.is_subset(&theirs)))
}
