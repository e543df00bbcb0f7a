//! Reconciles a drain as a whole: which nodes start, and when the drain shows as paused or ended.

mod late_match;
mod reconciler;
mod start;
mod stop;

pub use late_match::warn_of_late_matches;
pub use reconciler::{DrainReconciler, Neighbours};
