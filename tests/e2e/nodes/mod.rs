//! What happens to one node, from its cordon to its release.

mod events;
mod marks;
mod phases;
mod safe_endings;
mod steering;
mod timeouts;
