//! What a function keeps between invocations.

use af_config::{Settings, Variables};

use super::secrets::{SecretValues, Secrets};
use crate::{Context, Result};

/// A function's context and its own state `S`.
///
/// Nothing is set up before the first invocation, because an error during Lambda's init phase would
/// reach Step Functions without its name.
pub struct WarmState<S> {
    deployment: Option<Deployment>,
    ready: Option<Ready<S>>,
}

/// What never changes while the function is deployed.
struct Deployment {
    variables: Variables,
    secrets: Secrets,
}

/// What was made from one version of the secrets.
pub struct Ready<S> {
    secret_values: SecretValues,
    pub context: Context,
    pub state: S,
}

impl<S> WarmState<S> {
    pub fn new() -> Self {
        Self {
            deployment: None,
            ready: None,
        }
    }

    /// Reads the secrets, so that a redrive sees one that was fixed. The context and the state are
    /// made again only if a secret has changed.
    pub async fn refresh(&mut self, prepare: impl Fn(&Context) -> Result<S>) -> Result<&Ready<S>> {
        let deployment = match &mut self.deployment {
            Some(deployment) => deployment,
            none => none.insert(Deployment::load()?),
        };
        let secret_values = deployment.secrets.read().await?;
        let unchanged = self
            .ready
            .take()
            .filter(|ready| ready.secret_values == secret_values);
        let ready = match unchanged {
            Some(ready) => ready,
            None => {
                let variables = deployment.variables.clone();
                let variables = variables.under("Secrets Manager", secret_values.clone());
                let context = Context::open(Settings::new(variables)?).await?;
                Ready {
                    secret_values,
                    state: prepare(&context)?,
                    context,
                }
            }
        };
        Ok(self.ready.insert(ready))
    }
}

impl Deployment {
    fn load() -> Result<Self> {
        let variables = Variables::load_deployed()?;
        let secrets = Secrets::new(&variables)?;
        Ok(Self { variables, secrets })
    }
}
