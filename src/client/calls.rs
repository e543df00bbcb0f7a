//! One method for each call of the API.

use async_stream::try_stream;
use futures::{Stream, TryStreamExt};
use reqwest::Method;
use serde::{Serialize, de::DeserializeOwned};

use super::{Client, Error};
use crate::wire::{
    Amendment, DrainId, DrainQuery, DrainRequest, DrainView, Duration, EventQuery, EventView, Identity, IssuedToken,
    Justification, NodeName, NodeView, Page, PageQuery, Plan, PodQuery, PodView, Rebuilt, TokenRequest, TokenView, Uid,
    WaitQuery,
};

const PAGE: u32 = 1000;

/// What can be asked of a drain that exists.
pub enum Order {
    Cancel,
    Pause,
    Resume,
    Release,
    ReleaseNode(NodeName),
    Skip(Uid),
    Force(Uid),
}

impl Client {
    /// The same key gives the same drain, so an answer that was lost does no harm.
    pub async fn create(&self, request: &DrainRequest, idempotency_key: &str) -> Result<DrainView, Error> {
        self.json(|| self.call(Method::POST, "drains").header("Idempotency-Key", idempotency_key).json(request)).await
    }

    pub async fn rebuild(&self) -> Result<Rebuilt, Error> {
        self.json(|| self.call(Method::POST, "admin/rebuild")).await
    }

    pub async fn plan(&self, request: &DrainRequest) -> Result<Plan, Error> {
        self.json(|| self.call(Method::POST, "plans").json(request)).await
    }

    /// With `wait`, answers when the drain has ended or that time is up.
    pub async fn drain(&self, id: DrainId, wait: Option<Duration>) -> Result<DrainView, Error> {
        self.json(|| self.call(Method::GET, &format!("drains/{id}")).query(&WaitQuery { wait })).await
    }

    /// The newest `most` that match.
    pub async fn drains(&self, filter: DrainQuery, most: usize) -> Result<Vec<DrainView>, Error> {
        let limit = u32::try_from(most).unwrap_or(PAGE).min(PAGE);
        let mut pages =
            std::pin::pin!(self.pages("drains".into(), filter, PageQuery { after: None, limit: Some(limit) }));
        let mut drains = Vec::new();
        while drains.len() < most
            && let Some(page) = pages.try_next().await?
        {
            drains.extend(page);
        }
        drains.truncate(most);
        Ok(drains)
    }

    pub async fn nodes(&self, id: DrainId) -> Result<Vec<NodeView>, Error> {
        self.all(format!("drains/{id}/nodes"), PageQuery::default()).await
    }

    pub async fn pods(&self, id: DrainId, filter: PodQuery) -> Result<Vec<PodView>, Error> {
        self.all(format!("drains/{id}/pods"), filter).await
    }

    pub async fn order(&self, id: DrainId, order: &Order, reason: Option<String>) -> Result<DrainView, Error> {
        let tail = match order {
            Order::Cancel => "cancel".into(),
            Order::Pause => "pause".into(),
            Order::Resume => "resume".into(),
            Order::Release => "release".into(),
            Order::ReleaseNode(node) => format!("nodes/{}/release", segment(node)),
            Order::Skip(pod) => format!("pods/{}/skip", segment(pod)),
            Order::Force(pod) => format!("pods/{}/force", segment(pod)),
        };
        let body = Justification { reason };
        self.json(|| self.call(Method::POST, &format!("drains/{id}/{tail}")).json(&body)).await
    }

    pub async fn amend(&self, id: DrainId, amendment: &Amendment) -> Result<DrainView, Error> {
        self.json(|| self.call(Method::PATCH, &format!("drains/{id}")).json(amendment)).await
    }

    /// The events of all drains that match, a page at a time.
    pub fn feed(&self, mut filter: EventQuery) -> impl Stream<Item = Result<Vec<EventView>, Error>> {
        let first = PageQuery { after: filter.after.take(), limit: Some(PAGE) };
        self.pages("events".into(), filter, first)
    }

    pub async fn whoami(&self) -> Result<Identity, Error> {
        self.json(|| self.call(Method::GET, "whoami")).await
    }

    /// Tried once, since a second try would find the name taken and the secret lost.
    pub async fn create_token(&self, request: &TokenRequest) -> Result<IssuedToken, Error> {
        let once = self.clone().retrying_for(std::time::Duration::ZERO);
        once.json(|| once.call(Method::POST, "tokens").json(request)).await
    }

    pub async fn tokens(&self) -> Result<Vec<TokenView>, Error> {
        self.all("tokens".into(), PageQuery::default()).await
    }

    pub async fn revoke_token(&self, name: &str) -> Result<TokenView, Error> {
        self.json(|| self.call(Method::DELETE, &format!("tokens/{}", segment(name)))).await
    }

    async fn all<T: DeserializeOwned>(&self, path: String, filter: impl Serialize) -> Result<Vec<T>, Error> {
        self.pages(path, filter, PageQuery { after: None, limit: Some(PAGE) }).try_concat().await
    }

    fn pages<T: DeserializeOwned>(
        &self,
        path: String,
        filter: impl Serialize,
        mut query: PageQuery,
    ) -> impl Stream<Item = Result<Vec<T>, Error>> {
        try_stream! {
            loop {
                let page: Page<T> = self.json(|| self.call(Method::GET, &path).query(&filter).query(&query)).await?;
                yield page.items;
                query.after = page.next;
                if query.after.is_none() {
                    break;
                }
            }
        }
    }
}

/// A name as one segment of a path.
fn segment(name: &str) -> String {
    form_urlencoded::byte_serialize(name.as_bytes()).collect()
}
