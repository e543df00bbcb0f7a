//! One function for each call. A handler's doc comment is its text in the OpenAPI document.

pub mod admin;
pub mod check;
pub mod document;
pub mod drains;
pub mod events;
pub mod health;
pub mod nodes;
pub mod plans;
pub mod pods;
pub mod steering;
pub mod tokens;
