//! Random work on a model of the disk: whatever air calls exact must be what the model held.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::all_back;
use crate::support::{Machine, Session};

const FILES: [&str; 5] = ["a.txt", "b.txt", "src/c.txt", "src/d.txt", "lib/c.txt"];
const SESSIONS: u64 = 60;
const STEPS: usize = 25;

struct Model {
    random: Rng,
    disk: BTreeMap<String, String>,
}

impl Model {
    /// Lines that occur nowhere else.
    fn text(&mut self, most: usize) -> String {
        (0..self.random.usize(1..=most))
            .map(|_| format!("v{:012x}\n", self.random.u64(..1 << 48)))
            .collect()
    }

    fn step(&mut self, session: Session) -> Session {
        let [file, other] = [(); 2].map(|()| FILES[self.random.usize(..FILES.len())]);
        let Some(old) = self.disk.get(file).cloned() else {
            let new = self.text(12);
            self.disk.insert(file.into(), new.clone());
            return if self.random.bool() {
                session.writes(file, None, &new)
            } else {
                session.runs(&format!("cat > {file} <<'EOF'\n{new}EOF"))
            };
        };
        let (lines, new): (Vec<&str>, _) = (old.lines().collect(), self.text(3));
        let at = self.random.usize(..lines.len());
        let changed = old.replace(lines[at], new.trim_end());
        let shown = Some(old.as_str()).filter(|_| self.random.u8(..4) == 0);
        let window = |session: Session, text: &str, count: usize| {
            let shown: Vec<&str> = text.lines().skip(at).take(count).collect();
            session.prints(
                &format!("sed -n {},{}p {file}", at + 1, at + count),
                &shown.join("\n"),
            )
        };
        let (session, now) = match self.random.u8(..16) {
            0 => (session.reads(file, &old), old.clone()),
            1..=3 => (window(session, &old, self.random.usize(1..12)), old.clone()),
            4..=6 => (
                session.edits(file, shown, lines[at], new.trim_end()),
                changed,
            ),
            7 if lines.len() > 1 => (
                session.edits(file, shown, lines[at], ""),
                old.replace(&format!("{}\n", lines[at]), ""),
            ),
            7 | 8 => (
                session.runs(&format!("cat >> {file} <<'EOF'\n{new}EOF")),
                old.clone() + &new,
            ),
            9 => (session.writes(file, Some(&old), &new), new),
            10 => (
                session.runs(
                    &[
                        format!("sed -i s/v/w/ {file}"),
                        "npm run format".into(),
                        format!("./tool {file}"),
                    ][self.random.usize(..3)],
                ),
                changed,
            ),
            // An edit by hand, of which the agent then sees a trace.
            11 => (window(session, &changed, 2), changed),
            12 | 13 if other != file => {
                self.disk.insert(other.into(), old.clone());
                let moves = self.random.bool();
                self.disk.retain(|name, _| !moves || name != file);
                return session.runs(&format!(
                    "{} {file} {other}",
                    if moves { "mv" } else { "cp" }
                ));
            }
            14 => {
                self.disk.retain(|name, _| !name.starts_with("lib/"));
                let moved: Vec<_> = self
                    .disk
                    .extract_if(.., |name, _| name.starts_with("src/"))
                    .collect();
                let command = if moved.is_empty() {
                    "rm -rf lib"
                } else {
                    "rm -rf lib && mv src lib"
                };
                self.disk.extend(
                    moved
                        .into_iter()
                        .map(|(name, text)| (name.replace("src/", "lib/"), text)),
                );
                return session.runs(command);
            }
            _ => {
                self.disk.remove(file);
                return session.runs(&format!("rm {file}"));
            }
        };
        self.disk.insert(file.into(), now);
        session
    }
}

#[test]
fn whatever_is_called_exact_is_what_the_disk_held() {
    let (machine, mut disks) = (Machine::new(), BTreeMap::new());
    for seed in 0..SESSIONS {
        let (mut model, folder) = (
            Model {
                random: Rng::with_seed(seed),
                disk: BTreeMap::new(),
            },
            format!("/work/p{seed}"),
        );
        // Some files are older than the session.
        for file in &FILES[..seed as usize % 4] {
            let text = model.text(12);
            model.disk.insert((*file).into(), text);
        }
        let session = (0..STEPS).fold(
            Session::new(&format!("s{seed}")).in_folder(&folder),
            |session, _| model.step(session),
        );
        machine.save(&session.runs(&format!("rm -rf {folder}")));
        disks.extend(
            model
                .disk
                .into_iter()
                .map(|(file, text)| (format!("{folder}/{file}"), text)),
        );
    }
    let last_calls = machine.json(&[
        "sql",
        "SELECT id FROM tool_calls WHERE command LIKE 'rm -rf /work/%'",
    ]);
    let ids: Vec<&str> = last_calls
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["id"].as_str().unwrap())
        .collect();
    let mut exact = 0;
    for file in all_back(&machine, &ids)
        .iter()
        .filter(|file| file.entry["state"] == "exact")
    {
        assert_eq!(
            Some(&file.text),
            disks.get(file.entry["path"].as_str().unwrap()),
            "{}",
            file.entry
        );
        exact += 1;
    }
    assert!(
        exact * 2 > disks.len(),
        "only {exact} of {} files are exact",
        disks.len()
    );
}
