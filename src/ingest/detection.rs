//! Applies the dictionaries: to calls as they are read, and to stored rows.

use std::sync::OnceLock;

use anyhow::{Result, anyhow};
use rayon::ThreadPool;
use rayon::prelude::*;

use crate::agents::{Batch, Reader};
use crate::detect::{self, Verdict};
use crate::dictionary::{Dictionary, DictionaryError, Sources};
use crate::model::{CallId, Event};
use crate::store::{Meta, Store, StoredCommand, Verdicts};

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

    pub(super) fn dictionary(&self) -> Result<&Dictionary> {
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
    pub fn screen(&self, _reader: &Reader, batch: &mut Batch) -> Verdicts {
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
}
