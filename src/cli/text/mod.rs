//! Drains, events and plans in words.

pub mod narration;
pub mod plan;
