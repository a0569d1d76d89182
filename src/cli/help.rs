//! Lists the commands by what a person wants to do, which clap cannot.

use clap::Command;
use clap::builder::{StyledStr, Styles};

const GROUPS: [(&str, &str); 6] = [
    ("Get work back", "undo redo recover search blame"),
    (
        "See what agents did",
        "log review show incidents stats report sql",
    ),
    ("Tidy up", "ack mute forget"),
    ("Set up", "protect schedule ingest status rules mcp"),
    ("Share with a team", "export import push"),
    ("Learn", "demo man completions"),
];

pub fn grouped(command: Command) -> Command {
    let styles = Styles::default();
    let header = styles.get_header();
    let literal = styles.get_literal();
    let mut list = String::new();
    for (title, names) in GROUPS {
        list += &format!("{header}{title}:{header:#}\n");
        for own in names
            .split(' ')
            .filter_map(|name| command.find_subcommand(name))
        {
            let about = own.get_about().map(ToString::to_string).unwrap_or_default();
            list += &format!("  {literal}{:<13}{literal:#}{about}\n", own.get_name());
        }
        list.push('\n');
    }
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{list}{header}Options:{header:#}\n{{options}}{{after-help}}"
    );
    command.help_template(StyledStr::from(template))
}
