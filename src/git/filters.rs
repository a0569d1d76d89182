//! Tells a blob that is the file from one that a filter made of the file. No filter is run.

use std::fs;
use std::path::{Path, PathBuf};

use git2::{AttrCheckFlags, AttrValue, Repository};
use sha2::{Digest, Sha256};

use crate::ledger::is_lfs_pointer;

const GIT_CRYPT_MAGIC: &[u8] = b"\0GITCRYPT\0";

/// What a path's attributes tell git to do to the file before it is stored.
#[derive(Debug, Default, Clone, Copy)]
pub(super) struct Conversions {
    /// A filter or a change of encoding, which may have changed any byte and left no mark.
    is_opaque: bool,
    /// `$Id: ... $` is stored as `$Id$`.
    collapses_ident: bool,
}

impl Conversions {
    /// For attributes that cannot be read.
    pub const UNKNOWN: Self = Self {
        is_opaque: true,
        collapses_ident: true,
    };

    /// `file` is relative to the top of the work tree.
    pub fn of(git: &Repository, file: &str, sources: AttrCheckFlags) -> Self {
        let attribute = |name| {
            git.get_attr_bytes(Path::new(file), name, sources)
                .map(AttrValue::always_bytes)
        };
        let (Ok(filter), Ok(encoding), Ok(ident)) = (
            attribute("filter"),
            attribute("working-tree-encoding"),
            attribute("ident"),
        ) else {
            return Self::UNKNOWN;
        };
        // Git LFS and git-crypt mark what they make, and check out any other blob as it is.
        let is_filtered = matches!(filter, AttrValue::Bytes(name) if name != b"lfs" && !name.starts_with(b"git-crypt"));
        let is_encoded =
            matches!(encoding, AttrValue::Bytes(name) if !name.eq_ignore_ascii_case(b"utf-8"));
        Self {
            is_opaque: is_filtered || is_encoded,
            collapses_ident: ident == AttrValue::True,
        }
    }

    /// All that either asks for.
    pub fn union(self, other: Self) -> Self {
        Self {
            is_opaque: self.is_opaque || other.is_opaque,
            collapses_ident: self.collapses_ident || other.collapses_ident,
        }
    }

    /// The file that was stored as `blob`, or None if its bytes cannot be known.
    ///
    /// `lfs_stores` are folders such as `.git/lfs`. An object in them is read only up to `max_bytes`.
    pub fn file_of(
        self,
        blob: Vec<u8>,
        lfs_stores: &[PathBuf],
        max_bytes: usize,
    ) -> Option<Vec<u8>> {
        if self.is_opaque || blob.starts_with(GIT_CRYPT_MAGIC) {
            return None;
        }
        if self.collapses_ident && memchr::memmem::find(&blob, b"$Id$").is_some() {
            return None;
        }
        if !is_lfs_pointer(&blob) {
            return Some(blob);
        }
        let pointer = LfsPointer::parse(&blob).filter(|pointer| pointer.size <= max_bytes)?;
        lfs_stores.iter().find_map(|store| pointer.read_from(store))
    }
}

struct LfsPointer<'a> {
    /// The file's SHA-256, as 64 hex digits.
    hash: &'a str,
    size: usize,
}

impl<'a> LfsPointer<'a> {
    /// None for a pointer with further lines, as those name extensions that changed the file before it was stored.
    fn parse(blob: &'a [u8]) -> Option<Self> {
        let lines: Vec<&str> = str::from_utf8(blob).ok()?.lines().collect();
        let [_version, hash, size] = lines[..] else {
            return None;
        };
        let is_hash =
            |text: &&str| text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        Some(Self {
            hash: hash.strip_prefix("oid sha256:").filter(is_hash)?,
            size: size.strip_prefix("size ")?.parse().ok()?,
        })
    }

    fn read_from(&self, store: &Path) -> Option<Vec<u8>> {
        let object = store
            .join("objects")
            .join(&self.hash[..2])
            .join(&self.hash[2..4])
            .join(self.hash);
        let metadata = fs::metadata(&object).ok()?;
        if !metadata.is_file() || metadata.len() != self.size as u64 {
            return None;
        }
        let bytes = fs::read(&object).ok()?;
        let hash: String = Sha256::digest(&bytes)
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        (hash == self.hash).then_some(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of `abc`.
    const HASH: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

    fn followed(pointer_lines: &str, object: &str) -> Option<Vec<u8>> {
        let store = tempfile::tempdir().unwrap();
        let folder = store.path().join("objects/ba/78");
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(HASH), object).unwrap();
        let pointer = format!("version https://git-lfs.github.com/spec/v1\n{pointer_lines}");
        Conversions::default().file_of(pointer.into(), &[store.path().to_owned()], 100)
    }

    #[test]
    fn a_pointer_is_followed_only_to_an_object_with_its_hash_and_size() {
        let oid = format!("oid sha256:{HASH}\n");
        assert_eq!(
            followed(&format!("{oid}size 3\n"), "abc"),
            Some("abc".into())
        );
        assert_eq!(followed(&format!("{oid}size 3\n"), "abd"), None);
        assert_eq!(followed(&format!("{oid}size 4\n"), "abc"), None);
        assert_eq!(
            followed(&format!("ext-0-zip sha256:{HASH}\n{oid}size 3\n"), "abc"),
            None
        );
        assert_eq!(followed("oid sha256:../é\nsize 3\n", "abc"), None);
    }

    #[test]
    fn an_encrypted_blob_is_refused_whatever_the_attributes_say() {
        let blob = b"\0GITCRYPT\0noise".to_vec();
        assert_eq!(Conversions::default().file_of(blob, &[], 100), None);
    }
}
