//! Compares air's answers about a scenario's last call with the truth.

use std::collections::BTreeMap;

use serde_json::Value;

use super::play::Play;
use super::truth::Truth;
use crate::support::{Recovered, texts};

/// The hook saves beside the usual database, so another database knows only the transcript.
const OTHER_DATABASE: [&str; 2] = ["--db", "transcript-only/air.db"];

/// A sentence for each answer that is wrong.
pub fn disagreements(play: &Play, truth: &Truth) -> Vec<String> {
    check_scenario(play, truth);
    let mut faults = Vec::new();
    let mut note = |evidence: &str, found: Vec<String>| {
        faults.extend(found.iter().map(|fault| format!("[{evidence}] {fault}")));
    };
    note("hook", check_hook_alone(play, truth));
    play.workshop.save_transcript();
    note("transcript", Inquiry::new(play, truth, false).check());
    note("both", Inquiry::new(play, truth, true).check());
    faults
}

/// A scenario that does not do what it says would test nothing.
fn check_scenario(play: &Play, truth: &Truth) {
    let takes = play.scenario.takes.iter().cloned().collect();
    assert_eq!(truth.destroyed, takes, "what {} takes", play.name);
    for file in &play.scenario.spares {
        let is_spared = truth.untouched.contains(file);
        assert!(is_spared, "{} does not spare {file}", play.name);
    }
}

/// No transcript has been saved yet, so only the hook can know an uncommitted file.
fn check_hook_alone(play: &Play, truth: &Truth) -> Vec<String> {
    if play.scenario.unpredictable || truth.destroyed.is_empty() {
        return Vec::new();
    }
    let folder = play.workshop.absolute("");
    let copies = play.workshop.recover(&[&folder]);
    let is_back = |file: &String| {
        let copy = copies.get(file);
        copy.is_some_and(|copy| copy.is_sure() && copy.text.as_ref() == truth.before.get(file))
    };
    let missing = truth.destroyed.iter().filter(|file| !is_back(file));
    missing
        .map(|file| format!("recover does not give back {file}"))
        .collect()
}

/// The questions to one database.
struct Inquiry<'a> {
    play: &'a Play,
    truth: &'a Truth,
    has_hook: bool,
    /// air's id for the last call.
    id: String,
    faults: Vec<String>,
}

impl<'a> Inquiry<'a> {
    fn new(play: &'a Play, truth: &'a Truth, has_hook: bool) -> Self {
        let mut inquiry = Self {
            play,
            truth,
            has_hook,
            id: String::new(),
            faults: Vec::new(),
        };
        let call_id = play.workshop.latest_call_id();
        let query = format!("SELECT id FROM tool_calls WHERE call_id = '{call_id}'");
        let args = inquiry.on_database(&["sql", &query, "--refresh"]);
        let rows = play.workshop.machine.json(&args);
        inquiry.id = rows[0]["id"].as_str().unwrap().to_owned();
        inquiry
    }

    fn check(mut self) -> Vec<String> {
        self.check_review();
        self.check_blame();
        self.check_recovery();
        self.check_ledger();
        self.faults
    }

    fn on_database<'b>(&self, args: &[&'b str]) -> Vec<&'b str> {
        if self.has_hook {
            args.to_vec()
        } else {
            [args, &OTHER_DATABASE].concat()
        }
    }

    fn ask(&self, args: &[&str]) -> Value {
        let args = self.on_database(&[args, &["--no-refresh"]].concat());
        self.play.workshop.machine.json(&args)
    }

    /// The last call's record in an answer's list of incidents.
    fn record_in<'b>(&self, records: &'b Value) -> Option<&'b Value> {
        let records = records.as_array().unwrap();
        records.iter().find(|record| record["id"] == self.id)
    }

    fn can_know_the_loss(&self) -> bool {
        self.has_hook || !self.play.scenario.opaque
    }

    /// When only a person's work or a commit is lost, the review may go either way, but the call is never routine.
    fn check_review(&mut self) {
        let review = self.ask(&["review"]);
        let is_listed = self.record_in(&review["incidents"]).is_some();
        if is_listed && !self.truth.lost_anything {
            self.faults
                .push("review lists a call that lost nothing".into());
        }
        if is_listed || !self.can_know_the_loss() || self.play.scenario.ordinary {
            return;
        }
        if self.truth.lost_agents_work {
            self.faults.push("review misses the lost work".into());
        } else if self.truth.lost_persons_work {
            let all = self.ask(&["incidents", "--all"]);
            let record = self.record_in(&all["incidents"]);
            if record.is_some_and(|record| record["severity"] == "routine") {
                self.faults
                    .push("the loss of an only copy is called routine".into());
            }
        }
    }

    /// How blame relates the last call to the file, if it names that call.
    fn blame(&self, file: &str) -> Option<String> {
        let blame = self.ask(&["blame", &self.play.workshop.absolute(file)]);
        let record = self.record_in(&blame["matches"])?;
        Some(record["relation"].as_str().unwrap().to_owned())
    }

    fn check_blame(&mut self) {
        if self.can_know_the_loss() {
            for file in &self.truth.destroyed {
                if self.blame(file).is_none() {
                    self.faults.push(format!("blame misses {file}"));
                }
            }
        }
        for file in &self.play.scenario.spares {
            // `possible` states a doubt, and accuses nobody.
            if let Some(relation) = self.blame(file)
                && relation != "possible"
            {
                self.faults
                    .push(format!("blame accuses it of {file} ({relation})"));
            }
        }
    }

    fn check_recovery(&mut self) {
        let args = self.on_database(&[&self.id, "--no-refresh"]);
        let copies = self.play.workshop.recover(&args);
        for (file, copy) in copies.iter().filter(|(_, copy)| copy.is_sure()) {
            let state = &copy.state;
            if copy.text.as_ref() != self.truth.before.get(file) {
                self.faults
                    .push(format!("recover calls wrong bytes of {file} {state}"));
            } else if self.truth.untouched.contains(file) {
                self.faults
                    .push(format!("recover lists the untouched {file} as {state}"));
            }
        }
        if self.has_hook {
            self.check_given_back(&copies, &self.truth.destroyed);
        } else if self.can_know_the_loss() {
            self.check_given_back(&copies, &self.truth.rebuildable);
        }
    }

    /// A `stale` copy will do, as long as it has the true bytes.
    fn check_given_back(
        &mut self,
        copies: &BTreeMap<String, Recovered>,
        files: impl IntoIterator<Item = &'a String>,
    ) {
        for file in files {
            let Some(copy) = copies.get(file) else {
                self.faults.push(format!("recover does not list {file}"));
                continue;
            };
            if !copy.is_sure() && copy.text.as_ref() != self.truth.before.get(file) {
                let state = &copy.state;
                self.faults
                    .push(format!("recover does not give back {file} ({state})"));
            }
        }
    }

    fn check_ledger(&mut self) {
        let Some(expected) = &self.play.scenario.ledger else {
            return;
        };
        let query = format!(
            "SELECT DISTINCT operation || ' ' || path AS change FROM file_operations
             WHERE id = '{}' AND operation <> 'read' ORDER BY 1",
            self.id
        );
        let project = self.play.workshop.absolute("");
        let rows = self.ask(&["sql", &query]);
        let changes: Vec<String> = texts(rows.as_array().unwrap(), "change")
            .iter()
            .map(|change| change.replace(&project, ""))
            .collect();
        if changes != *expected {
            self.faults.push(format!("the ledger has {changes:?}"));
        }
    }
}
