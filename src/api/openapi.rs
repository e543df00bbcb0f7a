//! The OpenAPI document, generated from the handlers.
//!
//! The server serves the committed copy, and a test keeps that copy up to date. So the program never runs this code.

use utoipa::{
    OpenApi, ToSchema,
    openapi::{
        self, Components, ContentBuilder, Ref, RefOr, ResponseBuilder, Schema,
        extensions::ExtensionsBuilder,
        path::Operation,
        security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme},
    },
};

use super::{
    auth::need,
    http::problem::PROBLEM_JSON,
    routes::{GuardedPaths, OpenPaths},
};
use crate::wire::{DrainEvent, DrainRequest, NodeEvent, PodEvent, PodPolicy, Problem, Role};

#[derive(OpenApi)]
#[openapi(
    info(title = "Ebbtide"),
    nest((path = "/v1", api = GuardedPaths)),
    components(schemas(Problem, DrainEvent, NodeEvent, PodEvent))
)]
struct Root;

pub fn document() -> openapi::OpenApi {
    let mut document = Root::openapi();
    document.info.license = None;
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("bearer", bearer);
    for (path, item) in &mut document.paths.paths {
        let all = [
            ("GET", &mut item.get),
            ("POST", &mut item.post),
            ("PATCH", &mut item.patch),
            ("DELETE", &mut item.delete),
        ];
        for (method, operation) in all {
            if let Some(operation) = operation {
                guard(operation, need(method, path).role.into());
            }
        }
    }
    add_mode_defaults(document.components.get_or_insert_default());
    document.merge_from(OpenPaths::openapi())
}

/// A schema's `default` is one value, so a default that depends on the mode is given as text, in `x-default`.
fn add_mode_defaults(components: &mut Components) {
    for field in DrainRequest::fields().into_iter().filter(|field| field.default_if_rolling.is_some()) {
        let holder = if field.parent.is_some() { PodPolicy::name() } else { DrainRequest::name() };
        if let Some(RefOr::T(Schema::Object(holder))) = components.schemas.get_mut(&*holder)
            && let Some(RefOr::T(Schema::OneOf(property))) = holder.properties.get_mut(field.name)
            && let Some(default) = field.default_text()
        {
            property.description = Some(format!("{} Default: {default}.", field.description));
            property.extensions = Some(ExtensionsBuilder::new().add("x-default", default).build());
        }
    }
}

/// Adds what every call under `/v1` has in common.
fn guard(operation: &mut Operation, role: Role) {
    let problem = ContentBuilder::new().schema(Some(Ref::from_schema_name("Problem"))).build();
    let error = ResponseBuilder::new()
        .description("An error, with a stable `code`.")
        .content(PROBLEM_JSON, problem);
    operation.responses.responses.insert("default".into(), error.build().into());
    operation.security = Some(vec![SecurityRequirement::new("bearer", [role.to_string()])]);
}
