//! Looks at a day as a night would, and records nothing.

use std::sync::Arc;

use af_config::Settings;
use af_model::form::Form;
use af_model::index::{Collection, DayIndex, Sighting, TraceRef};
use af_model::question::{Question, questions};
use af_model::run::Plan;
use af_model::turn::{Turn, prepare};
use af_sources::{Rules, Scan, Source};
use af_step::{Context, Result};

pub struct Preview<'a> {
    settings: &'a Settings,
    plan: &'a Plan,
    source: Arc<dyn Source>,
    pub day: Collection,
    /// Turns that a night leaves out. Each is given its trace's id for a session.
    pub sessionless: Vec<TraceRef>,
}

impl<'a> Preview<'a> {
    /// Also returns the agent's turns.
    pub async fn index(settings: &'a Settings, plan: &'a Plan) -> Result<(Self, Vec<TraceRef>)> {
        let ledger = || Ok(Context::unchecked(settings.clone())?.ledger);
        let (source, mut index) = (
            af_sources::open(settings, plan, Rules::load(settings)?, ledger)?,
            DayIndex::default(),
        );
        let profile = source.scan(plan, &mut Scan::default(), &mut index).await?;
        let alone = |(id, seen): (&str, &Sighting)| {
            let at = seen.at.filter(|at| {
                plan.window.contains(*at)
                    && seen.customer_spoke
                    && (seen.session.is_none() || seen.anonymous)
            })?;
            Some(TraceRef {
                trace_id: id.to_owned(),
                session_id: id.to_owned(),
                at,
            })
        };
        let sessionless = index.entries().filter_map(alone).collect();
        let (turns, day) = index.finish(plan.window, &plan.aliases, profile);
        Ok((
            Self {
                settings,
                plan,
                source,
                day,
                sessionless,
            },
            turns,
        ))
    }

    /// Whole sessions, as they would be stored.
    pub async fn read(&self, traces: &[TraceRef]) -> Result<Vec<Turn>> {
        let mut turns = self
            .source
            .read(self.plan, self.day.profile, traces)
            .await?;
        prepare(&mut turns, self.settings.mask_pii);
        Ok(turns)
    }
}

/// A call that the judge would be sent.
pub struct Call<'a> {
    pub question: Question<'a>,
    pub system: String,
    pub user: String,
}

pub fn calls<'a>(settings: &Settings, turns: &'a [Turn]) -> Result<Vec<Call<'a>>> {
    let (rubrics, style) = (settings.rubrics()?, settings.style);
    let forms = Form::all(&rubrics);
    let call = |question: Question<'a>| Call {
        system: forms[question.subject.scope as usize].instructions.clone(),
        user: question.subject.transcript(style.char_budget).text,
        question,
    };
    Ok(questions(turns, style).into_iter().map(call).collect())
}
