//! Makes plans from the settings and a request.

use af_config::{Agent, ProviderKind, Settings};
use af_model::ids::RunId;
use af_model::run::{Delivery, Plan, RunKind, SourceKind};
use af_model::text::digest;
use af_model::time::{Time, Window, local_day};
use af_step::{Context, FaultKind, Result, RunRef};
use chrono::{Days, NaiveDate};
use serde_json::{Value, json};

use crate::{Action, PlannedRun, Request};

pub struct Planner<'a> {
    settings: &'a Settings,
    pub request: &'a Request,
}

impl<'a> Planner<'a> {
    pub fn new(settings: &'a Settings, request: &'a Request) -> Result<Self> {
        if request.source == SourceKind::Langfuse && !settings.langfuse_enabled {
            let problem = "ENABLE_LANGFUSE is false: set it to true, or choose another source";
            return Err(FaultKind::Misconfigured.because(problem));
        }
        if (request.source == SourceKind::File) != request.input.is_some() {
            let problem = "--source file and --input go together: give both, or neither";
            return Err(FaultKind::Misconfigured.because(problem));
        }
        Ok(Self { settings, request })
    }

    /// Returns the day that the request means for an agent.
    pub fn day_of(&self, agent: &Agent) -> NaiveDate {
        self.request
            .date
            .unwrap_or(self.today() - Days::new(agent.days_back))
    }

    /// Returns whether a run of `day` would give a file that analysts must not take for the day's.
    pub fn is_trial(&self, agent: &Agent, day: NaiveDate) -> Result<bool> {
        let request = self.request;
        let is_partial = request.limit.is_some() || day >= self.today();
        let is_invented = request.source.is_invented() || self.has_mock_judge(agent)?;
        Ok(request.trial || is_partial || is_invented)
    }

    /// Returns the plan for an agent's day, with no delivery yet.
    pub fn plan(&self, agent: &Agent, day: NaiveDate, kind: RunKind) -> Result<Plan> {
        let request = self.request;
        let settings = self.settings_of(agent);
        let window = Window::of_day(day, self.settings.zone);
        let mut aliases = agent.aliases.clone();
        aliases.sort_unstable();
        let mut selection = json!([
            request.source,
            request.input,
            window,
            aliases,
            agent.profile,
            agent.share
        ]);
        // An agent that has neither keeps the fingerprint that its stored runs have.
        if agent.own_profile.is_some() || !agent.filter.is_empty() {
            selection = json!([selection, agent.own_profile, agent.filter.to_string()]);
        }
        if !agent.dimensions.is_empty() {
            selection = json!([selection, agent.dimensions]);
        }
        if agent.precision.is_some() || agent.max_sessions.is_some() {
            selection = json!([selection, agent.precision, agent.max_sessions]);
        }
        Ok(Plan {
            agent_id: agent.id.clone(),
            kind,
            source: request.source,
            input: request.input.clone(),
            day,
            is_backfill: request.is_backfill,
            days_back: agent.days_back,
            window,
            aliases,
            profile: agent.profile,
            own_profile: agent.own_profile.clone(),
            filter: agent.filter.clone(),
            metadata_dimensions: agent.dimensions.clone(),
            is_production: settings.is_production()?,
            share: agent.share,
            precision: agent.precision,
            max_sessions: agent.max_sessions,
            limit: request.limit,
            allow_empty: agent.allow_empty,
            mock_judge: self.has_mock_judge(agent)?,
            fresh: request.fresh,
            judge: agent.judge.clone(),
            own_metrics: settings.own_metrics()?,
            categories: settings.category_dimensions()?,
            fingerprint: self.fingerprint(agent, &selection)?,
            reading_rules: Some(af_step::reading_rules_digest(&settings)?),
            delivery: None,
        })
    }

    /// Returns a digest of what selects a run's turns, and of the rules that they are read by.
    pub fn fingerprint(&self, agent: &Agent, selection: &Value) -> Result<String> {
        let reading_rules = af_step::reading_rules(&self.settings_of(agent))?;
        Ok(digest(&[&selection.to_string(), &reading_rules], 16))
    }

    /// Returns where the plan's file goes. Its name holds the time at which the day was first run.
    pub fn delivery(&self, agent: &Agent, plan: &Plan, first_started_at: Time) -> Delivery {
        let settings = self.settings;
        let is_trial = plan.kind == RunKind::Trial;
        let folder = if is_trial {
            format!("{}/{}", settings.trial_prefix, agent.folder)
        } else {
            agent.folder.clone()
        };
        let night = plan.day + Days::new(agent.days_back);
        let clock = first_started_at.with_timezone(&settings.zone).time();
        Delivery {
            folder,
            file_name: settings.layout.file_name(&agent.id, night, clock),
            layout: settings.layout,
            replace: is_trial,
        }
    }

    /// Returns the id that a new run with this plan gets. A repeat of the request gets the same.
    pub fn new_run_id(&self, plan: &Plan) -> RunId {
        // If a setting changes between a request and its repeat, the repeat supersedes the first
        // nightly run, and so needs another id.
        let variant = if plan.is_nightly() {
            &plan.fingerprint
        } else {
            plan.kind.as_str()
        };
        RunId::derive(plan.day, &[&self.request.owner, &plan.agent_id, variant])
    }

    /// Records a run that is not a nightly one. It holds no day, so it needs no claim.
    pub async fn create_run(&self, context: &Context, plan: &Plan) -> Result<PlannedRun> {
        let run_id = self.new_run_id(plan);
        context
            .ledger
            .create_run(&run_id, plan, &self.request.owner)
            .await?;
        Ok(self.planned_run(run_id, plan, Action::Judge))
    }

    pub fn planned_run(&self, run_id: RunId, plan: &Plan, action: Action) -> PlannedRun {
        PlannedRun {
            run: RunRef {
                run_id,
                agent_id: plan.agent_id.clone(),
                owner: self.request.owner.clone(),
            },
            day: plan.day,
            action,
        }
    }

    fn settings_of(&self, agent: &Agent) -> Settings {
        self.settings.for_agent(&agent.id, &agent.judge)
    }

    fn has_mock_judge(&self, agent: &Agent) -> Result<bool> {
        Ok(self.settings_of(agent).judge_provider()? == ProviderKind::Mock)
    }

    fn today(&self) -> NaiveDate {
        local_day(self.request.now, self.settings.zone)
    }
}
