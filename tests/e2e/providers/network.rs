//! A proxy and a private certificate authority, which are set in `.env`.

use af_standins::gcs::Gcs;
use af_standins::network::{PROXY_LOGIN, PrivateNetwork};

use super::*;
use crate::deployment::start_gcs;

/// The variables with the addresses of the judge, Langfuse and the bucket.
const SERVICES: [&str; 3] = ["LLM_BASE_URL", "LANGFUSE_HOST", "STORAGE_EMULATOR_HOST"];

/// A world with all three services, on a network that has its own authority.
struct Company {
    world: World,
    network: PrivateNetwork,
    gcs: Gcs,
}

impl Company {
    /// Serves over TLS each service whose address is in one of `variables`.
    fn new(provider: Provider, variables: &[&str]) -> Self {
        let mut world = provider.world(chats(DAY, 1));
        let gcs = start_gcs(world.set("EXPORT_URL", "gs://raw"));
        let network = PrivateNetwork::start();
        for variable in variables {
            let url = network.over_tls(&world.env[*variable]);
            world.set(variable, &url);
        }
        world.write("authority.pem", &network.authority);
        // An error that was retried would outlast the test.
        world.set("OUTAGE_SECONDS", "3600");
        Self {
            world,
            network,
            gcs,
        }
    }

    /// Asserts that a night fails with no retry, and with this in its message.
    #[track_caller]
    fn assert_fails_at_once(&self, remedy: &str) {
        let ran = Ran::of(self.world.start_night(""));
        assert_says(text(&ran.json(1)[0]["error"]), &[remedy]);
        assert_omits(&ran.output(), &["trying again", "wrong-password"]);
    }
}

#[test]
fn every_client_uses_the_proxy_and_the_authority() {
    for provider in PROVIDERS {
        let company = Company::new(provider, &SERVICES);
        let proxy = company.network.start_proxy();
        let settings = format!("HTTPS_PROXY=http://{PROXY_LOGIN}@{proxy}\n");
        let world = &company.world;
        world.write(".env", &format!("{settings}SSL_CERT_FILE=authority.pem"));
        Night::complete(world);
        assert_eq!(company.gcs.buckets().objects.len(), 1);
        for variable in SERVICES {
            let is_proxied = company.network.has_tunnelled_to(&world.env[variable]);
            assert!(is_proxied, "{provider:?}: {variable}");
        }
        assert_omits(&world.run("show-config").output(), &[PROXY_LOGIN]);
    }
}

#[test]
fn a_host_in_no_proxy_is_reached_directly() {
    let company = Company::new(Provider::OpenAi, &SERVICES);
    let proxy = company.network.start_proxy();
    let settings =
        format!("all_proxy={proxy}\nno_proxy=127.0.0.1\nREQUESTS_CA_BUNDLE=authority.pem");
    company.world.write(".env", &settings);
    Night::complete(&company.world);
}

#[test]
fn an_unknown_authority_fails_at_once_with_its_remedy() {
    for variable in SERVICES {
        Company::new(Provider::OpenAi, &[variable]).assert_fails_at_once("SSL_CERT_FILE");
    }
    Company::new(Provider::BedrockRole, &["LLM_BASE_URL"]).assert_fails_at_once("SSL_CERT_FILE");
}

#[test]
fn a_proxy_that_refuses_the_login_fails_at_once_with_its_remedy() {
    for variable in SERVICES {
        let company = Company::new(Provider::OpenAi, &[variable]);
        let proxy = company.network.start_proxy();
        let settings = format!("HTTPS_PROXY=http://user:wrong-password@{proxy}");
        company.world.write(".env", &settings);
        company.assert_fails_at_once("the proxy's user and password");

        // Without TLS there is no tunnel, and the refusal is an ordinary response.
        let others: Vec<_> = SERVICES.into_iter().filter(|it| *it != variable).collect();
        let company = Company::new(Provider::OpenAi, &others);
        let proxy = company.network.start_proxy();
        let settings = format!("HTTP_PROXY={proxy}\nSSL_CERT_FILE=authority.pem");
        company.world.write(".env", &settings);
        company.assert_fails_at_once("the proxy's user and password");
    }
}
