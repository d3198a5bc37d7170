//! The `problems` step groups a finished run's bad verdicts into named problems.
//!
//! It comes after the file and the audit trace, and the run has succeeded whatever happens here. It
//! first stores problems that need no model. If the model then fails, those stay, and the run's
//! problems remain pending for the next attempt.

#![warn(missing_docs)]

mod asking;
mod lease;

use af_config::ProviderKind;
use af_ledger::Finality;
use af_llm::Llm;
use af_model::problems::{Assignments, History, MEMORY, Naming, Survey, TokenAllowance, count};
use af_model::run::Run;
use af_model::time::Window;
use af_step::{Context, FaultKind, Result, RunRef};
use tokio_util::sync::CancellationToken;

use crate::asking::Asker;

/// These say why the model has not grouped a run's problems.
const NOT_ASKED_YET: &str = "it has not answered yet";
const TOO_FEW_TOKENS: &str = "a call would take grouping past 3% of the run's tokens";

/// Groups the run's problems, unless they are final or the run is not finished.
///
/// `llm` is the client of the run's judge, if the process has one already. A failure of the model
/// is recorded with the problems, and is no error. The step fails with `Busy` while another run is
/// naming the same agent's problems.
pub async fn run(
    context: &Context,
    run_ref: &RunRef,
    llm: Option<&Llm>,
    stop: &CancellationToken,
) -> Result<()> {
    let ledger = &context.ledger;
    if !ledger.has_pending_problems(&run_ref.run_id).await? {
        return Ok(());
    }
    let work = Work {
        context,
        run: context.load(&run_ref.run_id).await?,
        survey: ledger.survey(&run_ref.run_id).await?,
    };
    let history = work.history().await?;
    let naming = Naming::new(&work.run.plan.agent_id, &work.survey, &history);
    if work.run.plan.mock_judge && work.survey.has_sentences() {
        return work
            .store(&naming.by_wording(), &history, Finality::Final)
            .await;
    }
    if naming.next_call(work.allowance().await?).is_none() {
        let by_kind = Assignments::none(&work.survey, TOO_FEW_TOKENS);
        return work.store(&by_kind, &history, Finality::Final).await;
    }

    let by_kind = Assignments::none(&work.survey, NOT_ASKED_YET);
    work.store(&by_kind, &history, Finality::Provisional)
        .await?;
    let naming = work.group_with_model(llm, stop);
    lease::while_holding(context, &work.run, &run_ref.owner, naming).await
}

/// One call of the step.
struct Work<'a> {
    context: &'a Context,
    run: Run,
    survey: Survey,
}

impl Work<'_> {
    async fn group_with_model(&self, llm: Option<&Llm>, stop: &CancellationToken) -> Result<()> {
        let ledger = &self.context.ledger;
        // Another runner may have grouped this run, or named new problems, before the lease was
        // free.
        if !ledger.has_pending_problems(&self.run.id).await? {
            return Ok(());
        }
        let history = self.history().await?;
        match self.ask_model(&history, llm, stop).await {
            Ok(assignments) => self.store(&assignments, &history, Finality::Final).await,
            Err(fault) => {
                let agent_id = &self.run.plan.agent_id;
                tracing::warn!("{agent_id}: its problems are grouped by kind and intent: {fault}");
                ledger.set_grouping_note(&self.run.id, &fault.message).await
            }
        }
    }

    async fn ask_model(
        &self,
        history: &History,
        llm: Option<&Llm>,
        stop: &CancellationToken,
    ) -> Result<Assignments> {
        let judge = self.context.settings_of(&self.run).judge()?;
        if judge.provider == ProviderKind::Mock {
            return Err(FaultKind::Misconfigured.because(
                "this step's judge is the mock, and the run had a real one. Set LLM_PROVIDER the \
                 same for every step",
            ));
        }
        let llm = match llm {
            Some(shared) => shared,
            None => &Llm::new(&judge)?,
        };
        let naming = Naming::new(&self.run.plan.agent_id, &self.survey, history);
        let asker = Asker::new(&self.context.ledger, &self.run.id, llm, judge.billing);
        asker.assign(naming, self.allowance().await?, stop).await
    }

    async fn history(&self) -> Result<History> {
        let ledger = &self.context.ledger;
        let plan = &self.run.plan;
        let zone = self.context.settings.zone;
        // Later days count too, for a day that is judged late.
        let around = Window {
            start: Window::of_day(plan.day - MEMORY, zone).start,
            end: Window::of_day(plan.day + MEMORY, zone).end,
        };
        let runs = ledger.runs_in(Some(&plan.agent_id), around).await?;
        let found = ledger.problems_in(&plan.agent_id, around, None).await?;
        Ok(History::new(&self.run, runs, found, zone))
    }

    async fn allowance(&self) -> Result<TokenAllowance> {
        let ledger = &self.context.ledger;
        let mut bill = ledger.spend(&self.run.id).await?;
        // A night that reuses the verdicts of its trial must still have its problems named.
        bill.usage.prompt_tokens += ledger.reuse(&self.run.id).await?.saved_tokens;
        let for_grouping = ledger.batch_spend(&self.run.id.grouping_batch()).await?;
        Ok(TokenAllowance::new(bill.usage, for_grouping.usage))
    }

    async fn store(
        &self,
        assignments: &Assignments,
        history: &History,
        finality: Finality,
    ) -> Result<()> {
        let counted = count(&self.run, &self.survey, assignments, history);
        let ledger = &self.context.ledger;
        ledger.store_problems(&self.run.id, counted, finality).await
    }
}
