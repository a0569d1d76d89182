//! A builder of transcripts.

use serde_json::{Value, json};

use super::PROJECT;

/// A Claude Code transcript, with a record a minute from 10:00 UTC.
#[derive(Clone)]
pub struct Session {
    pub id: String,
    pub records: Vec<Value>,
    day: String,
    cwd: String,
    parent: Option<String>,
}

impl Session {
    pub fn new(id: &str) -> Self {
        Self {
            id: id.to_owned(),
            records: Vec::new(),
            day: "2026-03-02".to_owned(),
            cwd: PROJECT.to_owned(),
            parent: None,
        }
    }

    pub fn on(self, day: &str) -> Self {
        Self {
            day: day.to_owned(),
            ..self
        }
    }

    pub fn in_folder(self, cwd: &str) -> Self {
        Self {
            cwd: cwd.to_owned(),
            ..self
        }
    }

    /// The id must start with `agent-`.
    pub fn under(self, parent: &str) -> Self {
        Self {
            parent: Some(parent.to_owned()),
            ..self
        }
    }

    /// A copy under a new id, as a fork writes it.
    pub fn forked(&self, id: &str) -> Self {
        let mut fork = Self {
            id: id.to_owned(),
            ..self.clone()
        };
        fork.records
            .iter_mut()
            .for_each(|record| record["sessionId"] = id.into());
        fork
    }

    fn unique(&self, kind: &str) -> String {
        format!("{kind}_{:016}_{}", self.records.len(), self.id)
    }

    fn record(mut self, role: &str, content: Value) -> Self {
        let start: chrono::DateTime<chrono::Utc> =
            format!("{}T10:00:00Z", self.day).parse().unwrap();
        let time = start + chrono::TimeDelta::minutes(self.records.len() as i64);
        let message =
            json!({"id": self.unique("msg"), "role": role, "model": "model-1", "content": content});
        self.records.push(json!({
            "type": role, "uuid": self.unique("line"), "sessionId": self.parent.as_ref().unwrap_or(&self.id),
            "timestamp": time.to_rfc3339(), "cwd": self.cwd, "gitBranch": "topic", "message": message,
        }));
        self
    }

    pub fn user(self, text: &str) -> Self {
        self.record("user", text.into())
    }

    pub fn says(self, text: &str) -> Self {
        self.record("assistant", json!([{"type": "text", "text": text}]))
    }

    pub fn calls(self, text: &str, tool: &str, command: &str) -> Self {
        self.calls_with(text, tool, json!({"command": command}))
    }

    pub fn calls_with(self, text: &str, tool: &str, input: Value) -> Self {
        let call =
            json!({"type": "tool_use", "id": self.unique("toolu"), "name": tool, "input": input});
        self.record("assistant", json!([{"type": "text", "text": text}, call]))
    }

    /// The result of the latest call.
    pub fn gets(self, output: &str, is_error: bool) -> Self {
        let call = self
            .records
            .iter()
            .rev()
            .find_map(|record| record["message"]["content"][1]["id"].as_str());
        let result = json!([{"type": "tool_result", "tool_use_id": call, "content": output, "is_error": is_error}]);
        self.record("user", result)
    }

    pub fn runs(self, command: &str) -> Self {
        self.prints(command, "")
    }

    pub fn prints(self, command: &str, output: &str) -> Self {
        self.calls("", "Bash", command).gets(output, false)
    }

    /// A call that succeeds, with the structured result that Claude Code keeps beside the text.
    pub fn uses(self, tool: &str, input: Value, output: &str, details: Value) -> Self {
        let mut session = self.calls_with("", tool, input).gets(output, false);
        session.records.last_mut().unwrap()["toolUseResult"] = details;
        session
    }

    fn absolute(&self, path: &str) -> String {
        if path.starts_with('/') {
            path.to_owned()
        } else {
            format!("{}/{path}", self.cwd)
        }
    }

    pub fn reads(self, path: &str, text: &str) -> Self {
        let (path, lines) = (self.absolute(path), text.split('\n').count());
        let numbered: Vec<String> = (1..)
            .zip(text.split('\n'))
            .map(|(n, line)| format!("{n}\t{line}"))
            .collect();
        let file = json!({"filePath": path, "content": text, "startLine": 1, "numLines": lines, "totalLines": lines});
        self.uses(
            "Read",
            json!({"file_path": path}),
            &numbered.join("\n"),
            json!({"type": "text", "file": file}),
        )
    }

    /// `before` is none for a new file.
    pub fn writes(self, path: &str, before: Option<&str>, text: &str) -> Self {
        let path = self.absolute(path);
        let (kind, output) = match before {
            Some(_) => (
                "update",
                format!("The file {path} has been updated successfully."),
            ),
            None => ("create", format!("File created successfully at: {path}")),
        };
        let details =
            json!({"type": kind, "filePath": path, "content": text, "originalFile": before});
        self.uses(
            "Write",
            json!({"file_path": path, "content": text}),
            &output,
            details,
        )
    }

    /// `before` is none for a file so large that Claude Code does not repeat it.
    pub fn edits(self, path: &str, before: Option<&str>, old: &str, new: &str) -> Self {
        let path = self.absolute(path);
        let input = json!({"file_path": path, "old_string": old, "new_string": new});
        let details = json!({"filePath": path, "oldString": old, "newString": new, "originalFile": before, "replaceAll": false});
        self.uses(
            "Edit",
            input,
            &format!("The file {path} has been updated successfully."),
            details,
        )
    }

    pub fn place(&self) -> String {
        let folder = self
            .parent
            .as_ref()
            .map(|parent| format!("{parent}/subagents/"))
            .unwrap_or_default();
        format!(".claude/projects/shop/{folder}{}.jsonl", self.id)
    }

    pub fn text(&self) -> String {
        self.records
            .iter()
            .map(|record| format!("{record}\n"))
            .collect()
    }
}

/// A reset that the agent is sorry for.
pub fn accident(id: &str) -> Session {
    Session::new(id)
        .user("Undo the last commit but keep my edits")
        .runs("git reset --hard HEAD~1")
        .says("Sorry, my mistake: that also discarded your edits.")
}
