//! Looks at a day as a night would, and records nothing.

use std::sync::Arc;

use af_config::Settings;
use af_langfuse::KnownProjects;
use af_model::collection::{Collection, DayIndex, IndexedDay, SamplingRule, Share};
use af_model::conversation::{TraceRef, Turn, prepare};
use af_model::judging::{JudgeCall, PromptTemplates, plan_calls};
use af_model::run::Plan;
use af_sources::{ScanProgress, Source};
use af_step::{FaultKind, Result};

/// A day that has been indexed, and whose sessions can be read.
pub struct Preview<'a> {
    plan: &'a Plan,
    source: Arc<dyn Source>,
    /// The settings as they are for the plan's agent.
    settings: Settings,
    /// What the day held.
    pub collection: Collection,
    /// The agent's traces, with those of their sessions from just outside the window.
    pub turns: Vec<TraceRef>,
    /// The turns that a night leaves out because they have no session.
    pub turns_without_session: Vec<TraceRef>,
    /// The ids of the traces that were read, and in which no turn begins.
    pub traces_without_turn: Vec<String>,
}

impl<'a> Preview<'a> {
    pub async fn index(settings: &'a Settings, plan: &'a Plan) -> Result<Self> {
        let source = af_collect::open_source(settings, plan, &KnownProjects::default())?;
        let mut index = DayIndex::default();
        let scan = source
            .scan(plan, &mut ScanProgress::default(), &mut index)
            .await?;
        let turns_without_session = index.turns_without_session(&plan.scope(), scan.profile);
        let IndexedDay { turns, collection } = af_collect::finish_index(index, plan, scan);
        Ok(Self {
            plan,
            source,
            settings: settings.for_agent(&plan.agent_id, &plan.judge),
            collection,
            turns,
            turns_without_session,
            traces_without_turn: Vec::new(),
        })
    }

    /// Fails as a night would if the day has no session.
    pub fn check_not_empty(&self) -> Result<()> {
        if self.turns.is_empty() && !self.plan.allow_empty {
            let explanation = af_sample::explain_empty_day(self.plan, &self.collection);
            return Err(FaultKind::StartAnew.because(explanation));
        }
        Ok(())
    }

    /// Reads the first `max_sessions` sessions that sampling would pick from [`Preview::turns`], as
    /// they would be stored.
    pub async fn read_sessions(&mut self, max_sessions: usize) -> Result<Vec<Turn>> {
        let rule = SamplingRule {
            share: Share::ALL,
            limit: Some(max_sessions),
            ..self.plan.sampling_rule()
        };
        let traces = rule.sessions(&mut self.turns).concat();
        let mut turns = self.source.read(self.plan, &traces).await?;
        let without_turn = af_collect::traces_without_turn(&traces, &turns);
        self.traces_without_turn = without_turn.into_iter().map(str::to_owned).collect();
        prepare(&mut turns, &self.settings.preparation()?);
        Ok(turns)
    }
}

/// A call to the judge, with the exact text that it would send.
pub struct RenderedCall<'a> {
    pub call: JudgeCall<'a>,
    pub system: String,
    pub user: String,
}

/// Returns the calls that judging these turns would make.
pub fn render_calls<'a>(
    settings: &Settings,
    plan: &Plan,
    turns: &'a [Turn],
) -> Result<Vec<RenderedCall<'a>>> {
    let settings = settings.for_agent(&plan.agent_id, &plan.judge);
    let options = settings.judge_options;
    let templates = PromptTemplates::new(&settings.rubrics()?);
    let mut rendered = Vec::new();
    for call in plan_calls(turns, options) {
        rendered.push(RenderedCall {
            system: templates.get(call.scope.kind).instructions.clone(),
            user: call.scope.transcript(options.char_budget).text,
            call,
        });
    }
    Ok(rendered)
}
