//! A drain request, or a change to one, from flags and from a file.

mod fields;
mod file;
mod flags;
mod kubectl;

pub use fields::ChangeFlags;
pub use flags::RequestFlags;
