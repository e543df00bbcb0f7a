//! What Ebbtide writes on a node, and how it removes only that again.

use serde::{Deserialize, Serialize};

use crate::{
    names::{DrainId, Name},
    taint::TaintEffect,
};

pub const DRAIN_KEY: &str = "ebbtide/drain";
pub const QUEUED_TAINT: &str = "ebbtide/queued";
pub const BALANCER_LABEL: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
const BALANCER_VALUE: &str = "true";

/// Which marks Ebbtide set itself. The others were there before, and stay.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OwnedMarks {
    pub own_cordon: bool,
    pub own_label: bool,
}

/// The value of the `ebbtide/drain` annotation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DrainAnnotation {
    pub drain: DrainId,
    #[serde(flatten)]
    pub owned: OwnedMarks,
}

/// The parts of a node that Ebbtide may change.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Marks {
    pub annotation: Option<DrainAnnotation>,
    pub cordoned: bool,
    pub balancer_label: Option<Name>,
    pub queued: Option<TaintEffect>,
}

impl Marks {
    pub fn marked_by(&self) -> Option<DrainId> {
        self.annotation.map(|annotation| annotation.drain)
    }

    /// What an earlier drain owned passes to the drain that marks the node next.
    fn owned(&self) -> OwnedMarks {
        self.annotation.map(|annotation| annotation.owned).unwrap_or_default()
    }

    pub fn queued_for(&self, drain: DrainId, effect: TaintEffect) -> Self {
        Self { annotation: Some(DrainAnnotation { drain, owned: self.owned() }), queued: Some(effect), ..self.clone() }
    }

    pub fn cordoned_for(&self, drain: DrainId) -> Self {
        let owned = OwnedMarks { own_cordon: self.owned().own_cordon || !self.cordoned, ..self.owned() };
        Self { annotation: Some(DrainAnnotation { drain, owned }), cordoned: true, queued: None, ..self.clone() }
    }

    pub fn out_of_balancers(mut self) -> Self {
        if let (None, Some(annotation)) = (&self.balancer_label, &mut self.annotation) {
            annotation.owned.own_label = true;
            self.balancer_label = Some(BALANCER_VALUE.into());
        }
        self
    }

    pub fn without(&self, owned: OwnedMarks) -> Self {
        // If somebody has given the label another value since, it is no longer Ebbtide's.
        let balancer_label = self.balancer_label.clone().filter(|value| !owned.own_label || &**value != BALANCER_VALUE);
        Self { annotation: None, cordoned: self.cordoned && !owned.own_cordon, balancer_label, queued: None }
    }
}
