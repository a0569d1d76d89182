//! Applies the dictionaries: to calls as they are read, and to stored rows.

use std::sync::OnceLock;

use anyhow::{Result, anyhow};
use rayon::ThreadPool;
use rayon::prelude::*;

use crate::agents::{Batch, Reader};
use crate::detect::{self, Interest};
use crate::dictionary::{Dictionary, DictionaryError, Regret, Sources};
use crate::ledger::Fidelity;
use crate::model::{CallId, CallResult, Event, ToolUse};
use crate::store::{Meta, Store, StoredCommand, Verdicts};

/// Compiles nothing until it must, as most runs find nothing new.
pub struct Detector<'a> {
    sources: &'a Sources,
    dictionary: OnceLock<Result<Dictionary, DictionaryError>>,
    regret: OnceLock<Result<Regret, DictionaryError>>,
    workers: OnceLock<Result<ThreadPool>>,
}

impl<'a> Detector<'a> {
    pub fn new(sources: &'a Sources) -> Self {
        Self {
            sources,
            dictionary: OnceLock::new(),
            regret: OnceLock::new(),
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

    pub(super) fn regret(&self) -> Result<&Regret> {
        self.regret
            .get_or_init(|| self.sources.regret())
            .as_ref()
            .map_err(|error| error.clone().into())
    }

    /// Compiles the dictionaries ahead of need. A mistake in them is reported where they are used.
    pub fn prepare(&self) {
        let _ = (self.regret(), self.dictionary());
    }

    pub fn keeps_contents_of(&self, path: &str) -> bool {
        self.dictionary()
            .is_ok_and(|dictionary| dictionary.paths.keeps_contents_of(path))
    }

    /// Gives each command its file operations, and notes which ones the pass over their session must read.
    pub fn screen(&self, reader: &Reader, batch: &mut Batch) -> Verdicts {
        let mut verdicts = Verdicts {
            shell_output: reader.shell_output,
            ..Verdicts::default()
        };
        for event in batch
            .sessions
            .iter_mut()
            .flat_map(|session| &mut session.events)
        {
            // The dictionaries compile: either this run has checked them, or an earlier one with the same hash has.
            if let Event::Call(call) = event
                && let ToolUse::Shell(command) = &call.action
                && let (Ok(dictionary), Ok(regret)) = (self.dictionary(), self.regret())
            {
                let invocation =
                    command.invocation(call.cwd.as_deref(), call.git_branch.as_deref());
                let (interest, operations) = detect::screen(
                    dictionary,
                    regret,
                    &invocation,
                    &call.result,
                    reader.shell_output,
                );
                if interest > Interest::None {
                    verdicts.interests.insert(call.keys.public, interest);
                }
                if call.result.operations.is_empty() {
                    call.result.operations = operations;
                }
            }
        }
        verdicts
    }

    /// Screens every stored command again, and has every session judged again, if that was done with other dictionaries.
    pub fn judge_again_if_changed(&self, store: &Store) -> Result<bool> {
        let former = store.meta(Meta::Dictionaries)?;
        if former == Some(self.version()) {
            return Ok(false);
        }
        let (dictionary, regret, mut writer) = (self.dictionary()?, self.regret()?, store.begin()?);
        let judge = |call: &StoredCommand| {
            let invocation = call
                .command
                .invocation(call.cwd.as_deref(), call.git_branch.as_deref());
            let (interest, _) = detect::screen(
                dictionary,
                regret,
                &invocation,
                &CallResult::NONE,
                Fidelity::EXACT,
            );
            (interest != call.interest).then_some(interest)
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
            for (call, interest) in changes {
                writer.set_interest(call.id, interest)?;
            }
            calls = next;
        }
        writer.unjudge_all()?;
        writer.drop_contents_unless(|path| dictionary.paths.keeps_contents_of(path))?;
        writer.set_meta(Meta::Dictionaries, &self.version())?;
        writer.commit()?;
        Ok(former.is_some())
    }
}
