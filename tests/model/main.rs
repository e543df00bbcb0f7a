//! Checks of the source as a whole, which need no service: its layering and its OpenAPI document.

mod layering;
mod openapi;
