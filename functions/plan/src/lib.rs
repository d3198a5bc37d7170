//! Chooses the runs of a night. This is the only step that asks which day it is.

mod choice;
pub mod execution;

use af_config::{Agent, Provider, Settings};
use af_ledger::Run;
use af_model::run::{AuditStage, Delivery, Kind, Plan, Source};
use af_model::text::digest;
use af_model::verdict::Metric;
use af_model::window::{Time, Window, local_day};
use af_step::{Context, FaultKind, Result, RunRef};
use chrono::{Days, NaiveDate, Utc};
use serde::{Deserialize, Serialize};

use crate::choice::Choice;

/// How far back a night looks for days that were left unfinished.
const CATCH_UP: Days = Days::new(7);
/// How often a claim is tried again after another runner changed the day first.
const MOST_RACES: usize = 20;
/// A manual run belongs to no configured agent.
const MANUAL_AGENT: &str = "manual";
/// How many are looked through for one to go on with.
const RECENT_MANUAL_RUNS: u64 = 50;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    /// Unique to this process or execution. Planning again under the same owner gives the same runs.
    pub owner: String,
    /// When the night began.
    pub now: Time,
    /// Empty means every enabled agent.
    pub agents: Vec<String>,
    pub date: Option<NaiveDate>,
    pub source: Source,
    /// The file source's file, folder or address.
    pub input: Option<String>,
    pub limit: Option<usize>,
    pub force: bool,
    pub trial: bool,
}

impl Request {
    /// The usual night, for every agent.
    pub fn new(source: Source, owner: String, now: Time) -> Self {
        Self {
            owner,
            now,
            agents: Vec::new(),
            date: None,
            source,
            input: None,
            limit: None,
            force: false,
            trial: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlannedRun {
    pub run: RunRef,
    pub day: NaiveDate,
    pub action: Action,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Judge,
    /// Its file is published, and only its audit is owed.
    Audit,
    Published,
    /// Another runner is at work on it.
    Busy,
}

pub async fn run(context: &Context, request: &Request) -> Result<Vec<PlannedRun>> {
    let planner = Planner::new(&context.settings, request)?;
    let today = local_day(request.now, context.settings.zone);
    let rehearsal = request.trial
        || request.limit.is_some()
        || request.source.is_invented()
        || planner.mock_judge;
    let mut runs = Vec::new();
    for agent in context.settings.chosen_agents(&request.agents)? {
        let day = request.date.unwrap_or(today - Days::new(agent.days_back));
        if rehearsal || day >= today {
            let mut plan = planner.plan(&agent, day, Kind::Trial);
            plan.delivery = Some(planner.delivery(&agent, &plan, request.now));
            runs.push(planner.create(context, &plan).await?);
            continue;
        }
        runs.extend(planner.claim(context, &agent, day, true).await?);
        // An input is that day's, and says nothing of another.
        if request.date.is_none() && request.input.is_none() {
            for earlier in context
                .ledger
                .unfinished_days(&agent.id, day - CATCH_UP, day)
                .await?
            {
                runs.extend(planner.claim(context, &agent, earlier, false).await?);
            }
        }
    }
    Ok(runs)
}

/// A run over any period that judges every session in it and delivers nothing. It goes on with the same one, if that
/// was left unfinished and its conversations cannot have changed since. `stamp` changes whenever the input does.
pub async fn manual(
    context: &Context,
    request: &Request,
    window: Window,
    stamp: &str,
) -> Result<PlannedRun> {
    let planner = Planner::new(&context.settings, request)?;
    let day = local_day(
        if window == Window::ALL_TIME {
            request.now
        } else {
            window.start
        },
        context.settings.zone,
    );
    let mut plan = Plan {
        window,
        ..planner.plan(&Agent::named(MANUAL_AGENT), day, Kind::Manual)
    };
    let asked = serde_json::json!([
        plan.source,
        plan.input,
        stamp,
        window,
        plan.limit,
        plan.mock_judge,
        plan.own_metrics
    ]);
    plan.fingerprint = digest(&[&asked.to_string(), &planner.reading_rules], 16);

    let mut latest = context
        .ledger
        .recent_runs(Some(MANUAL_AGENT), None, RECENT_MANUAL_RUNS)
        .await?
        .into_iter();
    let same = latest.find(|run| {
        run.plan
            .as_ref()
            .is_some_and(|its| its.fingerprint == plan.fingerprint)
    });
    let can_go_on = |run: &Run| {
        let was_over = request.input.is_some() || run.period_end <= run.created_at;
        was_over && run.finished_at.is_none() && !run.abandoned
    };
    match same.filter(can_go_on) {
        Some(run) => Ok(planner.planned(run.id, &plan, Action::Judge)),
        None => planner.create(context, &plan).await,
    }
}

/// What a trial of the agent's day would be, with nothing recorded.
pub fn draft(settings: &Settings, request: &Request, agent: &Agent) -> Result<Plan> {
    let day = request
        .date
        .unwrap_or(local_day(request.now, settings.zone) - Days::new(agent.days_back));
    Ok(Planner::new(settings, request)?.plan(agent, day, Kind::Trial))
}

struct Planner<'a> {
    settings: &'a Settings,
    request: &'a Request,
    /// The settings, beyond an agent's own, that decide what a stored turn holds.
    reading_rules: String,
    mock_judge: bool,
    own_metrics: Vec<Metric>,
}

impl<'a> Planner<'a> {
    fn new(settings: &'a Settings, request: &'a Request) -> Result<Self> {
        if request.source == Source::Langfuse && !settings.langfuse_enabled {
            return Err(FaultKind::Misconfigured
                .because("ENABLE_LANGFUSE is false: set it to true, or choose another source"));
        }
        if (request.source == Source::File) != request.input.is_some() {
            return Err(FaultKind::Misconfigured
                .because("--source file and --input go together: give both, or neither"));
        }
        let rules = serde_json::json!([
            settings.trace_profiles()?,
            settings.identity()?,
            settings.mask_pii
        ]);
        Ok(Self {
            settings,
            request,
            reading_rules: rules.to_string(),
            own_metrics: settings
                .own_metrics()?
                .into_iter()
                .map(|(metric, _)| metric)
                .collect(),
            mock_judge: settings.judge_provider()? == Provider::Mock,
        })
    }

    fn plan(&self, agent: &Agent, day: NaiveDate, kind: Kind) -> Plan {
        let window = Window::of_day(day, self.settings.zone);
        let mut aliases = agent.aliases.clone();
        aliases.sort_unstable();
        let own_rules = serde_json::json!([
            self.request.source,
            self.request.input,
            window,
            aliases,
            agent.profile,
            agent.share
        ])
        .to_string();
        Plan {
            agent_id: agent.id.clone(),
            kind,
            source: self.request.source,
            input: self.request.input.clone(),
            day,
            days_back: agent.days_back,
            window,
            aliases,
            profile: agent.profile,
            share: agent.share,
            limit: self.request.limit,
            allow_empty: agent.allow_empty,
            mock_judge: self.mock_judge,
            own_metrics: self.own_metrics.clone(),
            fingerprint: digest(&[&own_rules, &self.reading_rules], 16),
            delivery: None,
        }
    }

    fn delivery(&self, agent: &Agent, plan: &Plan, first_started: Time) -> Delivery {
        let settings = self.settings;
        let is_trial = plan.kind == Kind::Trial;
        let clock = first_started.with_timezone(&settings.zone).time();
        Delivery {
            folder: if is_trial {
                format!("{}/{}", settings.trial_prefix, agent.folder)
            } else {
                agent.folder.clone()
            },
            file_name: settings.layout.file_name(
                &agent.id,
                plan.day + Days::new(agent.days_back),
                clock,
            ),
            layout: settings.layout,
            replace: is_trial,
        }
    }

    fn new_run_id(&self, plan: &Plan) -> String {
        // A day's run can be superseded by a repeat of the request that made it, if settings changed in between.
        let variant = if plan.kind == Kind::Nightly {
            &plan.fingerprint
        } else {
            plan.kind.as_str()
        };
        let unique = digest(&[&self.request.owner, &plan.agent_id, variant], 12);
        format!("{}-{unique}", plan.day.format("%Y%m%d"))
    }

    fn planned(&self, run_id: String, plan: &Plan, action: Action) -> PlannedRun {
        let run = RunRef {
            run_id,
            agent_id: plan.agent_id.clone(),
            owner: self.request.owner.clone(),
        };
        PlannedRun {
            run,
            day: plan.day,
            action,
        }
    }

    /// A run that stands for no day, and so is always new.
    async fn create(&self, context: &Context, plan: &Plan) -> Result<PlannedRun> {
        let run_id = self.new_run_id(plan);
        context.ledger.create_run(&run_id, plan).await?;
        Ok(self.planned(run_id, plan, Action::Judge))
    }

    /// Takes the day, to start or resume its run. A day that was not `asked_for` is taken only if that can help.
    async fn claim(
        &self,
        context: &Context,
        agent: &Agent,
        day: NaiveDate,
        asked_for: bool,
    ) -> Result<Option<PlannedRun>> {
        let (ledger, owner) = (&context.ledger, &self.request.owner);
        for _ in 0..MOST_RACES {
            let mut plan = self.plan(agent, day, Kind::Nightly);
            let seen = ledger.day(&agent.id, day).await?;
            let current = match &seen {
                Some(seen) => Some(context.load(&seen.run_id).await?),
                None => None,
            };
            let new_id = self.new_run_id(&plan);
            let force = self.request.force && asked_for;
            let is_over = current
                .as_ref()
                .is_some_and(|current| current.run.audit_stage == Some(AuditStage::Completed));
            // A day that the Python evaluator uploaded is published, unless this program has published it since.
            let is_ours = current.as_ref().is_some_and(|current| {
                current.run.finished_at.is_some() || current.plan.replaces()
            });
            let inherited = if is_ours {
                None
            } else {
                ledger.uploaded_by_python(&plan).await?
            };
            if let Some((run_id, _)) = inherited.clone().filter(|_| !force) {
                return Ok(asked_for.then(|| self.planned(run_id, &plan, Action::Published)));
            }
            let busy = !is_over
                && seen
                    .as_ref()
                    .is_some_and(|seen| ledger.is_held_by_another(seen, owner, Utc::now()));
            let choice = Choice::of(current.as_ref(), &plan.fingerprint, &new_id, force);
            let had_another_source = current
                .as_ref()
                .is_some_and(|current| current.plan.source != plan.source);
            let current_id = seen
                .as_ref()
                .map(|seen| seen.run_id.clone())
                .unwrap_or_default();
            let (run_id, action) = match choice {
                Choice::Leave => {
                    return Ok(Some(self.planned(current_id, &plan, Action::Published)));
                }
                Choice::Retry if !asked_for => return Ok(None),
                Choice::Start if !asked_for && had_another_source => return Ok(None),
                _ if busy => return Ok(Some(self.planned(current_id, &plan, Action::Busy))),
                Choice::Audit => (current_id.clone(), Action::Audit),
                Choice::Resume => (current_id.clone(), Action::Judge),
                Choice::Start | Choice::Retry => (new_id, Action::Judge),
            };

            let first_started = seen
                .as_ref()
                .map_or(self.request.now, |seen| seen.first_started_at);
            let mut delivery = self.delivery(agent, &plan, first_started);
            let fixed_name = seen
                .as_ref()
                .and_then(|seen| seen.file_name.clone())
                .or(inherited.and_then(|(_, name)| name));
            let earlier = current
                .as_ref()
                .map(|current| &current.plan)
                .filter(|earlier| earlier.replaces());
            delivery.file_name = fixed_name
                .or_else(|| Some(earlier?.delivery.clone()?.file_name))
                .unwrap_or(delivery.file_name);
            // A forced run that failed still has to replace the file when it is resumed.
            delivery.replace = force || earlier.is_some();
            plan.delivery = Some(delivery);
            if !ledger
                .claim(seen.as_ref(), &run_id, &plan, owner, self.request.now)
                .await?
            {
                continue;
            }
            match current {
                Some(current) if current.run.id != run_id => {
                    context.clear_handoff(&current.run.id).await
                }
                Some(current) if seen.is_some_and(|seen| seen.owner != *owner) => {
                    ledger.reopen(&current.run).await?
                }
                _ => {}
            }
            return Ok(Some(self.planned(run_id, &plan, action)));
        }
        Err(FaultKind::Busy.because(format!(
            "{day} of {} keeps changing hands. Run again later",
            agent.id
        )))
    }
}
