//! The dictionaries and the threads of one run.

use std::sync::{OnceLock, RwLock};

use anyhow::{Result, anyhow};
use rayon::ThreadPool;

use super::other_names::OtherNames;
use crate::detect;
use crate::dictionary::{Dictionary, DictionaryError, Regret, Sources};
use crate::store::{Meta, Store};

/// Compiles nothing until it must, as most runs find nothing new.
pub struct Detector<'a> {
    sources: &'a Sources,
    dictionary: OnceLock<Result<Dictionary, DictionaryError>>,
    regret: OnceLock<Result<Regret, DictionaryError>>,
    workers: OnceLock<Result<ThreadPool>>,
    pub(super) other_names: RwLock<OtherNames>,
}

impl<'a> Detector<'a> {
    pub fn new(sources: &'a Sources) -> Self {
        Self {
            sources,
            dictionary: OnceLock::new(),
            regret: OnceLock::new(),
            workers: OnceLock::new(),
            other_names: RwLock::default(),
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
            && self.other_names.read().is_ok_and(|names| !names.has(path))
    }

    /// Has every session judged again, if that was done with other dictionaries or by another version.
    pub fn judge_again_if_changed(&self, store: &Store) -> Result<bool> {
        let former = store.meta(Meta::Dictionaries)?;
        if former == Some(self.version()) && store.meta(Meta::NeedsJudging)?.is_none() {
            return Ok(false);
        }
        let dictionary = self.dictionary()?;
        self.regret()?;
        let mut writer = store.begin()?;
        writer.unjudge_all()?;
        writer.derive_imported_losses(|rule| Some(dictionary.rules.get(rule)?.effects.clone()))?;
        self.learn_other_names(&writer)?;
        self.erase_unstored(&mut writer)?;
        writer.set_meta(Meta::Dictionaries, &self.version())?;
        writer.commit()?;
        Ok(former.is_some())
    }
}
