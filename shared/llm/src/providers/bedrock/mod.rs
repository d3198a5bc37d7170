//! Amazon Bedrock's Converse API, through the AWS SDK.
//!
//! The client is built from configured keys alone. The crate that holds the SDK's chain of
//! credential providers is not linked, so nothing here can ask a metadata address for any.

mod connector;

use std::sync::Arc;

use af_config::{BedrockAuth, BedrockEndpoint, JudgeSettings};
use af_model::fault::{Fault, FaultKind};
use af_model::judging::Usage;
use af_remote::{excerpt, with_causes};
use async_trait::async_trait;
use aws_sdk_bedrockruntime::config::retry::RetryConfig;
use aws_sdk_bedrockruntime::config::timeout::TimeoutConfig;
use aws_sdk_bedrockruntime::config::{
    BehaviorVersion, Credentials, Region, StalledStreamProtectionConfig, Token,
};
use aws_sdk_bedrockruntime::error::BuildError;
use aws_sdk_bedrockruntime::operation::converse::ConverseOutput;
use aws_sdk_bedrockruntime::operation::converse::builders::ConverseFluentBuilder;
use aws_sdk_bedrockruntime::types::{
    self, CachePointBlock, CachePointType, ContentBlock, ConversationRole, InferenceConfiguration,
    JsonSchemaDefinition, OutputConfig, OutputFormat, OutputFormatStructure, OutputFormatType,
    ServiceTier, ServiceTierType, SystemContentBlock, TokenUsage,
};
use aws_sdk_bedrockruntime::{Client, Config};
use aws_smithy_runtime_api::client::auth::http::HTTP_BEARER_AUTH_SCHEME_ID;
use secrecy::ExposeSecret;
use serde_json::{Map, Value};

use self::connector::Connector;
use crate::http::Transport;
use crate::http::fields::{self, TokenCounts};
use crate::provider::{Failure, Message, Reply, Request, Role};
use crate::service::{Capabilities, Cause, Dialect, Remedies, ReplyFormat, SendError, Service};

pub const DIALECT: Dialect = Dialect {
    max_tokens_names: &["max_tokens"],
    lacks_parameters: &["frequency_penalty", "presence_penalty", "seed"],
    has_json_mode: false,
    has_cache_key: false,
    has_cache_marks: true,
    error_codes: &[
        ("throttlingexception", Cause::Throttled),
        ("servicequotaexceededexception", Cause::Throttled),
        ("modelnotreadyexception", Cause::Throttled),
        ("modeltimeoutexception", Cause::ServerError),
        ("modelerrorexception", Cause::ServerError),
        ("accessdeniedexception", Cause::KeyRefused),
        ("unrecognizedclientexception", Cause::KeyRefused),
        ("expiredtokenexception", Cause::KeyRefused),
        ("resourcenotfoundexception", Cause::NotFound),
    ],
    remedies: Remedies {
        key_refused: "Check LLM_API_KEY or the AWS keys, and that they may call \
                      bedrock:InvokeModel on this model. On Lambda, deploy with BedrockModel",
        not_found: "Check AWS_REGION and LLM_MODEL. Many models need the id of an inference \
                    profile, which starts with a prefix such as `us.` or `global.`",
    },
};

pub struct Bedrock {
    client: Client,
    transport: Arc<Transport>,
    model: String,
}

impl Bedrock {
    pub fn new(endpoint: &BedrockEndpoint, judge: &JudgeSettings) -> Result<Self, Fault> {
        let transport = Arc::new(Transport::new(judge)?);
        let mut config = Config::builder()
            .behavior_version(BehaviorVersion::latest())
            .region(Region::new(endpoint.region.clone()))
            .http_client(Connector::new(&transport))
            // The retry layer retries, and the transport has the timeouts.
            .retry_config(RetryConfig::disabled())
            .timeout_config(TimeoutConfig::disabled())
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled());
        config = match &endpoint.auth {
            BedrockAuth::ApiKey(key) => config
                .bearer_token(Token::new(key.expose_secret(), None))
                .auth_scheme_preference([HTTP_BEARER_AUTH_SCHEME_ID]),
            BedrockAuth::Signature(access) => {
                let session_token = access.session_token.as_ref();
                config.credentials_provider(Credentials::new(
                    access.key_id.expose_secret(),
                    access.secret_key.expose_secret(),
                    session_token.map(|token| token.expose_secret().to_owned()),
                    None,
                    "settings",
                ))
            }
        };
        if let Some(url) = &endpoint.url {
            config = config.endpoint_url(url.as_str().trim_end_matches('/'));
        }
        Ok(Self {
            client: Client::from_conf(config.build()),
            transport,
            model: judge.model.clone(),
        })
    }

    fn converse(
        &self,
        request: &Request,
        capabilities: &Capabilities,
    ) -> Result<ConverseFluentBuilder, BuildError> {
        let parameters = capabilities.parameters(request.max_tokens);
        let mut call = self
            .client
            .converse()
            .model_id(&self.model)
            .inference_config(inference_config(&parameters))
            .set_output_config(output_config(request, capabilities, &parameters)?);
        for message in request.messages(capabilities.has_system_role) {
            call = match message.role {
                Role::System => call.set_system(Some(system_blocks(&message, capabilities)?)),
                Role::User => call.messages(user_message(&message, capabilities)?),
            };
        }
        if request.is_flex() {
            let tier = ServiceTier::builder().r#type(ServiceTierType::Flex);
            call = call.service_tier(tier.build()?);
        }
        Ok(call)
    }
}

#[async_trait]
impl Service for Bedrock {
    fn dialect(&self) -> Dialect {
        DIALECT
    }

    async fn send(
        &self,
        request: &Request<'_>,
        capabilities: &Capabilities,
    ) -> Result<Reply, SendError> {
        let connector = Connector::new(&self.transport);
        let call = self.converse(request, capabilities);
        let result = call
            .map_err(|error| not_sent(&with_causes(&error)))?
            .customize()
            .config_override(Config::builder().http_client(connector.clone()))
            .send()
            .await;
        if let Some(reply) = result.as_ref().ok().and_then(read_reply) {
            return Ok(reply);
        }
        match connector.take_fetched() {
            Some(Ok(response)) => Err(SendError::Answered(Box::new(response.into()))),
            Some(Err(failure)) => Err(failure.into()),
            None => {
                let cause = result.err().map(|error| with_causes(&error));
                Err(not_sent(&cause.unwrap_or_default()).into())
            }
        }
    }
}

/// Makes the failure for a request that the SDK could not build or sign.
fn not_sent(cause: &str) -> Failure {
    Failure::Fatal(FaultKind::Misconfigured.because(format!(
        "no call to Bedrock can be made: {}. Check AWS_REGION, LLM_MODEL and LLM_BASE_URL",
        excerpt(cause, "")
    )))
}

fn inference_config(parameters: &Map<String, Value>) -> InferenceConfiguration {
    let number = |name: &str| parameters.get(name).and_then(Value::as_f64);
    InferenceConfiguration::builder()
        .set_max_tokens(number("max_tokens").map(|limit| limit as i32))
        .set_temperature(number("temperature").map(|value| value as f32))
        .set_top_p(number("top_p").map(|value| value as f32))
        .build()
}

/// Returns the schema and the effort, or `None` if there is neither, since many models reject the
/// whole field.
fn output_config(
    request: &Request,
    capabilities: &Capabilities,
    parameters: &Map<String, Value>,
) -> Result<Option<OutputConfig>, BuildError> {
    let effort = parameters.get("reasoning_effort").and_then(Value::as_str);
    let mut config = OutputConfig::builder().set_effort(effort.map(str::to_owned));
    if capabilities.reply_format == ReplyFormat::Schema {
        let schema = JsonSchemaDefinition::builder()
            .name("verdict")
            .schema(request.template.schema.to_string());
        let format = OutputFormat::builder()
            .r#type(OutputFormatType::JsonSchema)
            .structure(OutputFormatStructure::JsonSchema(schema.build()?));
        config = config.text_format(format.build()?);
    } else if effort.is_none() {
        return Ok(None);
    }
    Ok(Some(config.build()))
}

fn system_blocks(
    message: &Message,
    capabilities: &Capabilities,
) -> Result<Vec<SystemContentBlock>, BuildError> {
    let mut blocks = vec![SystemContentBlock::Text(message.text().into_owned())];
    if capabilities.takes_cache_marks {
        blocks.push(SystemContentBlock::CachePoint(cache_point()?));
    }
    Ok(blocks)
}

fn user_message(
    message: &Message,
    capabilities: &Capabilities,
) -> Result<types::Message, BuildError> {
    let mut native = types::Message::builder().role(ConversationRole::User);
    if !capabilities.takes_cache_marks {
        let text = ContentBlock::Text(message.text().into_owned());
        return native.content(text).build();
    }
    for block in message.blocks() {
        native = native.content(ContentBlock::Text(block.text.to_owned()));
        if block.is_marked {
            native = native.content(ContentBlock::CachePoint(cache_point()?));
        }
    }
    native.build()
}

fn cache_point() -> Result<CachePointBlock, BuildError> {
    let point = CachePointBlock::builder().r#type(CachePointType::Default);
    point.build()
}

/// Returns the reply, or `None` if the output holds none.
fn read_reply(output: &ConverseOutput) -> Option<Reply> {
    let message = output.output()?.as_message().ok()?;
    let texts = message.content().iter();
    let tier = output.service_tier().map(ServiceTier::r#type);
    let counts = output.usage().map(token_counts).unwrap_or_default();
    Some(Reply {
        text: texts
            .filter_map(|block| block.as_text().ok().map(String::as_str))
            .collect(),
        model: None,
        stop_reason: fields::stop_reason_named(output.stop_reason().as_str())?,
        usage: Usage {
            flex_calls: (tier == Some(&ServiceTierType::Flex)).into(),
            ..counts.with_cache_added_to_prompt().usage()
        },
    })
}

fn token_counts(usage: &TokenUsage) -> TokenCounts {
    let count = |tokens: i32| u64::try_from(tokens).unwrap_or(0);
    TokenCounts {
        prompt: count(usage.input_tokens()),
        cached: count(usage.cache_read_input_tokens().unwrap_or(0)),
        cache_write: count(usage.cache_write_input_tokens().unwrap_or(0)),
        completion: count(usage.output_tokens()),
        reasoning: 0,
        total: count(usage.total_tokens()),
    }
}
