//! libpq's password file, whose lines are `host:port:database:user:password`.

use std::path::Path;

use super::settings::read_text;

/// The password of the first line that fits the host, port, database and user.
pub fn password(file: &Path, wanted: [&str; 4]) -> Result<Option<String>, String> {
    #[cfg(unix)]
    if std::fs::metadata(file)
        .is_ok_and(|file| std::os::unix::fs::MetadataExt::mode(&file) & 0o077 != 0)
    {
        return Err(format!(
            "{} is not used, as others may read it; give it mode 600",
            file.display()
        ));
    }
    Ok(find(&read_text(file)?, wanted))
}

fn find(text: &str, wanted: [&str; 4]) -> Option<String> {
    let lines = text.lines().filter(|line| !line.starts_with('#'));
    lines.map(fields).find_map(|fields| {
        let fits = fields
            .iter()
            .zip(wanted)
            .all(|(field, wanted)| field == "*" || field == wanted);
        if fits {
            fields.into_iter().nth(wanted.len())
        } else {
            None
        }
    })
}

fn fields(line: &str) -> Vec<String> {
    let mut fields = Vec::new();
    let mut field = String::new();
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => field.push(characters.next().unwrap_or(character)),
            ':' => fields.push(std::mem::take(&mut field)),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}

#[test]
fn the_first_line_that_fits_wins() {
    let text = "#db:*:*:*:comment\ndb:5432\ndb:5432:air:you:other\r\n\\:\\:1:*:air:me:a\\:b\\\\\r\n*:*:*:me:any\n";
    assert_eq!(find(text, ["::1", "5432", "air", "me"]).unwrap(), r"a:b\");
    assert_eq!(find(text, ["db", "5432", "air", "me"]).unwrap(), "any");
    assert_eq!(find(text, ["db", "1", "air", "you"]), None);
}
