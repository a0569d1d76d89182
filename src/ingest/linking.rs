//! Searches stored sessions for reactions to their hits.

use anyhow::Result;
use rayon::prelude::*;

use super::detection::Detector;
use crate::detect;
use crate::model::{MessageId, Role};
use crate::store::{Store, Unlinked, Writer};

const SESSIONS_AT_ONCE: u32 = 256;
const TEXT_BYTES_AT_ONCE: usize = 1 << 20;

impl Detector<'_> {
    /// Finds the reactions in every session that waits for it. The last transaction is left open.
    pub fn link<'s>(&self, store: &'s Store, mut writer: Writer<'s>) -> Result<Writer<'s>> {
        loop {
            let sessions = writer.unlinked(SESSIONS_AT_ONCE)?;
            self.mark(&writer, &sessions)?;
            self.find_reactions(&mut writer, &sessions)?;
            if sessions.len() < SESSIONS_AT_ONCE as usize {
                return Ok(writer);
            }
            writer.commit()?;
            writer = store.begin()?;
        }
    }

    fn mark(&self, writer: &Writer<'_>, sessions: &[Unlinked]) -> Result<()> {
        let mark_all = |messages: Vec<(MessageId, Role, String)>| -> Result<()> {
            let regret = &self.dictionary()?.regret;
            let marked = messages
                .into_par_iter()
                .filter(|(_, role, text)| detect::is_marked(regret, *role, text));
            let ids: Vec<MessageId> = self
                .workers()?
                .install(|| marked.map(|(id, ..)| id).collect());
            Ok(ids.into_iter().try_for_each(|id| writer.mark(id))?)
        };
        let (mut messages, mut bytes) = (Vec::new(), 0);
        for session in sessions {
            writer.unmarked_messages(*session, |id, role, text| {
                bytes += text.len();
                messages.push((id, role, text));
                if bytes >= TEXT_BYTES_AT_ONCE {
                    bytes = 0;
                    mark_all(std::mem::take(&mut messages))?;
                }
                anyhow::Ok(())
            })?;
        }
        if messages.is_empty() {
            Ok(())
        } else {
            mark_all(messages)
        }
    }

    fn find_reactions(&self, writer: &mut Writer<'_>, sessions: &[Unlinked]) -> Result<()> {
        for sessions in sessions.chunks(16) {
            let mut cases = Vec::new();
            for session in sessions {
                if writer.may_react(*session)? {
                    cases.push((
                        *session,
                        writer.flagged_calls(*session)?,
                        writer.turns(*session)?,
                    ));
                }
                writer.set_linked(*session)?;
            }
            if cases.is_empty() {
                continue;
            }
            let dictionary = self.dictionary()?;
            let linked = cases.par_iter().map(|(session, flagged_calls, turns)| {
                (*session, detect::link(dictionary, flagged_calls, turns))
            });
            for (session, reactions) in self.workers()?.install(|| linked.collect::<Vec<_>>()) {
                writer.set_reactions(session, &reactions)?;
            }
        }
        Ok(())
    }
}
