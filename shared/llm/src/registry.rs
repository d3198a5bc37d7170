//! Lets the clients that draw on one quota share one limiter and one circuit breaker.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use af_config::{Endpoint, JudgeSettings};
use af_model::text::digest;
use secrecy::ExposeSecret;
use url::Url;

use crate::limiter::Limiter;
use crate::retry::CircuitBreaker;

/// This many hex digits make it practically impossible for two quotas to have one key.
const KEY_DIGITS: usize = 32;

/// The quotas that a process draws on. Make every [`Llm`](crate::Llm) of a process with one of
/// these, so that those which call the same model, at the same address and with the same
/// credential, are paced together.
#[derive(Default)]
pub struct QuotaRegistry {
    quotas: Mutex<HashMap<QuotaKey, SharedQuota>>,
}

/// What the clients that draw on one quota have in common.
#[derive(Clone)]
pub(crate) struct SharedQuota {
    pub limiter: Arc<Limiter>,
    pub breaker: Arc<CircuitBreaker>,
}

impl SharedQuota {
    pub fn new(judge: &JudgeSettings) -> Self {
        Self {
            limiter: Arc::new(Limiter::new(judge.limits, judge.call_timeout)),
            breaker: Arc::new(CircuitBreaker::new(judge.retry_timeout)),
        }
    }
}

impl QuotaRegistry {
    /// Returns the judge's quota. Where the judges of one quota differ in their limits or timeouts,
    /// it is paced by the lowest of each.
    pub(crate) fn join(&self, judge: &JudgeSettings) -> SharedQuota {
        let mut quotas = self.quotas.lock().unwrap_or_else(PoisonError::into_inner);
        let entry = quotas.entry(QuotaKey::of(judge));
        let quota = entry.or_insert_with(|| SharedQuota::new(judge));
        quota.limiter.tighten(judge.limits, judge.call_timeout);
        quota.clone()
    }
}

/// Identifies a quota. It is a digest, so that it holds no secret.
///
/// Providers count quotas by account and model. Two keys of one account get a limiter each, and
/// then share the quota as two processes do. That is the safe mistake: with one circuit breaker, a
/// key that is refused would also stop the calls of the other.
#[derive(PartialEq, Eq, Hash)]
struct QuotaKey(String);

impl QuotaKey {
    fn of(judge: &JudgeSettings) -> Self {
        let mut parts = vec![judge.model.as_str()];
        let secrets = judge.endpoint.secrets();
        parts.extend(secrets.iter().map(ExposeSecret::expose_secret));
        // A gateway may take its key, or the choice of a provider, from one of these.
        parts.extend(
            judge
                .headers
                .iter()
                .map(|header| header.value.expose_secret()),
        );
        match &judge.endpoint {
            Endpoint::OpenAi(endpoint) => {
                parts.push(endpoint.url.as_str());
                // These name a compartment or a project, which can have its own quota.
                parts.extend(endpoint.headers.iter().map(|(_, value)| value.as_str()));
            }
            Endpoint::Anthropic(endpoint) => parts.push(endpoint.url.as_str()),
            Endpoint::Bedrock(endpoint) => {
                parts.push(&endpoint.region);
                parts.extend(endpoint.url.as_ref().map(Url::as_str));
            }
            // A process signs in to OCI in one way, so the credential cannot differ.
            Endpoint::Oci(endpoint) => {
                parts.push(endpoint.url.as_str());
                parts.push(&endpoint.compartment_id);
                parts.extend(endpoint.endpoint_id.as_deref());
            }
            Endpoint::Mock => {}
        }
        Self(digest(&parts, KEY_DIGITS))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::time::Duration;

    use af_config::{Settings, Variables};
    use futures_util::FutureExt;
    use tokio::time::Instant;

    use super::*;
    use crate::Llm;
    use crate::limiter::Priority;

    /// Returns the settings of a judge that is never called.
    fn judge_with(changes: &[(&str, &str)]) -> JudgeSettings {
        let mut values = BTreeMap::from([
            ("LLM_BASE_URL", "http://127.0.0.1:1/v1"),
            ("LLM_API_KEY", "sk-dummy"),
            ("LLM_MODEL", "small"),
        ]);
        values.extend(changes.iter().copied());
        let values = values
            .into_iter()
            .map(|(name, value)| (name.to_owned(), value.to_owned()));
        let settings = Settings::new(Variables::default().under("the test", values));
        settings.unwrap().judge().unwrap()
    }

    #[test]
    fn only_the_address_the_credential_and_the_model_tell_quotas_apart() {
        for (change, is_shared) in [
            (
                ("LLM_BASE_URL", "http://127.0.0.1:1/v1/chat/completions"),
                true,
            ),
            (("LLM_TIMEOUT_SECONDS", "30"), true),
            (("LLM_MAX_CONCURRENCY", "3"), true),
            (("LLM_BASE_URL", "http://127.0.0.1:2/v1"), false),
            (("LLM_API_KEY", "sk-other"), false),
            (("LLM_MODEL", "large"), false),
        ] {
            let registry = QuotaRegistry::default();
            let first = registry.join(&judge_with(&[]));
            let second = registry.join(&judge_with(&[change]));
            let has_one_limiter = Arc::ptr_eq(&first.limiter, &second.limiter);
            let has_one_breaker = Arc::ptr_eq(&first.breaker, &second.breaker);
            assert_eq!(has_one_limiter, is_shared, "{change:?}");
            assert_eq!(has_one_breaker, is_shared, "{change:?}");
        }
    }

    #[tokio::test]
    async fn a_hold_stops_the_clients_of_its_quota_and_no_others() {
        let registry = QuotaRegistry::default();
        let judge = judge_with(&[]);
        let holder = Llm::with_registry(&judge, &registry).unwrap();
        let sharer = Llm::with_registry(&judge, &registry).unwrap();
        let loner = Llm::new(&judge).unwrap();
        let _hold = holder.hold();
        assert!(
            sharer
                .calls
                .limiter
                .acquire(1, Priority::Normal)
                .now_or_never()
                .is_none()
        );
        assert!(
            loner
                .calls
                .limiter
                .acquire(1, Priority::Normal)
                .now_or_never()
                .is_some()
        );
    }

    #[tokio::test(start_paused = true)]
    async fn the_lowest_limit_holds_for_all_whichever_judge_comes_first() {
        let limited = judge_with(&[("LLM_MAX_REQUESTS_PER_MINUTE", "60")]);
        let unlimited = judge_with(&[]);
        for judges in [[&limited, &unlimited], [&unlimited, &limited]] {
            let registry = QuotaRegistry::default();
            let quotas = judges.map(|judge| registry.join(judge));
            let began_at = Instant::now();
            for quota in quotas.iter().cycle().take(11) {
                quota.limiter.acquire(1, Priority::Normal).await.answered(1);
            }
            let error = began_at.elapsed().abs_diff(Duration::from_secs(10));
            assert!(error < Duration::from_millis(100), "{error:?}");
        }
    }
}
