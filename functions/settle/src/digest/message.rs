//! Lays a digest out as the JSON that a chat's webhook takes.

use af_config::NotifyFormat;
use af_model::judging::Spend;
use af_model::text::tidy_line;
use serde_json::{Value, json};

use super::entry::{Entry, Urgency};

/// This many lines of the length below fit in 28 KB, which is the limit of Teams.
const MAX_LINES: usize = 60;
const MAX_LINE_BYTES: usize = 240;
/// It is invisible, and keeps a chat from recognising a link or a mention.
const ZERO_WIDTH_SPACE: char = '\u{200B}';

struct Line {
    text: String,
    is_heading: bool,
}

impl Line {
    fn heading(text: String) -> Self {
        Self {
            text,
            is_heading: true,
        }
    }

    fn detail(text: &str) -> Self {
        Self {
            text: format!("• {}", without_markup(&tidy_line(text, MAX_LINE_BYTES))),
            is_heading: false,
        }
    }
}

/// Returns the body of the request that posts these entries.
pub fn body(entries: &[Entry], format: NotifyFormat, link: Option<&str>) -> Value {
    let lines = lines(entries);
    match format {
        NotifyFormat::Text => text_body(&lines, link),
        NotifyFormat::Teams => card_body(&lines, link),
    }
}

/// Returns the title and the entries, the most urgent first. With many entries, the less urgent
/// ones lose their details.
fn lines(entries: &[Entry]) -> Vec<Line> {
    let mut listed: Vec<_> = entries.iter().collect();
    listed.sort_by_key(|entry| entry.urgency);
    listed.truncate(MAX_LINES);

    let mut lines = vec![Line::heading(title(entries))];
    let mut room = MAX_LINES - listed.len();
    for entry in &listed {
        let heading = format!("{}, {}: {}", entry.agent_id, entry.day, entry.outcome);
        lines.push(Line::heading(heading));
        let details = &entry.details[..entry.details.len().min(room)];
        lines.extend(details.iter().map(|text| Line::detail(text)));
        room -= details.len();
    }
    if listed.len() < entries.len() {
        let left_out = entries.len() - listed.len();
        lines.push(Line::heading(format!("and {left_out} more")));
    }
    lines
}

fn title(entries: &[Entry]) -> String {
    let count = |urgency| {
        let matching = entries.iter().filter(|entry| entry.urgency == urgency);
        matching.count()
    };
    let failed = count(Urgency::Failed);
    let alarmed = count(Urgency::Alarmed);
    let mut title = format!("af-evaluator: {} delivered", entries.len() - failed);
    if alarmed > 0 {
        title += &format!(" ({alarmed} with alarms)");
    }
    if failed > 0 {
        title += &format!(", {failed} failed");
    }

    let mut total = Spend::default();
    for entry in entries {
        total += entry.spend;
    }
    title += &format!(". The judge used {} tokens", total.usage.tokens());
    if let Some(cost) = total.cost {
        title += &format!(", at a cost of {cost:.4}");
    }
    title + "."
}

/// Keeps a chat from formatting untrusted text, or making a link or a mention of it. Slack has no
/// escape for its marks, so they become characters that look alike.
fn without_markup(text: &str) -> String {
    let mut plain = String::new();
    let mut previous = ' ';
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        let next = characters.peek().copied().unwrap_or(' ');
        let is_inside_word = previous.is_alphanumeric() && next.is_alphanumeric();
        match character {
            '*' => plain.push('∗'),
            '~' => plain.push('∼'),
            '`' => plain.push('ˋ'),
            '_' if !is_inside_word => plain.push('＿'),
            '@' | ']' | '<' => plain.extend([character, ZERO_WIDTH_SPACE]),
            '.' if next.is_alphabetic() => plain.extend([character, ZERO_WIDTH_SPACE]),
            ':' if next == '/' => plain.extend([character, ZERO_WIDTH_SPACE]),
            _ => plain.push(character),
        }
        previous = character;
    }
    plain
}

fn text_body(lines: &[Line], link: Option<&str>) -> Value {
    let mut texts: Vec<_> = lines.iter().map(|line| escaped(&line.text)).collect();
    texts.extend(link.map(escaped));
    json!({"text": texts.join("\n")})
}

/// Escapes the three characters with which Slack writes links and mentions.
fn escaped(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

fn card_body(lines: &[Line], link: Option<&str>) -> Value {
    let blocks: Vec<_> = lines.iter().map(card_block).collect();
    let open = |url| json!({"type": "Action.OpenUrl", "title": "Open the monitor", "url": url});
    let actions: Vec<_> = link.into_iter().map(open).collect();
    let card = json!({
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": blocks,
        "actions": actions,
    });
    json!({
        "type": "message",
        "attachments": [{
            "contentType": "application/vnd.microsoft.card.adaptive",
            "content": card,
        }],
    })
}

/// Unlike a `TextBlock`, a `TextRun` is not read as Markdown.
fn card_block(line: &Line) -> Value {
    let (weight, spacing) = if line.is_heading {
        ("bolder", "default")
    } else {
        ("default", "none")
    };
    json!({
        "type": "RichTextBlock",
        "spacing": spacing,
        "inlines": [{"type": "TextRun", "text": line.text, "weight": weight}],
    })
}

#[cfg(test)]
mod tests {
    use chrono::NaiveDate;

    use super::*;

    fn entry(urgency: Urgency, detail: &str) -> Entry {
        Entry {
            agent_id: "billing_bot".to_owned(),
            day: NaiveDate::default(),
            urgency,
            outcome: format!("{urgency:?}"),
            details: vec![detail.to_owned(); 7],
            spend: Spend::default(),
            state: String::new(),
        }
    }

    fn text_of(entries: &[Entry]) -> String {
        let body = body(entries, NotifyFormat::Text, None);
        body["text"].as_str().unwrap().to_owned()
    }

    #[test]
    fn a_title_makes_no_mention_link_format_or_line() {
        let title = "<!channel> <users/all> @here *a* _b_ `c` [d](https://e.example) R&D\nfake";
        let text = text_of(&[entry(Urgency::Delivered, title)]);
        for markup in [
            "<", ">", "@here", "*", "_b_", "`", "](", "://", "e.ex", "\nfake",
        ] {
            assert!(!text.contains(markup), "{markup} is in {text}");
        }
        assert!(text.contains("R&amp;D"), "{text}");

        let ordinary = "judgeScore fell to 0.59 in second_copy (5% of them). Why?";
        assert_eq!(without_markup(ordinary), ordinary);
    }

    #[test]
    fn a_large_night_fits_a_card_and_has_its_failures_first() {
        for agents in [9, 1000] {
            let mut entries = vec![entry(Urgency::Delivered, &"é".repeat(500)); agents];
            entries.push(entry(Urgency::Failed, "why"));
            let card = body(&entries, NotifyFormat::Teams, Some("https://m.example/ui"));
            assert!(card.to_string().len() < 28_000);

            let text = text_of(&entries);
            let lines: Vec<_> = text.lines().collect();
            assert!(lines[0].contains(&format!("{agents} delivered, 1 failed")));
            assert_eq!(lines[1], "billing_bot, 1970-01-01: Failed");
        }
    }
}
