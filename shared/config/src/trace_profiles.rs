//! `trace_profiles.yaml`: where each kind of trace keeps its facts. The file's comments explain every key.

use serde::Serialize;

use crate::files::ConfigFile;
use crate::yaml::{Document, Node};
use crate::{Result, Settings};

/// A path into the observations or events of one name. A `*` in the name matches anything.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Place {
    pub name: String,
    pub path: String,
}

trait FromNode: Sized {
    fn from_node(node: &Node) -> Result<Self>;
}

impl FromNode for String {
    fn from_node(node: &Node) -> Result<Self> {
        node.text()
    }
}

impl FromNode for Place {
    fn from_node(node: &Node) -> Result<Self> {
        node.parse(|text| {
            let (name, path) = text
                .rsplit_once('/')
                .ok_or("write observation/path, like workflow.judge/input.answer")?;
            Ok(Self {
                name: name.to_owned(),
                path: path.to_owned(),
            })
        })
    }
}

impl<T: FromNode> FromNode for Vec<T> {
    fn from_node(node: &Node) -> Result<Self> {
        node.items().iter().map(T::from_node).collect()
    }
}

/// Declares a profile whose fields are its YAML keys, each taken from the first section that has it.
macro_rules! profile {
    ($name:ident { $($field:ident: $type:ty,)+ }) => {
        #[derive(Clone, Debug, PartialEq, Eq, Serialize)]
        pub struct $name { $(pub $field: $type,)+ }

        impl $name {
            fn read(own: Option<Node>, built_in: &Node) -> Result<Self> {
                let keys = [$(stringify!($field)),+];
                let (own, built_in) = (own.as_ref().unwrap_or(built_in).fields(&keys)?, built_in.fields(&keys)?);
                let node = |key| own.get(key).map_or_else(|| built_in.require(key), Ok);
                Ok(Self { $($field: FromNode::from_node(&node(stringify!($field))?)?,)+ })
            }
        }
    };
}

profile!(FrameworkProfile {
    anchor: String,
    requests: Vec<String>,
    nested_events: String,
    user: Vec<String>,
    agent: Vec<String>,
    tenant: Vec<String>,
    session: Vec<String>,
    channel: Vec<String>,
    message_id: Vec<String>,
    answer: Vec<Place>,
    draft: Vec<Place>,
    answer_length: Vec<Place>,
    intent: Vec<Place>,
    route: Vec<Place>,
    output_action: Vec<Place>,
    review_approved: Vec<Place>,
    tool_results: Vec<Place>,
    retrieved_count: Vec<Place>,
    history: Vec<Place>,
    input_size: Vec<Place>,
    blocked_route: String,
    passing_actions: Vec<String>,
    retrieved_from: String,
    retrieved_until: String,
});

profile!(GenericProfile {
    health_checks: Vec<String>,
    user: Vec<String>,
    answer: Vec<String>,
    agent: Vec<String>,
    session: Vec<String>,
    session_last_resort: Vec<String>,
    intent: Vec<String>,
    channel: Vec<String>,
    message_id: Vec<String>,
});

impl FrameworkProfile {
    pub fn places(&self) -> impl Iterator<Item = &Place> {
        [
            &self.answer,
            &self.draft,
            &self.answer_length,
            &self.intent,
            &self.route,
            &self.output_action,
            &self.review_approved,
            &self.tool_results,
            &self.retrieved_count,
            &self.history,
            &self.input_size,
        ]
        .into_iter()
        .flatten()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct TraceProfiles {
    pub framework: FrameworkProfile,
    pub generic: GenericProfile,
}

impl Settings {
    pub fn trace_profiles(&self) -> Result<TraceProfiles> {
        const SECTIONS: [&str; 2] = ["agent_framework", "generic"];
        let [framework, generic] = SECTIONS;
        let own = Document::load(ConfigFile::TRACE_PROFILES, &self.variables)?;
        let text = ConfigFile::TRACE_PROFILES.built_in.unwrap_or_default();
        let built_in = Document::parse(
            "the built-in trace profiles".to_owned(),
            text,
            &self.variables,
        )?;
        let (own, built_in) = (
            own.root().fields(&SECTIONS)?,
            built_in.root().fields(&SECTIONS)?,
        );
        Ok(TraceProfiles {
            framework: FrameworkProfile::read(own.get(framework), &built_in.require(framework)?)?,
            generic: GenericProfile::read(own.get(generic), &built_in.require(generic)?)?,
        })
    }
}
