//! Applies the dictionaries: to calls as they are read, and to stored rows.

use std::sync::OnceLock;

use anyhow::{Result, anyhow};
use rayon::ThreadPool;
use rayon::prelude::*;

use crate::agents::Batch;
use crate::detect::{self, Verdict};
use crate::dictionary::{Dictionary, DictionaryError, Sources};
use crate::model::{CallId, Event, MessageId, Role};
use crate::store::{Meta, Store, StoredCommand, Unlinked, Verdicts, Writer};

const SESSIONS_AT_ONCE: u32 = 256;
const TEXT_BYTES_AT_ONCE: usize = 1 << 20;

/// Compiles nothing until it must, as most runs find nothing new.
pub struct Detector<'a> {
    sources: &'a Sources,
    dictionary: OnceLock<Result<Dictionary, DictionaryError>>,
    workers: OnceLock<Result<ThreadPool>>,
}

impl<'a> Detector<'a> {
    pub fn new(sources: &'a Sources) -> Self {
        Self {
            sources,
            dictionary: OnceLock::new(),
            workers: OnceLock::new(),
        }
    }

    /// Changes whenever a verdict could.
    pub fn version(&self) -> String {
        format!("{}-{}", detect::VERSION, self.sources.hash())
    }

    pub fn workers(&self) -> Result<&ThreadPool> {
        self.workers
            .get_or_init(super::workers)
            .as_ref()
            .map_err(|error| anyhow!("{error:#}"))
    }

    fn dictionary(&self) -> Result<&Dictionary> {
        self.dictionary
            .get_or_init(|| self.sources.compile())
            .as_ref()
            .map_err(|error| error.clone().into())
    }

    /// Compiles the dictionaries ahead of need. A mistake in them is reported where they are used.
    pub fn prepare(&self) {
        let _ = self.dictionary();
    }

    pub fn keeps_contents_of(&self, path: &str) -> bool {
        self.dictionary()
            .is_ok_and(|dictionary| dictionary.paths.keeps_contents_of(path))
    }

    /// The dictionaries compile: either this run has checked them, or an earlier one with the same hash has.
    pub fn judge(&self, batch: &Batch) -> Verdicts {
        let events = batch.sessions.iter().flat_map(|session| &session.events);
        let verdicts = events.filter_map(|event| {
            let Event::Call(call) = event else {
                return None;
            };
            let invocation = call
                .shell()?
                .invocation(call.cwd.as_deref(), call.git_branch.as_deref());
            let verdict = detect::judge(self.dictionary().ok()?, &invocation);
            (verdict != Verdict::default()).then_some((call.keys.public, verdict))
        });
        verdicts.collect()
    }

    /// Judges every stored command again, in one transaction, if it was judged with other dictionaries.
    pub fn judge_again_if_changed(&self, store: &Store) -> Result<bool> {
        let former = store.meta(Meta::Dictionaries)?;
        if former == Some(self.version()) {
            return Ok(false);
        }
        let (dictionary, mut writer) = (self.dictionary()?, store.begin()?);
        let judge = |call: &StoredCommand| {
            let invocation = call
                .command
                .invocation(call.cwd.as_deref(), call.git_branch.as_deref());
            Some(detect::judge(dictionary, &invocation)).filter(|verdict| *verdict != call.verdict)
        };
        let mut calls = writer.commands_after(CallId::default())?;
        while let Some(last) = calls.last() {
            // The next chunk is read while this one is judged.
            let mut changes = Vec::new();
            let next = self.workers()?.in_place_scope(|scope| {
                scope.spawn(|_| {
                    changes = calls
                        .par_iter()
                        .filter_map(|call| Some((call, judge(call)?)))
                        .collect()
                });
                writer.commands_after(last.id)
            })?;
            for (call, verdict) in changes {
                writer.set_verdict(call, &verdict)?;
            }
            calls = next;
        }
        writer.unlink_all()?;
        writer.drop_contents_unless(|path| dictionary.paths.keeps_contents_of(path))?;
        writer.set_meta(Meta::Dictionaries, &self.version())?;
        writer.commit()?;
        Ok(former.is_some())
    }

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
