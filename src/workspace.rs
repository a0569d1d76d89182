//! Where the database and the user's dictionaries are, and when a query catches up first.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use rusqlite::Connection;

use crate::agents::Home;
use crate::dictionary::{DictionaryError, Sources};
use crate::ingest::{self, IfBusy, Observer, Request, Summary};
use crate::query::{Query, Staleness};
use crate::store::{self, Lock, OpenError, Store};

pub const EXCLUDE_VARIABLE: &str = "AIR_EXCLUDE";

pub struct Workspace {
    pub database: PathBuf,
    /// A database that the user named may be a team's, so this machine's history is not added to it unasked.
    is_named: bool,
    pub dictionaries: Sources,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Refresh {
    Always,
    UnlessNamed,
    Never,
}

/// How current the answers to come are.
pub enum Freshness {
    CaughtUp(Summary),
    /// Another process is writing.
    Busy,
    NotAsked,
    Failed(anyhow::Error),
}

impl Freshness {
    pub fn staleness(&self) -> Option<Staleness> {
        match self {
            Self::Busy => Some(Staleness::Busy),
            Self::Failed(error) => Some(Staleness::Failed(crate::text::causes(error))),
            Self::CaughtUp(_) | Self::NotAsked => None,
        }
    }
}

pub fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

pub fn base_folders() -> Result<impl BaseStrategy> {
    etcetera::choose_base_strategy().context("cannot find the home directory; set HOME")
}

pub fn config_folder() -> Result<PathBuf> {
    Ok(base_folders()?.config_dir().join("air"))
}

/// The path by which air was started. A package manager keeps that link, and removes its target at an upgrade.
pub fn program() -> Result<PathBuf> {
    let running = std::env::current_exe()?;
    let started = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let candidates = if started.components().count() > 1 {
        vec![started]
    } else {
        std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
            .map(|folder| folder.join(&started))
            .collect()
    };
    let real = running.canonicalize()?;
    let link = candidates
        .into_iter()
        .find(|path| path.canonicalize().is_ok_and(|target| target == real));
    Ok(std::path::absolute(link.unwrap_or(running))?)
}

/// The built-in dictionaries and the user's own.
pub fn dictionaries() -> Result<Sources> {
    let Ok(folders) = base_folders() else {
        return Ok(Sources::built_in());
    };
    Ok(Sources::built_in()
        .with_folder(&config_folder()?)?
        .with_home(folders.home_dir()))
}

/// The given homes and paths, or else the standard folders.
pub fn request(homes: &[PathBuf], paths: &[PathBuf]) -> Result<Request> {
    let is_standard = homes.is_empty() && paths.is_empty();
    let other = |folder: &Path| {
        let real = std::fs::canonicalize(folder)
            .and_then(|real| std::fs::read_dir(&real).map(|_| Home::other(real)));
        real.with_context(|| format!("cannot read the home directory {}", folder.display()))
    };
    let homes = match variable("AI_R_HOME") {
        Some(folder) if is_standard => vec![other(&folder)?],
        None if is_standard => {
            let own = base_folders()?.home_dir().to_owned();
            vec![Home::own(std::fs::canonicalize(&own).unwrap_or(own))]
        }
        _ => homes
            .iter()
            .map(|folder| other(folder))
            .collect::<Result<_>>()?,
    };
    let globs = variable(EXCLUDE_VARIABLE).unwrap_or_default();
    let exclude = std::env::split_paths(&globs)
        .map(|glob| glob.display().to_string())
        .filter(|glob| !glob.is_empty());
    Ok(Request {
        homes,
        paths: paths.to_vec(),
        exclude: exclude.collect(),
        ..Request::default()
    })
}

/// The error, with advice if the database is at fault.
pub fn with_advice(named: Option<&Path>, error: anyhow::Error) -> anyhow::Error {
    match Workspace::new(named) {
        Ok(workspace) => advised(&workspace.database, error),
        Err(_) => error,
    }
}

fn advised(database: &Path, error: anyhow::Error) -> anyhow::Error {
    let advice = error
        .chain()
        .find_map(|cause| store::advice(database, cause));
    match advice {
        Some(advice) => anyhow::anyhow!("{}; {advice}", crate::text::causes(&error)),
        None => error,
    }
}

pub fn default_database() -> Result<PathBuf> {
    Ok(base_folders()?.data_dir().join("air/air.db"))
}

impl Workspace {
    pub fn new(named: Option<&Path>) -> Result<Self> {
        match named.map(Path::to_owned).or_else(|| variable("AIR_DB")) {
            Some(database) => Ok(Self::at(database, dictionaries()?)),
            None => Ok(Self {
                is_named: false,
                ..Self::at(default_database()?, dictionaries()?)
            }),
        }
    }

    pub fn at(database: PathBuf, dictionaries: Sources) -> Self {
        Self {
            database,
            is_named: true,
            dictionaries,
        }
    }

    pub fn ingest(
        &self,
        request: &Request,
        if_busy: IfBusy,
        observer: &dyn Observer,
    ) -> Result<Summary> {
        ingest::ingest(
            &self.database,
            &self.dictionaries,
            request,
            if_busy,
            observer,
        )
    }

    pub fn catch_up(&self, refresh: Refresh, observer: &dyn Observer) -> Result<Freshness> {
        if refresh == Refresh::Never || (refresh == Refresh::UnlessNamed && self.is_named) {
            return Ok(if store::is_locked(&self.database) {
                Freshness::Busy
            } else {
                Freshness::NotAsked
            });
        }
        match self.ingest(&request(&[], &[])?, IfBusy::Leave, observer) {
            Ok(summary) if summary.already_running => Ok(Freshness::Busy),
            Ok(summary) => Ok(Freshness::CaughtUp(summary)),
            // On a full or read-only disk an old answer is worth more than none.
            Err(error)
                if !error.is::<DictionaryError>()
                    && store::open_for_reading(&self.database).is_ok() =>
            {
                Ok(Freshness::Failed(advised(&self.database, error)))
            }
            Err(error) => Err(error),
        }
    }

    pub fn query(&self, redact: bool) -> Result<Query<'_>> {
        let mut opened = store::open_for_reading(&self.database);
        for _ in 0..100 {
            // The first ingest ever may be creating the tables at this moment.
            if !matches!(opened, Err(OpenError::Missing(_))) {
                break;
            }
            let is_being_made = store::is_locked(&self.database);
            std::thread::sleep(Duration::from_millis(if is_being_made { 50 } else { 0 }));
            opened = store::open_for_reading(&self.database);
        }
        let mut db = opened?;
        if store::needs_judging(&db)? {
            db = self.finish_upgrade(db)?;
        }
        Query::new(db, &self.dictionaries, redact)
    }

    /// A migrated database answers only once its sessions have been judged again. If it cannot be written, a copy is judged.
    fn finish_upgrade(&self, reading: Connection) -> Result<Connection> {
        let in_place = || -> Result<Connection> {
            let lock = Lock::try_take(&self.database)?;
            anyhow::ensure!(lock.is_held() && !self.database.metadata()?.permissions().readonly());
            ingest::judge_stored(&Store::open(&self.database, lock, "")?, &self.dictionaries)?;
            Ok(store::open_for_reading(&self.database)?)
        };
        if let Ok(db) = in_place() {
            return Ok(db);
        }
        let copy = Store::private_copy(reading, &self.database)?;
        ingest::judge_stored(&copy, &self.dictionaries)?;
        Ok(copy.into_reading()?)
    }

    /// Waits only a few seconds for another writer. No query may be open.
    pub fn store_soon(&self) -> Result<Store> {
        for _ in 0..100 {
            let lock = Lock::try_take(&self.database)?;
            if lock.is_held() {
                return Ok(Store::open(&self.database, lock, "")?);
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        anyhow::bail!("another air is writing to {}", self.database.display())
    }

    /// Waits for any other writer. No query may be open.
    pub fn store(&self) -> Result<Store> {
        Ok(Store::open(
            &self.database,
            Lock::try_take(&self.database)?,
            "",
        )?)
    }
}
