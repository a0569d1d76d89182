//! Random turns by two sessions, with a person's edits in between. `AIR_TEST_SEED` and `AIR_TEST_RUNS` widen it.
//!
//! Everyone's work is lines that are written only once, so the test knows whose each line is.

use std::collections::BTreeSet;
use std::process::Stdio;
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::{Desk, Tree, lines};

const TURNS: usize = 4;

struct Turn {
    id: String,
    before: Tree,
    after: Tree,
    /// A program changed files, and no hook saw it.
    is_unseen: bool,
}

struct Play {
    desk: Desk,
    random: Rng,
    counter: usize,
    story: Vec<String>,
}

fn all_lines(tree: &Tree) -> BTreeSet<&str> {
    tree.values().flat_map(|text| text.lines()).collect()
}

impl Play {
    fn fresh(&mut self, kind: &str) -> String {
        self.counter += 1;
        format!("{kind}{}x", self.counter)
    }

    fn some_line(&mut self) -> (String, String, String) {
        let (file, text) = self.random.choice(self.desk.tree()).unwrap();
        let line = self
            .random
            .choice(text.lines().collect::<Vec<_>>())
            .unwrap()
            .to_owned();
        (file, text, line)
    }

    fn person_edits(&mut self) {
        let (file, text, line) = self.some_line();
        let own = self.fresh("hand");
        self.story
            .push(format!("the person writes {own} near {line} in {file}"));
        match self.random.usize(..4) {
            0 => self.desk.put(&format!("{own}.txt"), &lines(&own, 3)),
            1 => self.desk.put(&file, &text.replacen(&line, &own, 1)),
            _ => self.desk.put(&file, &format!("{text}{own}\n")),
        }
    }

    /// Says whether a program did what no transcript shows.
    fn agent_acts(&mut self, who: usize) -> bool {
        let (file, text, line) = self.some_line();
        let own = self.fresh("agent");
        let new = format!("{}{own}.txt", ["", "deep/er/"][self.random.usize(..2)]);
        let choice = self.random.usize(..11);
        self.story.push(format!(
            "session {who} takes step {choice} with {own} at {line} in {file}"
        ));
        let desk = &mut self.desk;
        let can_remove = desk.tree().len() > 2;
        match choice {
            0 | 1 => desk.edit(who, &file, &line, &own, choice == 0),
            2 => desk.edit(who, &file, &line, &format!("{line}\n{own}"), false),
            3 => desk.write(who, &new, &lines(&own, 4)),
            4 => desk.write(who, &file, &lines(&own, 6)),
            5 | 6 if can_remove => {
                // Without the hook, nothing can know of an edit by hand that the agent has not seen.
                if choice == 5 || (text.contains("hand") && !desk.has_hook) {
                    desk.read(who, &file);
                }
                desk.run(who, &format!("rm {file}"), |desk| desk.remove(&file));
            }
            7 => {
                let to = format!("{own}.txt");
                desk.run(who, &format!("mv {file} {to}"), |desk| {
                    std::fs::rename(desk.root.join(&file), desk.root.join(&to)).unwrap()
                });
            }
            8 => desk.run(who, &format!("echo {own} >> {file}"), |desk| {
                desk.put(&file, &format!("{text}{own}\n"))
            }),
            9 => desk.run(who, &format!("sed -i 's/{line}/{own}/' {file}"), |desk| {
                desk.put(&file, &text.replacen(&line, &own, 1))
            }),
            _ => {
                desk.run(who, "./generate", |desk| {
                    desk.put(&file, &text.replacen(&line, &own, 1));
                    desk.put(&new, &lines(&own, 2));
                });
                return true;
            }
        }
        false
    }

    fn turn(&mut self) -> Turn {
        let who = self.random.usize(..2);
        let prompt = self.fresh("Task ");
        self.story.push(prompt.clone());
        self.desk.prompt(who, &prompt);
        let before = self.desk.tree();
        let mut has_run_program = false;
        for _ in 0..self.random.usize(1..4) {
            has_run_program |= self.agent_acts(who);
        }
        self.desk.end_turn(who);
        let id = self.desk.json(&[
            "sql",
            &format!("SELECT id FROM messages WHERE text = '{prompt}'"),
        ])[0]["id"]
            .as_str()
            .unwrap()
            .to_owned();
        Turn {
            id,
            before,
            after: self.desk.tree(),
            is_unseen: has_run_program && !self.desk.has_hook,
        }
    }

    /// Undoes the turn, checks the result, and redoes it. Gives the number of files that came back byte for byte.
    fn check(&self, turn: &Turn) -> usize {
        let desk = &self.desk;
        let start = desk.tree();
        let answer = desk.json(&["undo", &turn.id, "--yes"]);
        let end = desk.tree();
        let context = format!(
            "undo {}\n{}\n{answer:#}\nfrom {start:#?}\nto {end:#?}",
            turn.id,
            self.story.join("\n")
        );

        let own: BTreeSet<&str> = all_lines(&turn.after)
            .difference(&all_lines(&turn.before))
            .copied()
            .collect();
        let kept = all_lines(&end);
        for line in all_lines(&start) {
            assert!(
                own.contains(line) || kept.contains(line),
                "it took {line}, which was someone else's: {context}"
            );
        }
        let known: BTreeSet<&str> = all_lines(&start)
            .union(&all_lines(&turn.before))
            .copied()
            .collect();
        assert!(
            turn.is_unseen || kept.is_subset(&known),
            "it made a line up: {context}"
        );

        let actions = desk.by_file(&answer, "action");
        let has_named_call = !answer["not_covered"].as_array().unwrap().is_empty();
        assert!(has_named_call == turn.is_unseen, "{context}");
        let mut back = 0;
        for file in turn
            .before
            .keys()
            .chain(turn.after.keys())
            .collect::<BTreeSet<_>>()
        {
            if turn.before.get(file) == turn.after.get(file)
                || start.get(file) != turn.after.get(file)
            {
                continue;
            }
            let is_back = end.get(file) == turn.before.get(file);
            let is_skipped = actions.get(file).is_some_and(|action| action == "skip")
                && end.get(file) == start.get(file);
            assert!(
                is_back || is_skipped || turn.is_unseen,
                "{file} is neither back nor explained: {context}"
            );
            assert!(
                is_back || !desk.has_hook || start != turn.after,
                "with the hook, {file} should be back: {context}"
            );
            back += usize::from(is_back);
        }
        if end != start {
            desk.json(&["redo", "--yes"]);
            assert_eq!(desk.tree(), start, "redo after {context}");
        }
        back
    }
}

fn play(seed: u64, has_hook: bool) -> usize {
    let files = ["a.txt", "b.txt", "src/c.txt", "src/d.txt"]
        .map(|file| (file, lines(&file.replace(['/', '.'], ""), 9)));
    let desk = Desk::new(
        &files.each_ref().map(|(file, text)| (*file, text.as_str())),
        has_hook,
    );
    if seed.is_multiple_of(2) {
        desk.commit_all();
    }
    let mut play = Play {
        desk,
        random: Rng::with_seed(seed),
        counter: 0,
        story: vec![format!("seed {seed}")],
    };
    let mut turns = Vec::new();
    let mut back = 0;
    for _ in 0..TURNS {
        turns.push(play.turn());
        if play.random.bool() {
            back += play.check(turns.last().unwrap());
        }
        for _ in 0..play.random.usize(..3) {
            play.person_edits();
        }
    }
    back + turns.iter().map(|turn| play.check(turn)).sum::<usize>()
}

fn play_all(has_hook: bool) {
    let setting = |name: &str, default: u64| {
        std::env::var(name).map_or(default, |value| value.parse().unwrap())
    };
    let (first, runs) = (setting("AIR_TEST_SEED", 1), setting("AIR_TEST_RUNS", 3));
    let back: usize = (first..first + runs).map(|seed| play(seed, has_hook)).sum();
    assert!(back as u64 >= runs, "only {back} files came back");
}

#[test]
fn undo_takes_back_only_the_turns_own_work_from_transcripts_alone() {
    play_all(false);
}

#[test]
fn undo_takes_back_only_the_turns_own_work_with_the_hook() {
    play_all(true);
}

#[test]
fn after_a_kill_at_any_step_redo_gives_the_tree_back_and_undo_finishes() {
    let names: Vec<String> = (0..24).map(|number| format!("part{number}.txt")).collect();
    let mut desk = Desk::new(
        &names
            .iter()
            .skip(8)
            .map(|name| (name.as_str(), "old\n"))
            .collect::<Vec<_>>(),
        true,
    );
    let before = desk.tree();
    desk.prompt(0, "Generate.");
    desk.run(0, "./generate", |desk| {
        names[..16].iter().for_each(|name| desk.put(name, name));
        names[16..].iter().for_each(|name| desk.remove(name));
    });
    desk.end_turn(0);
    desk.air(&["ingest"]);
    let after = desk.tree();
    let without_drafts = |mut tree: Tree| {
        tree.retain(|name, _| !name.starts_with(".air-draft-"));
        tree
    };
    // Each run is killed once the file with this number has changed, or for the last, once the journal is there.
    for (run, watched) in [0, 7, 8, 14, 16, 23]
        .into_iter()
        .map(Some)
        .chain([None])
        .enumerate()
    {
        let journals = desk.machine.path(".local/share/air/air.db-snapshots/undos");
        let count_journals = || std::fs::read_dir(&journals).map_or(0, Iterator::count);
        let known = count_journals();
        let mut undo = desk
            .machine
            .command(&["undo", "--yes"])
            .current_dir(&desk.root)
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        let is_due = || {
            watched.map_or_else(
                || count_journals() > known,
                |index| desk.text(&names[index]).as_ref() != after.get(&names[index]),
            )
        };
        let deadline = Instant::now() + Duration::from_secs(60);
        while !is_due() && undo.try_wait().unwrap().is_none() && Instant::now() < deadline {}
        undo.kill().unwrap();
        undo.wait().unwrap();
        for (name, text) in without_drafts(desk.tree()) {
            assert!(
                before.get(&name) == Some(&text) || after.get(&name) == Some(&text),
                "{name} is half-written"
            );
        }
        if run % 2 == 1 {
            desk.air(&["undo", "--yes"]);
            assert_eq!(desk.tree(), before);
        }
        desk.air(&["redo", "--yes"]);
        assert_eq!(desk.tree(), after);
    }
}
