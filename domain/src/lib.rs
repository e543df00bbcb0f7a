//! Every decision that Ebbtide makes. This crate has no I/O and no clock: the time and new ids are arguments.
//!
//! A [`drain`] is folded from its events, and a [`snapshot`] from the cluster's watches. [`reconcile`] reads both. It
//! asks the `gates` what has to wait and the `moves` what to do next, and returns events and [`call`]s.
//! `docs/architecture.md` explains how to add a gate, a move or an event.

/// Lets serde read and write a type through its `FromStr` and `Display`.
macro_rules! text_form {
    ($name:ident) => {
        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(value: $name) -> String {
                value.to_string()
            }
        }
    };
}

pub mod access;
pub mod amount;
pub mod backoff;
pub mod blocker;
pub mod call;
mod decision;
pub mod drain;
pub mod dry_run;
pub mod duration;
mod gates;
pub mod kube_event;
mod ledger;
pub mod marks;
mod moves;
pub mod names;
pub mod reconcile;
pub mod request;
pub mod rules;
#[cfg(test)]
mod scenario;
pub mod selector;
pub mod snapshot;
pub mod switch_off;
pub mod taint;
