//! Splits a trace that holds a whole call or chat into the steps of each turn.
//!
//! Such a trace shows its turns in one of three ways: it has a step for each turn, a call to a model
//! for each new message, or a step for each time that the customer's speech was transcribed.

use af_config::Term;
use af_model::dialogue::{Message, Part, Role};
use chrono::TimeDelta;

use super::layout::TurnSteps;
use super::step::Step;
use crate::read::paths;
use crate::shapes::{Reach, Side};

/// An agent that checks its own draft makes two turns' worth of prompts, but seldom three different
/// ones.
pub const MIN_TURNS_BEYOND_DOUBT: usize = 3;
/// A customer takes at least this long to take in an answer and to reply. A program does not wait.
const MIN_PAUSE_OF_CUSTOMER: TimeDelta = TimeDelta::seconds(2);
/// Where ends are not logged, that pause and the call before it take at least this long together.
const MIN_GAP_BETWEEN_TURNS: TimeDelta = TimeDelta::seconds(8);
/// An agent has only a few kinds of prompt, and the bound keeps the time linear.
const MAX_THREADS: usize = 16;
/// A prompt that passes on a step's output comes within this many steps of it.
const MAX_STEPS_TO_QUOTE: usize = 8;
/// A shorter output can be in a customer's message by chance.
const MIN_QUOTED_BYTES: usize = 16;

/// Where a turn begins.
struct Start {
    /// The position of the turn's first step.
    first: usize,
    /// The position of the step that has the customer's message.
    lead: usize,
    message: Message,
}

/// Returns the trace's turns if it has several, and otherwise none.
pub fn turns<'a>(outer: &Step, steps: &'a [Step<'a>]) -> Vec<TurnSteps<'a>> {
    if steps.len() < 2 {
        return Vec::new();
    }
    let is_split = |starts: &[Start]| starts.len() > 1 && are_customers_turns(starts, outer, steps);
    let starts = by_turn_steps(outer, steps);
    if is_split(&starts) {
        return cut(starts, steps, true);
    }
    for find in [by_prompts, by_speech] {
        let starts = find(steps);
        if is_split(&starts) {
            return cut(starts, steps, false);
        }
    }
    Vec::new()
}

fn cut<'a>(starts: Vec<Start>, steps: &'a [Step<'a>], lead_has_answer: bool) -> Vec<TurnSteps<'a>> {
    let mut bounds: Vec<_> = starts.iter().map(|start| start.first).collect();
    bounds[0] = 0;
    bounds.push(steps.len());
    let turn = |(start, bounds): (Start, &[usize])| TurnSteps {
        lead: &steps[start.lead],
        message: Some(start.message),
        result: lead_has_answer.then_some(&steps[start.lead]),
        steps: &steps[bounds[0]..bounds[1]],
    };
    starts
        .into_iter()
        .zip(bounds.windows(2))
        .map(turn)
        .collect()
}

/// An agent also writes prompts to itself. So where the trace reads as one whole turn, it is split
/// only on more evidence than a second prompt.
fn are_customers_turns(starts: &[Start], outer: &Step, steps: &[Step]) -> bool {
    let Some(asked) = outer.message().map(Message::text) else {
        return true;
    };
    let mut texts: Vec<_> = starts.iter().map(|start| start.message.text()).collect();
    if texts[0] != asked || outer.answer().is_none() {
        return texts.contains(&asked);
    }
    let is_part_of_call = |step: &Step| {
        let terms = [Term::TurnSteps, Term::CustomerSteps, Term::AgentSteps];
        terms.into_iter().any(|term| step.is_named(term))
    };
    // A trace with no root has only its first call's input and output, which sum nothing up.
    let first = &steps[starts[0].lead];
    let is_first_call = first.is_generation()
        && first.parent.is_none()
        && first.input() == outer.input()
        && first.output() == outer.output();
    let keeps_history = |start: &Start| steps[start.lead].prompt().has_history();
    if steps.iter().any(is_part_of_call) || (is_first_call && starts[1..].iter().all(keeps_history))
    {
        return true;
    }
    let gaps = || {
        starts
            .windows(2)
            .map(|pair| &steps[pair[0].lead..=pair[1].lead])
    };
    let is_most = |count: usize| 2 * count >= starts.len() - 1;
    if let Some(pauses) = gaps().map(idle_time).collect::<Option<Vec<_>>>() {
        let long = pauses.iter().filter(|idle| **idle >= MIN_PAUSE_OF_CUSTOMER);
        return is_most(long.count());
    }

    // The steps of a plan can be slow and many, but do not repeat the conversation so far.
    let goes_on = |start: &Start| {
        let lead = &steps[start.lead];
        !lead.is_generation() || lead.prompt().customer_messages().nth(1).is_some()
    };
    let is_long = |gap: &&[Step]| gap[gap.len() - 1].at() - gap[0].at() >= MIN_GAP_BETWEEN_TURNS;
    texts.sort_unstable();
    texts.dedup();
    starts[1..].iter().all(goes_on)
        && (texts.len() >= MIN_TURNS_BEYOND_DOUBT || is_most(gaps().filter(is_long).count()))
}

/// Returns how long nothing was under way before the last of these steps, if the first has an end.
fn idle_time(steps: &[Step]) -> Option<TimeDelta> {
    let (next, earlier) = steps.split_last()?;
    let first_end = earlier.first()?.ended_at()?;
    // A span that ends later is around the next step, and is no part of the work before it.
    let ends = earlier.iter().filter_map(Step::ended_at);
    let last_end = ends
        .filter(|end| *end <= next.at())
        .fold(first_end, Ord::max);
    Some(next.at() - last_end)
}

/// Finds the steps that are named as turns, or else the requests that share the trace's id.
fn by_turn_steps(outer: &Step, steps: &[Step]) -> Vec<Start> {
    let starts_where = |is_turn: &dyn Fn(&Step) -> bool| {
        let mut starts = Vec::new();
        for (position, step) in steps.iter().enumerate() {
            if step.is_conversational()
                && !step.is_generation()
                && is_turn(step)
                && let Some(message) = step.message()
            {
                starts.push(Start {
                    first: position,
                    lead: position,
                    message: message.clone(),
                });
            }
        }
        starts
    };
    let named = starts_where(&|step| {
        let is_speech = || step.is_named(Term::CustomerSteps) || step.is_named(Term::AgentSteps);
        step.is_named(Term::TurnSteps) && !is_speech()
    });
    if named.len() > 1 {
        return named;
    }

    let is_top = |step: &Step| !step.is_generation() && step.parent.is_none();
    let mut tops = steps
        .iter()
        .filter(|step| is_top(step) && step.is_conversational());
    let Some(first) = tops
        .next()
        .filter(|first| tops.any(|top| top.name() == first.name()))
    else {
        return Vec::new();
    };
    let requests = starts_where(&|step| is_top(step) && step.name() == first.name());
    let reports_its_answer = |start: &Start| steps[start.lead].answer() == outer.answer();
    if outer.answer().is_some() && !requests.iter().any(reports_its_answer) {
        return Vec::new();
    }
    requests
}

/// A run of calls to a model, of which each has the conversation of the one before it.
struct Thread {
    starts: Vec<Start>,
    /// The position of its latest call.
    latest: usize,
}

/// Finds the longest run of calls in which the customer keeps saying something new.
fn by_prompts(steps: &[Step]) -> Vec<Start> {
    if steps.iter().filter(|step| step.is_generation()).count() < 2 {
        return Vec::new();
    }
    let mut threads: Vec<Thread> = Vec::new();
    for (position, call) in steps.iter().enumerate() {
        if !call.is_generation() || call.is_inner() {
            continue;
        }
        let Some(message) = call.message() else {
            continue;
        };
        let is_placed = threads
            .iter_mut()
            .any(|thread| thread.take(position, steps));
        if !is_placed && threads.len() < MAX_THREADS {
            let start = Start {
                first: position,
                lead: position,
                message: message.clone(),
            };
            threads.push(Thread {
                starts: vec![start],
                latest: position,
            });
        }
    }
    let runs = threads.into_iter().rev().map(|thread| thread.starts);
    runs.max_by_key(Vec::len).unwrap_or_default()
}

impl Thread {
    /// Adds the call at `position` if it belongs to this thread, and returns whether it does.
    fn take(&mut self, position: usize, steps: &[Step]) -> bool {
        let call = &steps[position];
        let latest = &steps[self.latest];
        let (Some(message), Some(known)) = (call.message(), latest.message()) else {
            return false;
        };
        let said = call.prompt().customer_messages().rev().skip(1);
        let mut before = said.take(call.prompt().lead_up().len() + 1).peekable();
        let is_first = before.peek().is_none();
        let follows = before.any(|earlier| earlier.text() == known.text());
        let is_same = message.text() == known.text();
        let has_same_instructions = call.prompt().instructions().next().is_some()
            && call
                .prompt()
                .instructions()
                .eq(latest.prompt().instructions());
        let is_stateless = is_first && has_same_instructions && latest.answer().is_some();

        let has_moved_on = call.prompt().previous() != latest.prompt().previous();
        let is_new_message = if is_same {
            follows && has_moved_on
        } else {
            follows || is_stateless
        };
        let is_own_prompt =
            || call.has_inner_prompt() || passes_on_output(position, self.latest, steps);
        if is_new_message && !is_own_prompt() {
            self.add_turn(position, message.clone(), steps);
        } else if !is_new_message && !is_same {
            return false;
        }
        self.latest = position;
        true
    }

    fn add_turn(&mut self, position: usize, mut message: Message, steps: &[Step]) {
        let latest = &steps[self.latest];
        // A customer who goes on speaking cuts the agent off before it has said anything.
        let was_cut_off =
            latest.reply().messages.is_empty() && steps[position].prompt().previous().is_none();
        if let Some(last) = self.starts.last_mut().filter(|_| was_cut_off) {
            last.message.parts.append(&mut message.parts);
            last.lead = position;
            return;
        }
        // A lookup before the call is for this turn, unless the last turn ended by asking for it.
        let ended_with_call = latest.reply().tool_parts().next().is_some();
        let between = &steps[self.latest + 1..position];
        let lookup = between.iter().position(|step| step.kind.is_lookup());
        let first = match lookup {
            Some(offset) if !ended_with_call => self.latest + 1 + offset,
            _ => position,
        };
        self.starts.push(Start {
            first,
            lead: position,
            message,
        });
    }
}

/// Returns whether a call's message is what a tool or another model wrote since the call at `since`.
fn passes_on_output(position: usize, since: usize, steps: &[Step]) -> bool {
    let message = steps[position]
        .message()
        .map(Message::text)
        .unwrap_or_default();
    let between = steps[since + 1..position]
        .iter()
        .rev()
        .take(MAX_STEPS_TO_QUOTE);
    let mut authors = between.filter(|step| {
        (step.is_generation() || step.kind.is_lookup()) && !step.is_named(Term::CustomerSteps)
    });
    authors.any(|author| {
        let output = match author.answer() {
            Some(answer) => answer.text(),
            None => paths::as_plain_text(author.output().json()),
        };
        output.len() >= MIN_QUOTED_BYTES && message.contains(&*output)
    })
}

/// Finds the steps that transcribe the customer. Those with no reply between them are one message.
fn by_speech(steps: &[Step]) -> Vec<Start> {
    let mut starts: Vec<Start> = Vec::new();
    let mut has_reply = true;
    for (position, step) in steps.iter().enumerate() {
        let Some(mut message) = speech(step) else {
            has_reply |= step.is_generation() || step.is_named(Term::AgentSteps);
            continue;
        };
        match starts.last_mut() {
            Some(last) if !has_reply => last.message.parts.append(&mut message.parts),
            _ => starts.push(Start {
                first: position,
                lead: position,
                message,
            }),
        }
        has_reply = false;
    }
    starts
}

/// Returns what the customer said, if the step is one that records their speech.
pub fn speech(step: &Step) -> Option<Message> {
    if !step.is_named(Term::CustomerSteps) {
        return None;
    }
    words_in(step, Side::Input, Role::Customer)
}

/// Returns the words in a step that converts speech, whose other payload is a recording.
pub fn words_in(step: &Step, side: Side, role: Role) -> Option<Message> {
    let mut payloads = [step.output(), step.input()];
    // Speech is made of a text, and what comes out is only a reference to the sound.
    if role == Role::Agent && step.answer().is_none_or(|said| !has_words(said)) {
        payloads.reverse();
    }
    payloads.into_iter().find_map(|payload| {
        let mut messages = step.read(payload, side, Reach::LastTwoTurns).messages;
        messages
            .pop()
            .filter(|last| last.role == role && has_words(last))
    })
}

fn has_words(message: &Message) -> bool {
    message.parts.iter().any(|part| match part {
        Part::Text(text) => text != "[audio]",
        _ => false,
    })
}
