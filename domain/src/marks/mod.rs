//! What Ebbtide writes into a cluster. A later release has to read these, so their text never changes.

mod detachment;
mod node;
mod placeholder;

pub use detachment::*;
pub use node::*;
pub use placeholder::*;
