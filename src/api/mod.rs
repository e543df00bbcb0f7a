//! The REST API. A handler's doc comment is its text in the OpenAPI document.

mod admin;
mod auth;
mod census;
mod drains;
mod events;
mod extract;
mod health;
mod limits;
mod nodes;
mod observe;
mod openapi;
mod paging;
mod plans;
mod pods;
mod problem;
mod see_through;
mod steering;
mod stream;
mod tail;
mod tokens;
mod waiting;

use actix_web::{
    middleware::from_fn,
    web::{self, Data, ServiceConfig},
};
pub use auth::{AdminToken, Issuer, IssuerConfig};
pub use census::LatestCensus;
pub use limits::Limits;
pub use observe::observe;
pub use openapi::document;
pub use see_through::see_through;
pub use tail::Tail;
use tokio_util::sync::CancellationToken;
use utoipa_swagger_ui::{Config, SwaggerUi};

use crate::{engine::Engine, store::Postgres, wire::DrainId};

/// What the handlers share.
pub struct Api {
    pub engine: Engine,
    pub store: Postgres,
    pub admin_token: AdminToken,
    pub issuers: Vec<Issuer>,
    pub limits: Limits,
    pub tail: Tail,
    pub latest_census: LatestCensus,
    /// Ends streams and long polls, which would otherwise hold up a shutdown.
    pub stop: CancellationToken,
}

/// Lists each handler once, for both the router and the OpenAPI document.
macro_rules! routes {
    ($name:ident, $document:ident: $($module:ident::$handler:ident),* $(,)?) => {
        fn $name(config: &mut ServiceConfig) {
            $(config.service($module::$handler);)*
        }

        #[derive(utoipa::OpenApi)]
        #[openapi(paths($($module::$handler),*))]
        struct $document;
    };
}

routes!(open_routes, OpenPaths: health::alive, health::ready, health::metrics);
routes!(guarded_routes, GuardedPaths:
    drains::create, drains::list, drains::get,
    plans::create,
    nodes::list, nodes::get,
    pods::list,
    events::of_drain, events::of_all,
    tokens::whoami, tokens::create, tokens::list, tokens::revoke,
    steering::amend, steering::cancel, steering::pause, steering::resume, steering::release, steering::release_node,
    steering::skip, steering::force,
    admin::rebuild,
);

/// The drain that a path is about, if it is about one.
fn drain_in(path: &str) -> Option<Result<DrainId, uuid::Error>> {
    Some(path.strip_prefix("/v1/drains/")?.split('/').next()?.parse())
}

pub fn configure(config: &mut ServiceConfig, api: Data<Api>) {
    // Left alone, the page would have a server on the internet validate the document.
    let page = Config::from("/openapi.json").validator_url("none");
    config
        .app_data(api)
        .app_data(web::PathConfig::default().error_handler(|_, request| problem::no_such_path(request).into()))
        .configure(open_routes)
        .service(web::redirect("/docs", "/docs/"))
        .service(openapi::committed)
        .service(SwaggerUi::new("/docs/{_:.*}").config(page))
        .service(web::scope("/v1").wrap(from_fn(auth::authenticate)).configure(guarded_routes))
        .default_service(web::to(problem::no_route));
}
