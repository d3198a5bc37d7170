//! Makes one chat call with JSON over HTTP.
//!
//! [`HttpService`] sends what a [`Protocol`] builds, and gives it the reply to read.

pub mod fields;
mod transport;

use std::time::Instant;

use af_config::JudgeSettings;
use af_model::fault::Fault;
use async_trait::async_trait;
use reqwest::{Client, RequestBuilder};
use serde_json::Value;

pub use self::transport::{HttpResponse, Transport, read_body, transport_failure};
use crate::provider::{Failure, Reply, Request};
use crate::service::{Capabilities, Dialect, SendError, Service};

/// The wire format of one kind of service.
#[async_trait]
pub trait Protocol: Send + Sync {
    /// Returns what the wire format can express, and what its errors mean.
    fn dialect(&self) -> Dialect;

    /// Builds a request with its credentials. It must use only what `capabilities` allows.
    async fn build_request(
        &self,
        client: &Client,
        request: &Request<'_>,
        capabilities: &Capabilities,
    ) -> Result<RequestBuilder, Failure>;

    /// Reads the body of a success. Returns `None` if it holds an error instead of a reply.
    fn read_reply(&self, body: &Value) -> Option<Reply>;

    /// Handles a 401 for a call that was sent at `sent_at`. Returns whether the next call will have
    /// other credentials, and so is worth making.
    async fn renew_credentials(&self, _sent_at: Instant) -> bool {
        false
    }
}

/// A service that speaks the protocol `P`.
pub struct HttpService<P> {
    transport: Transport,
    protocol: P,
}

impl<P: Protocol> HttpService<P> {
    pub fn new(protocol: P, judge: &JudgeSettings) -> Result<Self, Fault> {
        Ok(Self {
            transport: Transport::new(judge)?,
            protocol,
        })
    }
}

#[async_trait]
impl<P: Protocol> Service for HttpService<P> {
    fn dialect(&self) -> Dialect {
        self.protocol.dialect()
    }

    async fn send(
        &self,
        request: &Request<'_>,
        capabilities: &Capabilities,
    ) -> Result<Reply, SendError> {
        let protocol = &self.protocol;
        let builder = protocol
            .build_request(&self.transport.client, request, capabilities)
            .await?;
        let http_request = builder.build().map_err(transport_failure)?;
        let sent_at = Instant::now();
        let response = HttpResponse::from(self.transport.fetch(http_request).await?);

        if response.is_success()
            && let Some(reply) = protocol.read_reply(&response.json)
        {
            return Ok(reply);
        }
        if response.status == 401 && protocol.renew_credentials(sent_at).await {
            return Err(Failure::Adjusted.into());
        }
        Err(SendError::Answered(Box::new(response)))
    }
}
