//! Drains, events and plans in words.

pub mod blockers;
pub mod check;
pub mod drain;
pub mod event;
pub mod plan;
pub mod words;
