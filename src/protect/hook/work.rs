//! What one run of the hook does, in order, and how it shares out its time.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use etcetera::BaseStrategy;

use super::context::HookContext;
use super::payload::Announcement;
use super::saving::Saving;
use super::stakes::Stakes;
use super::survey::Survey;
use crate::checkpoint::{self, Checkpoint, Places, Request, Tree};
use crate::model::{Agent, Timestamp};
use crate::snapshot::{Folder, Keeper, Kind, Occasion, Snapshot, Trigger, path_text};
use crate::store::sibling;
use crate::{text, workspace};

const MAX_PAYLOAD_BYTES: u64 = 64 << 20;
const MAX_TREES: usize = 16;

// Milliseconds from the hook's start. What the call names comes first, as it is surely at stake, and gets the end too.
const LOCKED_BY: u64 = 300;
const TARGETS_FOUND_BY: u64 = 600;
const TARGETS_PAUSE_AT: u64 = 1000;
const CHECKPOINTS_TAKEN_BY: u64 = 1500;
const IGNORED_FOUND_BY: u64 = 1600;
const TARGETS_COPIED_BY: u64 = 1800;
/// Of the time for a checkpoint, the share for listing the files, in percent.
const LISTING_SHARE: u32 = 55;

pub struct Run {
    pub agent: Agent,
    pub database: PathBuf,
    pub folder: Folder,
    pub saving: Saving,
    pub started: Instant,
    pub time: Timestamp,
}

impl Run {
    fn deadline(&self, millis: u64) -> Instant {
        self.started + Duration::from_millis(millis)
    }

    pub fn work(&self) -> Result<()> {
        let mut payload = Vec::new();
        io::stdin()
            .take(MAX_PAYLOAD_BYTES)
            .read_to_end(&mut payload)
            .context("cannot read the call")?;
        let Some(Announcement { intent, occasion }) =
            Announcement::parse(self.agent, &text::decode(&payload))?
        else {
            return Ok(());
        };
        let dictionary = super::dictionary::load(&self.folder, self.agent)?;
        let places = Places {
            home: path_text(workspace::base_folders()?.home_dir()),
            own: path_text(&sibling(&self.database, "")),
        };
        let stakes = match &intent {
            Some(intent) => Stakes::of(intent, &dictionary, &places.home),
            None => Stakes::of_turn_end(),
        };
        if stakes.only_reads {
            return Ok(());
        }
        let context = HookContext {
            paths: &dictionary.paths,
            cwd: &occasion.cwd,
            places: &places,
        };
        let mut trees = self.trees(&stakes, &context);
        if occasion.trigger == Trigger::TurnEnd {
            trees.retain(|tree| self.has_had_calls(tree));
        }
        let lock = self.folder.lock_for_adding(self.deadline(LOCKED_BY))?;
        let named = stakes
            .places()
            .map(|place| context.expand(&place))
            .collect();
        self.saving.begin(
            Snapshot::new(self.time, occasion.clone(), Kind::Targets),
            named,
            lock,
        );

        let mut keeper = Keeper::new(&self.folder);
        let mut survey = Survey::new(&context, &stakes);
        self.saving.add(
            survey.named_targets(self.deadline(TARGETS_FOUND_BY)),
            &keeper,
        );
        self.saving
            .copy_until(self.deadline(TARGETS_PAUSE_AT), &mut keeper);
        let (checkpoints, failure) =
            self.checkpoints(trees, &stakes, &context, &occasion, &mut keeper);
        self.saving.add(
            survey.unwatched_targets(&checkpoints, self.deadline(IGNORED_FOUND_BY)),
            &keeper,
        );
        self.saving.leave_to(
            &checkpoints,
            stakes.finds_nothing_to_discard(&checkpoints, &context),
        );
        self.saving
            .copy_until(self.deadline(TARGETS_COPIED_BY), &mut keeper);
        if survey.dooms_a_repository() {
            for snapshot in self
                .folder
                .names()
                .iter()
                .rev()
                .filter_map(|name| self.folder.load(name))
            {
                snapshot.rescue_blobs(|objects| survey.is_doomed(Path::new(objects)));
            }
        }
        failure
            .map_or(Ok(()), Err)
            .context("cannot take a checkpoint")
    }

    /// The tree in which the agent works, and the other repositories in which the call's steps do.
    fn trees(&self, stakes: &Stakes, context: &HookContext<'_>) -> Vec<Tree> {
        let mut trees = Vec::from_iter(Tree::around(
            context.cwd,
            context.places,
            context.paths,
            &self.folder,
        ));
        for place in stakes.wide_places() {
            let tree = Tree::around(
                &context.expand(place),
                context.places,
                context.paths,
                &self.folder,
            );
            trees.extend(tree.filter(|tree| !trees.contains(tree)));
        }
        trees
    }

    /// A turn in which the agent only read leaves nothing to observe.
    fn has_had_calls(&self, tree: &Tree) -> bool {
        let latest = self
            .folder
            .latest_of(&tree.root)
            .and_then(|name| self.folder.load(&name));
        latest.is_some_and(|latest| latest.call.trigger != Trigger::TurnEnd)
    }

    /// One tree's failure does not keep the others from their turn.
    fn checkpoints(
        &self,
        mut trees: Vec<Tree>,
        stakes: &Stakes,
        context: &HookContext<'_>,
        occasion: &Occasion,
        keeper: &mut Keeper,
    ) -> (Vec<Checkpoint>, Option<io::Error>) {
        let deadline = self.deadline(CHECKPOINTS_TAKEN_BY);
        let mut taken = Vec::new();
        let mut failure = None;
        let mut next = 0;
        while next < trees.len().min(MAX_TREES) {
            let tree = &trees[next];
            let now = Instant::now();
            if now >= deadline {
                failure = Some(io::Error::other(format!(
                    "no time was left for {}",
                    tree.root
                )));
                break;
            }
            let request = Request {
                folder: &self.folder,
                paths: context.paths,
                places: context.places,
                occasion,
                time: self.time,
                listing_deadline: now + (deadline - now) * LISTING_SHARE / 100,
                deadline,
                is_urgent: stakes.is_urgent,
            };
            match checkpoint::take(tree, &request, keeper) {
                Ok(Some(checkpoint)) => {
                    // A folder may hold many unrelated repositories, which an ordinary call leaves alone.
                    if stakes.is_urgent || tree.path().join(".gitmodules").exists() {
                        let nested = checkpoint.nested.iter().map(|root| Tree {
                            root: path_text(root),
                        });
                        trees.extend(
                            nested
                                .filter(|tree| !trees.contains(tree))
                                .collect::<Vec<_>>(),
                        );
                    }
                    taken.push(checkpoint);
                }
                Ok(None) => {}
                Err(error) => failure = Some(error),
            }
            next += 1;
        }
        (taken, failure)
    }
}
