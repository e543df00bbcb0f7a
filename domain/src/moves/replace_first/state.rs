//! Where a pod is in being replaced first, going by its annotation and by the drain's history.

use crate::{
    decision::NodeContext,
    drain::Replacement,
    marks::{DetachAnnotation, DetachStage},
    rules::replace_first::is_stranded,
    snapshot::Pod,
};

#[derive(Clone, Copy, Debug)]
pub enum State<'a> {
    /// The pod is its ReplicaSet's, or it is another drain's business.
    Attached,
    /// The history has the detach, and the snapshot does not show it.
    Detaching,
    /// The Deployment is the pod's controller, and the ReplicaSet starts a replacement.
    Detached(&'a DetachAnnotation),
    /// The history has the hand-back, and the snapshot still shows the pod as detached.
    Returning(&'a DetachAnnotation),
    /// The pod has its label back, and no ReplicaSet has adopted it yet.
    Offered,
    /// The pod has its label back, but its ReplicaSet is gone.
    Stranded,
    /// The ReplicaSet has the pod again. Only Ebbtide's owner reference and annotation are left.
    Adopted,
    /// Nothing of Ebbtide's is left on the pod, and the history does not say so yet.
    Returned,
}

impl<'a> State<'a> {
    pub fn of(ctx: &NodeContext<'_>, pod: &'a Pod) -> Self {
        let replacement = ctx.replacement(pod);
        let Some(detachment) = pod.detachment.as_deref() else {
            return match replacement {
                Some(Replacement::Detaching) => Self::Detaching,
                Some(Replacement::HandingBack) => Self::Returned,
                _ => Self::Attached,
            };
        };
        // A drain that is draining a node also looks after the pods that an earlier drain has detached there.
        if detachment.annotation.drain != ctx.drain.id && !ctx.state.phase.is_draining() {
            return Self::Attached;
        }
        match detachment.stage {
            DetachStage::Detached if replacement == Some(Replacement::HandingBack) => {
                Self::Returning(&detachment.annotation)
            }
            DetachStage::Detached => Self::Detached(&detachment.annotation),
            DetachStage::Offered if is_stranded(ctx.snapshot, pod) => Self::Stranded,
            DetachStage::Offered => Self::Offered,
            DetachStage::Adopted => Self::Adopted,
        }
    }
}
