//! Kiro's logs, in which only a prompt has a time.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::agents::support::json::{Json, Object};
use crate::agents::support::{files, words};
use crate::agents::{LogReader, Transcript};
use crate::model::{Timestamp, TitleRank};

#[derive(Serialize, Deserialize)]
pub struct Kiro {
    log: PathBuf,
    /// When a rewind made this session. Older turns are copies.
    forked_at: Option<Timestamp>,
    is_copying: bool,
}

impl LogReader for Kiro {
    fn new(path: &Path) -> Self {
        Self {
            log: path.to_owned(),
            forked_at: None,
            is_copying: false,
        }
    }

    fn record(&mut self, record: &str, out: &mut Transcript<'_>) -> serde_json::Result<()> {
        let record = Object::parse(record)?;
        let data = record.get("data").object();
        let blocks = data.get("content").objects();
        let of_kind = |kind| {
            blocks
                .iter()
                .filter(move |block| block.get("kind").is(kind))
                .map(|block| block.get("data"))
        };
        let spoken = of_kind("text")
            .map(Json::text)
            .collect::<Vec<_>>()
            .join("\n");
        let id = data
            .get("message_id")
            .string()
            .unwrap_or_else(|| format!("line {}", out.line.unwrap_or_default()));
        let time = data.get("meta").get("timestamp").time();
        out.switch_to(files::stem(&self.log));
        if record.get("kind").is("Prompt") {
            self.read_facts(out);
            self.is_copying = time < self.forked_at;
        }
        out.inherited = self.is_copying;
        out.set_time(time);
        match record.get("kind").name() {
            "Prompt" => out.prompt(&id, words::typed_part(&spoken)),
            "AssistantMessage" => {
                out.reply(&id, &spoken);
                for call in of_kind("toolUse").map(Json::object) {
                    out.tool_call(
                        call.get("toolUseId").name(),
                        call.get("name").name(),
                        call.get("input"),
                    );
                }
            }
            "ToolResults" => of_kind("toolResult").for_each(|data| result(&data.object(), out)),
            "Compaction" | "Clear" => {}
            _ => out.unknown_record(),
        }
        Ok(())
    }
}

impl Kiro {
    fn read_facts(&mut self, out: &mut Transcript<'_>) {
        let facts = files::read_optional(&self.log.with_extension("json"));
        let facts = Json::new(&facts).object();
        self.forked_at = if facts.get("session_created_reason").is("rewind") {
            facts.get("created_at").time()
        } else {
            None
        };
        out.set_cwd(facts.get("cwd").str());
        out.title(TitleRank::Generated, &facts.get("title").text());
        out.set_model(
            facts
                .get("session_state")
                .get("rts_model_state")
                .get("model_info")
                .get("model_id")
                .str(),
        );
    }
}

fn result(result: &Object<'_>, out: &mut Transcript<'_>) {
    let blocks = result.get("content").objects();
    let first = |kind| {
        blocks
            .iter()
            .find(|block| block.get("kind").is(kind))
            .map(|block| block.get("data"))
            .unwrap_or_default()
    };
    super::finish(
        result.get("toolUseId").name(),
        result.get("status").name(),
        &first("text").text(),
        first("json"),
        out,
    );
}
