//! Where Claude Code keeps its transcripts, also when Xcode or Claude Desktop runs it.

use std::path::PathBuf;

use crate::agents::support::files::children;
use crate::agents::{Home, Root};

const OTHER_FOLDERS: [&str; 2] = [
    ".config/claude",
    "Library/Developer/Xcode/CodingAssistant/ClaudeAgentConfig",
];
const STORE_APPLICATION: &str = "AppData/Local/Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming";

pub fn roots(home: &Home) -> Vec<Root> {
    let mut folders = home.folders("CLAUDE_CONFIG_DIR", ".claude");
    folders.extend(OTHER_FOLDERS.map(|folder| home.folder.join(folder)));
    folders.extend(desktop_sessions(home).map(|session| session.join(".claude")));
    folders
        .into_iter()
        .map(|folder| Root::new(folder.join("projects"), 8))
        .collect()
}

/// Each lies under an organisation and a workspace. It also holds the user's files and account, which are not walked.
fn desktop_sessions(home: &Home) -> impl Iterator<Item = PathBuf> {
    let applications = home
        .application_folders()
        .into_iter()
        .chain([home.folder.join(STORE_APPLICATION)]);
    applications
        .flat_map(|folder| children(&folder.join("Claude/local-agent-mode-sessions")))
        .flat_map(|organisation| children(&organisation))
        .flat_map(|workspace| children(&workspace))
        .filter(|session| session.extension().is_none())
}
