//! What gates and moves have in common: the context that they read, and the decisions that they return.
//!
//! A context holds only shared references, so a function that is given one cannot change anything. It returns a
//! [`Decision`], and `reconcile` carries that out.

mod attempts;
mod context;
mod intent;
mod other_nodes;
mod outage;
mod policy;
mod scratch;
mod wait;

pub use attempts::{Attempts, NO_VERSIONS, Retry, SeenVersions, version_of};
pub use context::{DrainContext, NodeContext};
pub use intent::{Decision, Intent, NewCall};
pub use other_nodes::OtherNodes;
pub use policy::Policy;
pub use scratch::NodeScratch;
pub use wait::{Timeout, Until, Wait, pass_if};
