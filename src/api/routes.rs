//! Which handler serves which path.

use actix_web::{
    middleware::from_fn,
    web::{self, Data, ServiceConfig},
};
use utoipa_swagger_ui::{Config, SwaggerUi};

use super::{
    handlers::{admin, check, document, drains, events, health, nodes, plans, pods, steering, tokens},
    http::problem,
    middleware::authenticate,
    state::Api,
};

/// Lists each handler once, for both the router and the OpenAPI document.
macro_rules! routes {
    ($name:ident, $document:ident: $($module:ident::$handler:ident),* $(,)?) => {
        fn $name(config: &mut ServiceConfig) {
            $(config.service($module::$handler);)*
        }

        #[derive(utoipa::OpenApi)]
        #[openapi(paths($($module::$handler),*))]
        pub struct $document;
    };
}

routes!(open_routes, OpenPaths: health::alive, health::ready, health::metrics);
routes!(guarded_routes, GuardedPaths:
    drains::create, drains::list, drains::get,
    plans::create,
    check::get,
    nodes::list, nodes::get,
    pods::list,
    events::of_drain, events::of_all,
    tokens::whoami, tokens::create, tokens::list, tokens::revoke,
    steering::amend, steering::cancel, steering::pause, steering::resume, steering::release, steering::release_node,
    steering::skip, steering::force,
    admin::rebuild,
);

pub fn configure(config: &mut ServiceConfig, api: Data<Api>) {
    // Left alone, the page would have a server on the internet validate the document.
    let page = Config::from("/openapi.json").validator_url("none");
    config
        .app_data(api)
        .app_data(web::PathConfig::default().error_handler(|_, request| problem::no_such_path(request).into()))
        .configure(open_routes)
        .service(web::redirect("/docs", "/docs/"))
        .service(document::committed)
        .service(SwaggerUi::new("/docs/{_:.*}").config(page))
        .service(web::scope("/v1").wrap(from_fn(authenticate)).configure(guarded_routes))
        .default_service(web::to(document::no_route));
}
