//! Takes apart a prompt that a template made of retrieved text and the customer's question.

use af_config::Term;

use super::Shapes;

/// No section of a template has a longer label.
const MAX_LABEL_BYTES: usize = 24;

/// The sections of a prompt such as `Be brief.\nContext: ...\nQuestion: ...\nAnswer:`.
pub struct FilledTemplate<'t> {
    /// What stands before the first label.
    pub instructions: &'t str,
    /// The retrieved text.
    pub context: &'t str,
    /// What the customer said.
    pub question: &'t str,
}

/// A label at the start of a line.
struct Heading {
    term: Term,
    /// Where its line begins.
    start: usize,
    /// Where its section's text begins.
    end: usize,
}

impl Shapes<'_> {
    /// Returns a prompt's sections, if it has labelled ones for both a context and a question.
    pub fn filled_template<'t>(&self, prompt: &'t str) -> Option<FilledTemplate<'t>> {
        let headings = self.headings(prompt);
        let context = headings.iter().find(|one| one.term == Term::Documents)?;
        // Retrieved text can have questions and answers of its own, so the last question counts.
        let question = headings.iter().rfind(|one| one.term == Term::TurnMessage)?;
        let question_end = headings.iter().find(|one| one.start > question.start);
        let question_end = question_end.map_or(prompt.len(), |next| next.start);
        let context_end = if context.start < question.start {
            question.start
        } else {
            prompt.len()
        };
        let template = FilledTemplate {
            instructions: prompt[..context.start.min(question.start)].trim(),
            context: prompt[context.end..context_end].trim(),
            question: prompt[question.end..question_end].trim(),
        };
        (!template.question.is_empty()).then_some(template)
    }

    fn headings(&self, prompt: &str) -> Vec<Heading> {
        let terms = [Term::Documents, Term::TurnMessage, Term::TurnAnswer];
        let mut headings = Vec::new();
        let mut start = 0;
        for line in prompt.split_inclusive('\n') {
            if let Some((label, _)) = line.split_once(':')
                && label.len() <= MAX_LABEL_BYTES
                // In "Helpful Answer" and "### Question", the last word says what follows.
                && let Some(word) = label.split_whitespace().next_back()
                && let Some(term) = self.lexicon.first_of(&terms, word)
            {
                let end = start + label.len() + 1;
                headings.push(Heading { term, start, end });
            }
            start += line.len();
        }
        headings
    }
}
