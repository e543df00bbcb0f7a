//! What Ebbtide writes on a node, and how it removes only that again.

use serde::{Deserialize, Serialize};

use crate::{
    names::{DrainId, InstallationId, Name},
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub installation: Option<InstallationId>,
    #[serde(flatten)]
    pub owned: OwnedMarks,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier: Option<EarlierDrain>,
}

/// The drain that had left the node out of service. The node returns to that drain, unless somebody releases the node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EarlierDrain {
    pub drain: DrainId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub installation: Option<InstallationId>,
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

    pub fn is_marked_by(&self, drain: DrainId) -> bool {
        self.marked_by() == Some(drain)
    }

    pub fn is_cordoned_by(&self, drain: DrainId) -> bool {
        self.cordoned && self.is_marked_by(drain)
    }

    /// The drain that has marked the node, if it belongs to another installation than `own`.
    pub fn foreign_drain(&self, own: InstallationId) -> Option<DrainId> {
        self.annotation
            .filter(|annotation| own.is_foreign(annotation.installation))
            .map(|annotation| annotation.drain)
    }

    pub fn named_drains(&self) -> impl Iterator<Item = DrainId> {
        self.marked_by().into_iter().chain(self.earlier().map(|earlier| earlier.drain))
    }

    /// What an earlier drain owned passes to the drain that marks the node next. An uncordon ends every claim to the
    /// cordon.
    fn annotation_for(&self, drain: DrainId) -> DrainAnnotation {
        let mut owned = self.annotation.map(|annotation| annotation.owned).unwrap_or_default();
        owned.own_cordon &= self.cordoned;
        DrainAnnotation { drain, installation: None, owned, earlier: self.earlier() }
    }

    fn earlier(&self) -> Option<EarlierDrain> {
        if self.cordoned { self.annotation?.earlier } else { None }
    }

    /// Notes that the node is to return to the drain whose marks these are.
    pub fn borrowed(mut self) -> Self {
        if let Some(annotation) = &mut self.annotation {
            let DrainAnnotation { drain, installation, owned, .. } = *annotation;
            annotation.earlier = Some(EarlierDrain { drain, installation, owned });
        }
        self
    }

    /// The marks as the earlier drain had left them, if there is such a drain.
    pub fn returned(&self) -> Option<Self> {
        let EarlierDrain { drain, installation, owned } = self.earlier()?;
        let added = OwnedMarks { own_cordon: false, own_label: self.annotation?.owned.own_label && !owned.own_label };
        Some(Self {
            annotation: Some(DrainAnnotation { drain, installation, owned, earlier: None }),
            ..self.without(added)
        })
    }

    pub fn queued_for(&self, drain: DrainId, effect: TaintEffect) -> Self {
        Self { annotation: Some(self.annotation_for(drain)), queued: Some(effect), ..self.clone() }
    }

    pub fn cordoned_for(&self, drain: DrainId) -> Self {
        let mut annotation = self.annotation_for(drain);
        annotation.owned.own_cordon |= !self.cordoned;
        Self { annotation: Some(annotation), cordoned: true, queued: None, ..self.clone() }
    }

    pub fn signed_by(mut self, installation: InstallationId) -> Self {
        if let Some(annotation) = &mut self.annotation {
            annotation.installation = Some(installation);
        }
        self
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
