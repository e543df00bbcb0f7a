//! The cluster as the domain sees it: small copies of Kubernetes objects, and a [`Snapshot`] that indexes them.

mod access;
mod group;
mod index;
mod indexing;
mod node;
mod objects;
mod placement;
mod pod;
mod state;

pub use group::Group;
pub use node::*;
pub use objects::*;
pub use pod::*;
pub use state::*;

pub use crate::{
    names::Version,
    taint::{Taint, TaintEffect, Toleration},
};
