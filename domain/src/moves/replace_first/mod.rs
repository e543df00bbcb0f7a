//! Replace first: detaches a pod from its ReplicaSet, so that its replacement starts while the pod still serves.
//!
//! The states are in `state.rs`:
//!
//! ```text
//! Attached ──detach──▶ Detaching ──▶ Detached ──replacement Available──▶ evicted like any other pod
//!    ▲                     │            │
//!    ├──refused, stopped───┘            │ rollout, scale-down, quota, pause, end, or the pod is to stay
//!    │                                  ▼
//!    └── Returned ◀── Adopted ◀── Offered ◀── Returning
//!                                       └──its ReplicaSet is gone──▶ Stranded (evicted like any other pod)
//! ```
//!
//! `detach.rs` takes the first step, the gates hold the eviction, and `hand_back.rs` has the whole way back.

mod detach;
mod hand_back;
mod state;

pub(super) use detach::detach;
pub use hand_back::{hand_back_if_needed, is_unfinished};
