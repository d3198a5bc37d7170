//! Builds the `object_store` client for a location.
//!
//! Each cloud client is given its keys, so none of them asks a metadata address for any.

use std::sync::Arc;
use std::time::Duration;

use af_config::{AwsAccess, Location, Network};
use object_store::aws::AmazonS3Builder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ObjectStore, Result, RetryConfig};
use secrecy::ExposeSecret;

use crate::Purpose;
use crate::connector::Connector;

/// This is high, so that the retry timeout is what usually ends the retries.
const MAX_RETRIES: usize = 30;

/// Returns a client whose paths are relative to `location`. A local folder must exist already.
pub(crate) fn connect(
    location: &Location,
    purpose: Purpose,
    retry_timeout: Duration,
) -> Result<Arc<dyn ObjectStore>> {
    let retry = RetryConfig {
        retry_timeout,
        max_retries: MAX_RETRIES,
        ..RetryConfig::default()
    };

    match location {
        Location::Local(folder) => {
            // In a destination, removing a folder as it empties would race with another's write.
            let remove_empty_folders = purpose == Purpose::Working;
            let disk = LocalFileSystem::new_with_prefix(folder)?;
            Ok(Arc::new(disk.with_automatic_cleanup(remove_empty_folders)))
        }
        Location::S3 {
            bucket,
            folder,
            access,
        } => {
            let builder = s3_builder(bucket, access)
                .with_http_connector(Connector(access.network.clone()))
                .with_retry(retry);
            within_folder(builder.build()?, folder)
        }
        Location::Gcs {
            bucket,
            folder,
            service_account,
            endpoint,
            network,
        } => {
            let mut builder = GoogleCloudStorageBuilder::new()
                .with_bucket_name(bucket)
                .with_service_account_key(service_account.expose_secret())
                .with_http_connector(Connector(Network::clone(network)))
                .with_retry(retry)
                .with_disable_bulk_delete(true);
            if let Some(endpoint) = endpoint {
                builder = builder.with_base_url(endpoint.as_str().trim_end_matches('/'));
            }
            within_folder(builder.build()?, folder)
        }
    }
}

fn within_folder(bucket: impl ObjectStore, folder: &str) -> Result<Arc<dyn ObjectStore>> {
    Ok(Arc::new(PrefixStore::new(bucket, Path::parse(folder)?)))
}

fn s3_builder(bucket: &str, access: &AwsAccess) -> AmazonS3Builder {
    let mut builder = AmazonS3Builder::new()
        .with_bucket_name(bucket)
        .with_region(&access.region)
        .with_access_key_id(access.key_id.expose_secret())
        .with_secret_access_key(access.secret_key.expose_secret());
    if let Some(token) = &access.session_token {
        builder = builder.with_token(token.expose_secret());
    }
    if let Some(endpoint) = &access.endpoint {
        builder = builder.with_endpoint(endpoint.as_str().trim_end_matches('/'));
    }
    builder
}
