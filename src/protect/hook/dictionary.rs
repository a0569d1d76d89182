//! The dictionaries for the hook, which must go on saving while one of them is broken.

use std::fs;

use anyhow::Result;
use etcetera::BaseStrategy;

use crate::dictionary::{Dictionary, Sources};
use crate::model::Agent;
use crate::snapshot::{self, Folder};
use crate::{text, workspace};

const LAST_GOOD: &str = "dictionaries";

/// The user's dictionaries, or else the last ones that compiled, which is noted as a failure of `agent`'s hook.
///
/// If none ever did, the built-in ones serve, unless one of the user's may say what must not be stored.
pub fn load(folder: &Folder, agent: Agent) -> Result<Dictionary> {
    let place = folder.path().join(LAST_GOOD);
    let kept = fs::read(&place).ok();
    let current = || -> Result<_> {
        let sources = workspace::dictionaries()?;
        Ok((
            sources.compile()?,
            serde_json::to_vec(&sources.users_texts())?,
        ))
    };
    match current() {
        Ok((dictionary, texts)) => {
            if kept.as_ref() != Some(&texts) {
                let _ = snapshot::replace_file(&place, &texts);
            }
            Ok(dictionary)
        }
        Err(error) => {
            let last_good = kept.and_then(|json| serde_json::from_slice(&json).ok());
            let forbids_nothing = workspace::dictionaries().is_ok_and(|sources| {
                sources
                    .users_texts()
                    .iter()
                    .all(|(_, text)| !text.contains("unstored"))
            });
            let Some(texts) = last_good.or(forbids_nothing.then(Vec::new)) else {
                return Err(error);
            };
            let cause = format!(
                "it used the last dictionaries that worked: {}",
                text::causes(&error)
            );
            let _ = folder.note_failure(Some(agent), &cause);
            Ok(Sources::built_in()
                .with_texts(texts)
                .with_home(workspace::base_folders()?.home_dir())
                .compile()?)
        }
    }
}
