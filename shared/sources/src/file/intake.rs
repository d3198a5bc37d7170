//! Tells what each row of a file is, and spools it as traces and observations.

use std::fs::File;

use af_langfuse::{ExportRow, too_large};
use af_model::window::Window;
use chrono_tz::Tz;
use serde_json::Value;

use super::chats::{self, Chats};
use super::rows;
use super::spool::{Record, Spool, no_room};

pub struct Intake<'a> {
    spool: Spool,
    chats: Chats,
    window: Window,
    /// The name of the framework's anchor observation, and whether the window holds one.
    anchor: &'a str,
    saw_anchor: bool,
    /// Whether any row was of a known kind, in the window or not.
    saw_any: bool,
}

impl<'a> Intake<'a> {
    pub fn new(spool: Spool, window: Window, zone: Tz, anchor: &'a str) -> Self {
        Self {
            spool,
            chats: Chats::new(zone, window.start),
            window,
            anchor,
            saw_anchor: false,
            saw_any: false,
        }
    }

    pub fn add_file(&mut self, name: &str, file: File) -> Result<(), String> {
        let (mut known, mut others) = (0, 0);
        rows::read(file, &mut |row| {
            *if self.add(row, name)? {
                &mut known
            } else {
                &mut others
            } += 1;
            Ok(())
        })?;
        if others > 0 {
            tracing::warn!(
                "{name}: {others} of {} rows are no trace, observation or chat, and were passed over",
                known + others
            );
        }
        self.saw_any |= known > 0;
        Ok(())
    }

    /// With whether the window holds an anchor.
    pub fn finish(mut self) -> Result<(Spool, bool), String> {
        if !self.saw_any {
            return Err("it holds no trace, observation or chat. Give Langfuse's export as JSON, JSON Lines or CSV, or lines with `messages`".to_owned());
        }
        self.chats.finish(&mut self.spool)?;
        Ok((self.spool, self.saw_anchor))
    }

    /// Says whether the row is of a known kind. An export has a column for each score, under any name, so it is tried first.
    fn add(&mut self, mut row: ExportRow, file: &str) -> Result<bool, String> {
        let has = |keys: &[&str]| keys.iter().all(|key| row.has(key));
        let is_trace = has(&["id", "timestamp"]) && !has(&["traceid"]);
        let may_be_chat = !(is_trace && has(&["input"]));
        if has(&["starttime", "traceid"]) {
            let observation = row.into_observation()?;
            self.saw_anchor |=
                observation.name == self.anchor && self.window.contains(observation.at);
            self.spool
                .keep(&Record::Observation(observation))
                .map_err(no_room)?;
        } else if may_be_chat && row.first_of(&chats::MESSAGES).is_some() {
            self.chats.add_whole(row, &mut self.spool)?;
        } else if may_be_chat && row.first_of(&chats::ROLE).is_some() {
            self.chats.add_message(row, file, &mut self.spool)?;
        } else {
            let held_any = self.add_nested(&mut row, file)?;
            if !is_trace {
                return Ok(held_any);
            }
            self.spool
                .keep(&Record::Trace(row.into_trace()?))
                .map_err(no_room)?;
        }
        Ok(true)
    }

    /// One trace, as its page downloads it.
    fn add_nested(&mut self, row: &mut ExportRow, file: &str) -> Result<bool, String> {
        let (mut trace, mut observations, mut held_any) =
            (row.take("trace"), row.take("observations"), false);
        if observations == too_large() && trace.is_object() {
            trace["input"] = observations.take();
        }
        for nested in observations
            .as_array_mut()
            .map(std::mem::take)
            .into_iter()
            .flatten()
            .chain([trace])
        {
            if let Value::Object(fields) = nested {
                held_any |= self.add(ExportRow::new(fields), file)?;
            }
        }
        Ok(held_any)
    }
}
