//! The HTTP client of the cloud stores.
//!
//! `object_store`'s own client reads its proxies from the process's environment, and retries a
//! refused certificate as if the store were down.

use std::io;
use std::time::Duration;

use af_config::Network;
use af_remote::with_causes;
use async_trait::async_trait;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use reqwest::{Client, StatusCode};

/// This is enough for the largest file that a night delivers, on a slow link.
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(180);
/// A store that can be reached at all accepts a connection well within this.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Makes clients that use a deployment's proxies and authorities.
#[derive(Debug)]
pub struct Connector(pub Network);

impl HttpConnector for Connector {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        let builder = Client::builder()
            .user_agent("af-evaluator")
            .timeout(TRANSFER_TIMEOUT)
            .connect_timeout(CONNECT_TIMEOUT)
            .http1_only()
            // An object must be read as it is stored, even if it is gzip.
            .no_gzip();
        match af_network::build_client(builder, &self.0) {
            Ok(client) => Ok(HttpClient::new(FailFast(client))),
            Err(fault) => Err(object_store::Error::Generic {
                store: "HTTP",
                source: fault.into(),
            }),
        }
    }
}

/// A client whose errors are not retried if only a change of settings can fix them.
#[derive(Debug)]
struct FailFast(Client);

#[async_trait]
impl HttpService for FailFast {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let problem = match self.0.call(request).await {
            Ok(response) if response.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED => {
                af_network::PROXY_LOGIN_PROBLEM.to_owned()
            }
            Ok(response) => return Ok(response),
            Err(error) => {
                let problem = with_causes(&error);
                if af_network::remedy_for(&problem).is_none() {
                    return Err(error);
                }
                problem
            }
        };
        // An error of this kind is never retried.
        let kind = HttpErrorKind::Unknown;
        Err(HttpError::new(kind, io::Error::other(problem)))
    }
}
