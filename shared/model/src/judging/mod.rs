//! What the judge is asked, how its reply is read, and what that costs.

mod call;
mod category;
mod diagnosis;
pub mod metric;
pub mod reply;
mod spend;
mod template;
mod transcript;
mod verdict;

pub use call::{JudgeCall, JudgeOptions, VerdictKey, plan_calls};
pub use category::Category;
pub use diagnosis::{Diagnosis, MAX_SENTENCE_BYTES, ProblemKind};
pub use metric::{BUILT_IN_METRICS, Metric, MetricName, Scale, Scores};
pub use spend::{Budget, Prices, Spend, Usage, estimate_tokens};
pub use template::{PromptKind, PromptTemplate, PromptTemplates, Rubrics};
pub use transcript::{PromptScope, Transcript};
pub use verdict::{JudgeMode, Judgement, Outcome, Unscored, Verdict};
