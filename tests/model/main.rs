//! Checks that need no service: the source's layering, the OpenAPI document, and the CLI against a stand-in server.

mod later_server;
mod layering;
mod openapi;
