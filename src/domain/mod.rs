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
pub mod admission;
pub mod amount;
pub mod blocker;
pub mod bulletin;
pub mod call;
pub mod capacity;
pub mod cluster;
pub mod command;
pub mod detachment;
pub mod drain;
pub mod duration;
pub mod event;
pub mod ledger;
pub mod marks;
pub mod names;
pub mod plan;
pub mod planner;
pub mod request;
pub mod rules;
pub mod selector;
pub mod surge;
pub mod view;
