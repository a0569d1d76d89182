//! One step of a session, as each agent writes it down.

use serde_json::{Value, json};

use super::code::Change;

pub struct Step {
    pub prompt: Option<String>,
    pub said: String,
    pub reply_id: String,
    pub call_id: String,
    pub act: Act,
}

/// `text` is the file before an edit.
pub enum Act {
    Run {
        command: String,
        output: String,
    },
    Read {
        path: String,
        text: String,
    },
    Create {
        path: String,
        text: String,
    },
    Edit {
        path: String,
        text: String,
        change: Change,
    },
}

impl Step {
    pub fn claude(self) -> Vec<Value> {
        let (name, input, shown, details) = match self.act {
            Act::Run { command, output } => {
                let details = json!({"stdout": output, "stderr": "", "interrupted": false});
                ("Bash", json!({"command": command}), output, details)
            }
            Act::Read { path, text } => {
                let lines = text.lines().count() + 1;
                let numbered = text
                    .lines()
                    .zip(1..)
                    .map(|(line, n)| format!("{n}\t{line}\n"));
                let file = json!({"filePath": path, "content": text, "startLine": 1, "numLines": lines, "totalLines": lines});
                let details = json!({"type": "text", "file": file});
                (
                    "Read",
                    json!({"file_path": path}),
                    numbered.collect(),
                    details,
                )
            }
            Act::Create { path, text } => {
                let details = json!({"type": "create", "filePath": path, "content": text, "originalFile": null});
                let input = json!({"file_path": path, "content": text});
                (
                    "Write",
                    input,
                    format!("File created successfully at: {path}"),
                    details,
                )
            }
            Act::Edit { path, text, change } => {
                let (old, new, start) = (
                    change.old.join("\n"),
                    change.new.join("\n"),
                    change.first_line,
                );
                let hunk = json!({"oldStart": start, "oldLines": change.old.len(), "newStart": start, "newLines": change.new.len(), "lines": change.marked_lines()});
                let details = json!({"filePath": path, "oldString": old, "newString": new, "originalFile": text, "structuredPatch": [hunk], "replaceAll": false});
                let input = json!({"file_path": path, "old_string": old, "new_string": new});
                (
                    "Edit",
                    input,
                    format!("The file {path} has been updated."),
                    details,
                )
            }
        };
        let reply = json!([{"type": "text", "text": self.said}, {"type": "tool_use", "id": self.call_id, "name": name, "input": input}]);
        let result =
            json!([{"type": "tool_result", "tool_use_id": self.call_id, "content": shown}]);
        let prompt = self
            .prompt
            .map(|text| json!({"type": "user", "message": {"content": text}}));
        let rest = [
            json!({"type": "assistant", "message": {"id": self.reply_id, "model": "model-1", "content": reply}}),
            json!({"type": "user", "message": {"content": result}, "toolUseResult": details}),
        ];
        prompt.into_iter().chain(rest).collect()
    }

    pub fn codex(self) -> Vec<Value> {
        let id = &self.call_id;
        let run = |command: String, output: String| {
            let arguments = json!({"cmd": command}).to_string();
            let output = format!(
                "Chunk ID: 5f21c0\nWall time: 0.1 seconds\nProcess exited with code 0\nOutput:\n{output}"
            );
            [
                json!({"type": "function_call", "name": "exec_command", "call_id": id, "arguments": arguments}),
                json!({"type": "function_call_output", "call_id": id, "output": output}),
            ]
        };
        let patch = |header: String, lines: Vec<String>| {
            let input = format!(
                "*** Begin Patch\n{header}\n{}\n*** End Patch\n",
                lines.join("\n")
            );
            let output = "Exit code: 0\nOutput:\nSuccess. Updated the following files:\n";
            [
                json!({"type": "custom_tool_call", "name": "apply_patch", "call_id": id, "input": input}),
                json!({"type": "custom_tool_call_output", "call_id": id, "output": output}),
            ]
        };
        let call = match self.act {
            Act::Run { command, output } => run(command, output),
            Act::Read { path, text } => run(format!("sed -n '1,400p' {path}"), text),
            Act::Create { path, text } => {
                let lines = text.lines().map(|line| format!("+{line}"));
                patch(format!("*** Add File: {path}"), lines.collect())
            }
            Act::Edit { path, change, .. } => patch(
                format!("*** Update File: {path}\n@@"),
                change.marked_lines(),
            ),
        };
        let message = |role, text: String| json!({"type": "message", "role": role, "content": [{"type": "text", "text": text}]});
        let prompt = self.prompt.map(|text| message("user", text));
        let items = prompt
            .into_iter()
            .chain([message("assistant", self.said)])
            .chain(call);
        items
            .map(|item| json!({"type": "response_item", "payload": item}))
            .collect()
    }
}
