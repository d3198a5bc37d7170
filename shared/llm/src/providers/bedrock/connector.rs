//! Lets the AWS SDK send its requests through the judge's own HTTP client, so that Bedrock has the
//! same timeouts, proxy, authorities and limit on a reply's size as every other provider.

use std::sync::{Arc, Mutex, PoisonError};

use af_remote::with_causes;
use aws_sdk_bedrockruntime::config::http::{HttpRequest, HttpResponse as SdkResponse};
use aws_sdk_bedrockruntime::config::{HttpClient, RuntimeComponents};
use aws_sdk_bedrockruntime::error::ConnectorError;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpConnector,
};
use bytes::Bytes;

use crate::http::Transport;
use crate::provider::Failure;

/// What came back for one request, before the SDK read it.
type Fetched = Result<http::Response<Bytes>, Failure>;

/// The HTTP client of one call. It keeps what came back, because errors are classified from that
/// as any provider's are, and the SDK takes an error inside a 200 for an empty reply.
#[derive(Clone, Debug)]
pub struct Connector {
    transport: Arc<Transport>,
    fetched: Arc<Mutex<Option<Fetched>>>,
}

impl Connector {
    pub fn new(transport: &Arc<Transport>) -> Self {
        Self {
            transport: Arc::clone(transport),
            fetched: Arc::default(),
        }
    }

    /// Returns what came back, or `None` if the SDK sent nothing.
    pub fn take_fetched(&self) -> Option<Fetched> {
        let mut fetched = self.fetched.lock().unwrap_or_else(PoisonError::into_inner);
        fetched.take()
    }

    async fn send(self, request: HttpRequest) -> Result<SdkResponse, ConnectorError> {
        let request = request.try_into_http1x().map_err(connector_error)?;
        let request = request.map(|body| body.bytes().unwrap_or_default().to_vec());
        let request = request.try_into().map_err(connector_error)?;
        let fetched = self.transport.fetch(request).await;
        *self.fetched.lock().unwrap_or_else(PoisonError::into_inner) = Some(fetched.clone());
        match fetched {
            Ok(response) => response.map(Into::into).try_into().map_err(connector_error),
            Err(_) => Err(ConnectorError::io("the request failed".into())),
        }
    }
}

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        HttpConnectorFuture::new(self.clone().send(request))
    }
}

impl HttpClient for Connector {
    fn http_connector(
        &self,
        _: &HttpConnectorSettings,
        _: &RuntimeComponents,
    ) -> SharedHttpConnector {
        SharedHttpConnector::new(self.clone())
    }
}

fn connector_error(error: impl std::error::Error) -> ConnectorError {
    ConnectorError::other(with_causes(&error).into(), None)
}
