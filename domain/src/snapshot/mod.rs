//! The cluster as the domain sees it: small copies of Kubernetes objects, and a [`Snapshot`] that indexes them.

mod access;
mod group;
mod index;
mod indexing;
mod needs;
mod node;
mod objects;
mod placement;
mod pod;
mod room;
mod state;

pub use group::Group;
pub use needs::{AntiAffinity, HostPort, Needs, Preemption};
pub use node::*;
pub use objects::*;
pub use pod::*;
pub use room::Room;
pub use state::*;

pub use crate::{
    names::Version,
    taint::{Taint, TaintEffect, Toleration},
};
