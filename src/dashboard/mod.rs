//! Serves the dashboard: static files that are compiled in, and that use the REST API like any other client.
//!
//! The page sends its token in a header and no cookie is ever set, so another site cannot act as the user.

use actix_web::{
    HttpResponse,
    http::header,
    web::{self, ServiceConfig},
};

/// Requires Trusted Types and allows no policy for them, so the browser refuses to turn any string into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! assets {
    ($($kind:literal: $($name:literal),+;)+) => {
        &[$($((concat!("/assets/", $name), $kind, include_str!(concat!("assets/", $name))),)+)+]
    };
}

/// Each file's path, type and content.
const ASSETS: &[(&str, &str, &str)] = assets! {
    "text/css; charset=utf-8": "style.css";
    "image/svg+xml": "icon.svg";
    "text/javascript; charset=utf-8":
        "actions.js", "api.js", "blockers.js", "dom.js", "drain.js", "form.js", "format.js", "history.js",
        "list.js", "live.js", "main.js", "plan.js", "pods.js", "timeline.js", "verdict.js";
};

pub fn configure(config: &mut ServiceConfig) {
    let page = ("/", "text/html; charset=utf-8", include_str!("assets/index.html"));
    for (path, kind, content) in ASSETS.iter().copied().chain([page]) {
        config.route(path, web::get().to(move || async move { file(kind, content) }));
    }
}

fn file(kind: &'static str, content: &'static str) -> HttpResponse {
    HttpResponse::Ok()
        .content_type(kind)
        .insert_header((header::CONTENT_SECURITY_POLICY, POLICY))
        .insert_header((header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .insert_header((header::REFERRER_POLICY, "no-referrer"))
        .insert_header((header::CACHE_CONTROL, "no-cache"))
        .body(content)
}
