//! Where Claude Code keeps its transcripts, also when Xcode or Claude Desktop runs it.

use std::path::Path;

use crate::agents::support::files;
use crate::agents::support::json::Json;
use crate::agents::{Home, Root};

const OTHER_FOLDERS: [&str; 2] = [
    ".config/claude",
    "Library/Developer/Xcode/CodingAssistant/ClaudeAgentConfig",
];
const STORE_APPLICATION: &str = "AppData/Local/Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming";
const DESKTOP_SESSIONS: &str = "Claude/local-agent-mode-sessions";
const DEPTH: usize = 8;

pub fn roots(home: &Home) -> Vec<Root> {
    let mut folders = home.folders("CLAUDE_CONFIG_DIR", ".claude");
    folders.extend(OTHER_FOLDERS.map(|folder| home.folder.join(folder)));
    let applications = home
        .application_folders()
        .into_iter()
        .chain([home.folder.join(STORE_APPLICATION)]);
    // Each session lies under an organisation and a workspace. It also holds the user's files and account.
    let desktop = applications.map(|folder| {
        Root::new(folder.join(DESKTOP_SESSIONS), DEPTH).in_each(3, ".claude/projects")
    });
    folders
        .into_iter()
        .map(|folder| Root::new(folder.join("projects"), DEPTH))
        .chain(desktop)
        .collect()
}

/// The project and the title that Claude Desktop keeps for a session. The transcript names only a folder of its virtual machine.
pub fn desktop_facts(transcript: &Path) -> Option<(Option<String>, String)> {
    let session = transcript.ancestors().find(|folder| {
        folder
            .ancestors()
            .nth(3)
            .is_some_and(|root| root.ends_with(DESKTOP_SESSIONS))
    })?;
    let facts = files::read_optional(&session.with_extension("json"));
    let facts = Json::new(&facts).object();
    let project = facts
        .get("userSelectedFolders")
        .items()
        .first()
        .and_then(|folder| folder.string());
    Some((project, facts.get("title").text().into_owned()))
}
