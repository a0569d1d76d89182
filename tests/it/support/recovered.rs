//! What `air recover` gives back of a workshop's files.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Workshop;

pub struct Recovered {
    pub state: String,
    /// None if air wrote nothing.
    pub text: Option<String>,
}

impl Recovered {
    /// Whether air promises that these are the file's very bytes.
    pub fn is_sure(&self) -> bool {
        self.state == "exact" || self.state == "replayed"
    }
}

impl Workshop {
    /// Recovers to a new folder, and gives each file by its place in the project. A target that air does not know gives none.
    pub fn recover(&self, args: &[&str]) -> BTreeMap<String, Recovered> {
        let folder = tempfile::tempdir().unwrap();
        let start = ["recover", "--json", "--to", folder.path().to_str().unwrap()];
        let ran = self.machine.run(&[&start, args].concat());
        let plan: Value = serde_json::from_str(&ran.out)
            .unwrap_or_else(|_| panic!("recover {args:?} printed no JSON: {}", ran.err));
        if plan["error"] == "not_found" {
            return BTreeMap::new();
        }
        let Some(files) = plan["files"].as_array() else {
            panic!("recover {args:?} failed: {plan}");
        };
        let entry = |file: &Value| {
            let written_to = file["written_to"].as_str();
            let copy = Recovered {
                state: file["state"].as_str().unwrap().to_owned(),
                text: written_to.map(|path| std::fs::read_to_string(path).unwrap()),
            };
            (self.relative(file["path"].as_str().unwrap()), copy)
        };
        files.iter().map(entry).collect()
    }
}
