//! Names, times and files, as people type, save and pipe them.

pub mod names;
pub mod period;
pub mod source;
pub mod values;
