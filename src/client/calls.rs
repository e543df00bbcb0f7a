//! One method for each call of the API.

use async_stream::try_stream;
use futures::{Stream, TryStreamExt};
use reqwest::Method;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;

use super::{connection::Client, error::Error};
use crate::wire::{
    Amendment, Check, CheckQuery, DrainId, DrainQuery, DrainRequest, DrainResponse, Duration, EventQuery, EventView,
    Identity, IssuedToken, Justification, NodeName, NodeReleaseRequest, NodeView, Page, PageQuery, PauseCause,
    PauseRequest, Plan, PodQuery, PodView, Rebuilt, ResumeRequest, TokenRequest, TokenView, Uid, WaitQuery,
};

const PAGE: u32 = 1000;

/// What can be asked of a drain that exists.
pub enum DrainCommand {
    Cancel,
    Pause(Option<PauseCause>),
    Resume(Option<PauseCause>),
    Release,
    ReleaseNode(NodeName),
    ReleaseNodeAsFound(NodeName),
    Skip(Uid),
    Force(Uid),
}

impl Client {
    /// The same key gives the same drain, so a retry after a lost answer is safe.
    pub async fn create(&self, request: &DrainRequest, idempotency_key: &str) -> Result<DrainResponse, Error> {
        self.json(|| self.call(Method::POST, "drains").header("Idempotency-Key", idempotency_key).json(request))
            .await
    }

    pub async fn rebuild(&self) -> Result<Rebuilt, Error> {
        let slow = self.for_slow_work()?;
        slow.json(|| slow.call(Method::POST, "admin/rebuild")).await
    }

    pub async fn plan(&self, request: &DrainRequest) -> Result<Plan, Error> {
        let slow = self.for_slow_work()?;
        slow.json(|| slow.call(Method::POST, "plans").json(request)).await
    }

    /// With `wait`, answers when the drain has ended or that time is up.
    pub async fn drain(&self, id: DrainId, wait: Option<Duration>) -> Result<DrainResponse, Error> {
        self.json(|| self.call(Method::GET, &format!("drains/{id}")).query(&WaitQuery { wait }))
            .await
    }

    /// The newest drains that match, up to `most`.
    pub async fn drains(&self, filter: DrainQuery, most: usize) -> Result<Vec<DrainResponse>, Error> {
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

    /// Whether `node`, or else all the drain's nodes, can be switched off now.
    pub async fn check(&self, id: DrainId, node: Option<NodeName>) -> Result<Check, Error> {
        let query = CheckQuery { node };
        self.json(|| self.call(Method::GET, &format!("drains/{id}/check")).query(&query)).await
    }

    pub async fn nodes(&self, id: DrainId) -> Result<Vec<NodeView>, Error> {
        self.all(format!("drains/{id}/nodes"), PageQuery::default()).await
    }

    pub async fn pods(&self, id: DrainId, filter: PodQuery) -> Result<Vec<PodView>, Error> {
        self.all(format!("drains/{id}/pods"), filter).await
    }

    pub async fn send_command(
        &self,
        id: DrainId,
        command: &DrainCommand,
        reason: Option<String>,
    ) -> Result<DrainResponse, Error> {
        let tail = match command {
            DrainCommand::Cancel => "cancel".into(),
            DrainCommand::Pause(_) => "pause".into(),
            DrainCommand::Resume(_) => "resume".into(),
            DrainCommand::Release => "release".into(),
            DrainCommand::ReleaseNode(node) | DrainCommand::ReleaseNodeAsFound(node) => {
                format!("nodes/{}/release", segment(node))
            }
            DrainCommand::Skip(pod) => format!("pods/{}/skip", segment(pod)),
            DrainCommand::Force(pod) => format!("pods/{}/force", segment(pod)),
        };
        let body = match command {
            DrainCommand::Pause(cause) => json!(PauseRequest { reason, cause: *cause }),
            DrainCommand::Resume(cause) => json!(ResumeRequest { reason, cause: *cause }),
            DrainCommand::ReleaseNodeAsFound(_) => json!(NodeReleaseRequest { reason, as_found: true }),
            _ => json!(Justification { reason }),
        };
        self.json(|| self.call(Method::POST, &format!("drains/{id}/{tail}")).json(&body)).await
    }

    pub async fn amend(&self, id: DrainId, amendment: &Amendment) -> Result<DrainResponse, Error> {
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

    /// Never retried: after a lost answer, the name is taken and the secret cannot be read again.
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

#[cfg(test)]
mod tests {
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        join,
        net::TcpListener,
        time,
    };

    use super::*;
    use crate::client::{connection::READ_TIMEOUT, token::Token};

    /// A client that would repeat its calls, and a server that answers only the first, after the usual read timeout.
    async fn with_a_slow_server(answer: &'static str) -> (Client, impl Future<Output = ()>) {
        #[expect(deprecated, reason = "the program uses ring")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap()).parse().unwrap();
        let server = async move {
            let (mut caller, _) = listener.accept().await.unwrap();
            caller.read_u8().await.unwrap();
            time::pause();
            time::advance(2 * READ_TIMEOUT).await;
            time::resume();
            caller.write_all(answer.as_bytes()).await.unwrap();
            caller.shutdown().await.unwrap();
            let _ = caller.read_to_end(&mut Vec::new()).await;
        };
        let client = Client::new(url, Token::Fixed("token".into()), None).unwrap();
        (client.retrying_for(std::time::Duration::from_secs(1)), server)
    }

    #[tokio::test]
    async fn a_slow_rebuild_is_waited_for() {
        let (client, server) = with_a_slow_server("HTTP/1.1 200 OK\r\n\r\n{\"drains\": 7}").await;
        assert_eq!(join!(client.rebuild(), server).0.unwrap().drains, 7);
    }

    #[tokio::test]
    async fn a_plan_that_may_still_run_is_not_asked_for_again() {
        for answer in ["", "HTTP/1.1 504 Gateway Timeout\r\n\r\n"] {
            let ((client, server), request) = (with_a_slow_server(answer).await, DrainRequest::default());
            // A second try would find nobody listening.
            assert!(join!(client.plan(&request), server).0.unwrap_err().may_still_run());
        }
    }
}
