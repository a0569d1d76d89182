//! Agents that air has no reader for. Naming them keeps an empty answer from passing for a clean history.

use std::path::PathBuf;

use super::Home;
use super::support::files;

/// Each agent, and a folder under the home that it alone makes.
const FOLDERS: [(&str, &str); 6] = [
    ("Amp", ".amp"),
    ("Aider", ".aider"),
    ("Augment", ".augment/sessions"),
    ("Continue", ".continue/sessions"),
    ("OpenHands", ".openhands/conversations"),
    ("Windsurf", ".codeium/windsurf/cascade"),
];
const AIDER_HISTORY: &str = ".aider.chat.history.md";
/// macOS asks the user before a program may look into these.
const GUARDED_FOLDERS: [&str; 7] = [
    "Desktop",
    "Documents",
    "Downloads",
    "Library",
    "Movies",
    "Music",
    "Pictures",
];

/// Each such agent that has been used in this home, and the place that shows it.
pub fn unread_agents(home: &Home) -> Vec<(&'static str, PathBuf)> {
    let amp = home
        .folders("XDG_DATA_HOME", ".local/share")
        .into_iter()
        .map(|data| ("Amp", data.join("amp/threads")));
    // Aider keeps its history in each project, and nothing lists those.
    let projects = files::children(&home.folder).into_iter().filter(|folder| {
        !files::name(folder).starts_with('.') && !GUARDED_FOLDERS.contains(&files::name(folder))
    });
    let places = amp
        .chain(FOLDERS.map(|(agent, folder)| (agent, home.folder.join(folder))))
        .chain(projects.map(|project| ("Aider", project.join(AIDER_HISTORY))));
    let mut found: Vec<(&str, PathBuf)> = Vec::new();
    for (agent, place) in places {
        if found.iter().all(|(known, _)| *known != agent) && place.exists() {
            found.push((agent, place));
        }
    }
    found
}
