//! Every decision that Ebbtide makes. Synchronous and pure: time and ids are arguments.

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
pub mod blocker;
pub mod call;
pub mod capacity;
mod decision;
pub mod detachment;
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
