//! Fresh reads.
//!
//! They avoid kube's typed calls for two reasons. Those calls keep a whole page of untrimmed objects in memory. They
//! also log any body that they cannot parse, including the secrets in its pods' environment variables.

use std::{io, pin::pin, sync::atomic::Ordering, time::Duration};

use async_stream::try_stream;
use futures::{AsyncBufRead, AsyncReadExt, FutureExt, Stream, TryStreamExt};
use http::{Request, StatusCode};
use http_body_util::BodyExt;
use kube::{client::Body, core::Status};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use tokio::time::Instant;

use super::{
    call_result,
    connection::Kubernetes,
    convert::{message, path, trim},
};
use crate::{
    domain::snapshot::{Kind, Object},
    engine::ports::{ClusterError, ListError},
};

const PAGE_SIZE: &str = "250";
/// kube has no timeout of its own for an answer.
pub const READ_TIMEOUT: Duration = Duration::from_secs(10);
pub const PAGE_TIMEOUT: Duration = Duration::from_secs(25);

pub type Query<'a> = [(&'a str, &'a str)];

pub struct Page {
    pub objects: Vec<Object>,
    pub version: String,
    continue_token: String,
}

impl From<serde_json::Error> for ClusterError {
    fn from(error: serde_json::Error) -> Self {
        Self(message(&format!("the API server's answer cannot be read: {error}")))
    }
}

/// The field selector for all lists and watches of `kind`, or nothing.
pub fn wanted_fields(kind: Kind) -> &'static str {
    match kind {
        // Each node renews a Lease there every 10 s, and none of those is a leader's.
        Kind::Lease => "metadata.namespace!=kube-node-lease",
        _ => "",
    }
}

impl Kubernetes {
    /// The object at `path`, if there is one.
    pub(super) async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, ClusterError> {
        let found = async {
            match self.body(path, &[]).await {
                Err(kube::Error::Api(status)) if status.reason == "NotFound" => Ok(None),
                body => body.map(Some),
            }
        };
        Ok(call_result::with_timeout(READ_TIMEOUT, found)
            .await?
            .map(|body| serde_json::from_slice(&body))
            .transpose()?)
    }

    /// A consistent list, a page at a time. `fields` is a field selector, or empty.
    pub(super) fn pages(&self, kind: Kind, fields: &str) -> impl Stream<Item = Result<Page, ListError>> {
        try_stream! {
            let mut continue_token = String::new();
            let mut count = 0;
            loop {
                let query = [("fieldSelector", fields), ("limit", PAGE_SIZE), ("continue", &continue_token)];
                let page = self.page(kind, path(kind), &query).await?;
                continue_token.clone_from(&page.continue_token);
                count += page.objects.len();
                yield page;
                if continue_token.is_empty() {
                    break;
                }
            }
            if kind == Kind::Node {
                self.node_count.store(count, Ordering::Relaxed);
            }
        }
    }

    pub(super) async fn page(&self, kind: Kind, path: &str, query: &Query<'_>) -> Result<Page, ListError> {
        #[derive(Deserialize)]
        struct List<'a> {
            metadata: ListMeta,
            #[serde(borrow)]
            items: Option<Vec<&'a RawValue>>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct ListMeta {
            resource_version: String,
            #[serde(default)]
            r#continue: String,
        }
        let body = call_result::with_timeout(PAGE_TIMEOUT, self.body(path, query).map(Ok)).await??;
        let List { metadata, items } = serde_json::from_slice(&body).map_err(ClusterError::from)?;
        let objects = items.into_iter().flatten().map(|item| Ok(self.object(kind, item)?.0));
        let objects = objects.collect::<Result<_, ClusterError>>()?;
        Ok(Page { objects, version: metadata.resource_version, continue_token: metadata.r#continue })
    }

    /// The trimmed object, and its version.
    pub(super) fn object(&self, kind: Kind, json: &RawValue) -> Result<(Object, String), ClusterError> {
        let (object, version) = trim(kind, json.get())?;
        Ok((self.placeholders.ignore_foreign_placeholder(object), version))
    }

    /// Leaves out the parameters that are empty.
    pub(super) async fn open(&self, path: &str, query: &Query<'_>) -> kube::Result<impl AsyncBufRead + use<>> {
        let given = query.iter().filter(|(_, value)| !value.is_empty());
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
        let request = Request::get(format!("{path}?{query}"))
            .body(Body::empty())
            .map_err(kube::Error::HttpError)?;
        let sent = Instant::now();
        // kube's own streaming call hides the headers.
        let (head, body) = self.client.send(request).await?.into_parts();
        if !head.status.is_success() {
            return Err(refusal(head.status, &body.collect().await?.to_bytes()));
        }
        // Only a success is sure to come from the API server, and not from a proxy with a clock of its own.
        self.clock.note(&head.headers, sent);
        Ok(body.into_data_stream().map_err(io::Error::other).into_async_read())
    }

    async fn body(&self, path: &str, query: &Query<'_>) -> kube::Result<Vec<u8>> {
        let mut body = Vec::new();
        pin!(self.open(path, query).await?)
            .read_to_end(&mut body)
            .await
            .map_err(kube::Error::ReadEvents)?;
        Ok(body)
    }
}

/// A proxy in front of the API server may answer in plain text.
fn refusal(code: StatusCode, body: &[u8]) -> kube::Error {
    let status = serde_json::from_slice(body)
        .unwrap_or_else(|_| Status::failure(&format!("HTTP {code}: {}", String::from_utf8_lossy(body)), ""));
    kube::Error::Api(status.with_code(code.as_u16()).boxed())
}
