//! The change from what is on the disk to a recovered file, as a patch that `git apply` takes.

use std::path::Path;
use std::{fs, io};

use git2::{DiffOptions, ObjectType, Oid, Patch};

use super::version::Form;

/// Empty if `file` already has these bytes. `name` is its path as the patch gives it.
///
/// Both sides pass through `shown` first. A hunk by itself may lack the line that tells that it is a part of a key.
pub fn patch(
    file: &Path,
    name: &str,
    bytes: &[u8],
    form: Form,
    shown: &dyn Fn(&[u8]) -> Vec<u8>,
) -> io::Result<Vec<u8>> {
    let old = match file.symlink_metadata() {
        Ok(found) if found.is_symlink() && form == Form::Link => {
            Some(fs::read_link(file)?.into_os_string().into_encoded_bytes())
        }
        Ok(found) if found.is_file() && form != Form::Link => Some(fs::read(file)?),
        Ok(_) => return Err(io::Error::other("another kind of file is in its place")),
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    if old.as_deref() == Some(bytes) {
        return Ok(Vec::new());
    }
    render(
        name,
        old.as_deref().map(shown).as_deref(),
        &shown(bytes),
        form,
    )
    .map_err(io::Error::other)
}

fn render(name: &str, old: Option<&[u8]>, new: &[u8], form: Form) -> Result<Vec<u8>, git2::Error> {
    let from = quoted("a/", name);
    let to = quoted("b/", name);
    let mut header = format!("diff --git {from} {to}\n");
    if old.is_none() {
        header += match form {
            Form::WithMode(mode) if mode & 0o100 != 0 => "new file mode 100755\n",
            Form::Plain | Form::WithMode(_) => "new file mode 100644\n",
            Form::Executable => "new file mode 100755\n",
            Form::Link => "new file mode 120000\n",
        };
    }
    let hash = |bytes| Oid::hash_object(ObjectType::Blob, bytes).map(|hash| hash.to_string());
    header += &format!(
        "index {}..{}\n",
        old.map_or(Ok("0".repeat(40)), hash)?,
        hash(new)?
    );
    // libgit2 cannot be told that a buffer stands for no file, so only the body of its patch is used.
    let whole = Patch::from_buffers(
        old.unwrap_or_default(),
        None,
        new,
        None,
        Some(DiffOptions::new().show_binary(true)),
    )?
    .to_buf()?;
    let lines = whole.split_inclusive(|byte| *byte == b'\n');
    let body: Vec<u8> = lines
        .skip_while(|line| !line.starts_with(b"@@") && !line.starts_with(b"GIT binary patch"))
        .flatten()
        .copied()
        .collect();
    if body.starts_with(b"@@") {
        header += &format!("--- {}\n+++ {to}\n", old.map_or("/dev/null", |_| &from));
    }
    Ok([header.into_bytes(), body].concat())
}

/// As git writes a name that is not plain.
fn quoted(prefix: &str, name: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_graphic() && !b"\"\\".contains(&byte);
    if name.bytes().all(is_plain) {
        return format!("{prefix}{name}");
    }
    let escaped = name.bytes().map(|byte| {
        if is_plain(byte) || byte == b' ' {
            char::from(byte).to_string()
        } else {
            format!("\\{byte:03o}")
        }
    });
    format!("\"{prefix}{}\"", escaped.collect::<String>())
}
