//! What tells one message or call from another.

use serde::{Deserialize, Serialize};

/// Identifies a message or a call by its content, whichever file or machine it is read on.
#[derive(
    Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Key(pub i64);

impl Key {
    /// The first eight bytes of the blake3 hash of `parts`.
    pub fn of<T: AsRef<[u8]>>(parts: &[T]) -> Self {
        let mut hasher = blake3::Hasher::new();
        for part in parts {
            hasher.update(part.as_ref()).update(b"\xff");
        }
        Self(
            hasher
                .finalize()
                .as_bytes()
                .first_chunk()
                .map_or(0, |bytes| i64::from_be_bytes(*bytes)),
        )
    }

    pub fn hex(self) -> String {
        format!("{:016x}", self.0)
    }

    pub fn from_hex(text: &str) -> Option<Self> {
        if text.len() != 16 {
            return None;
        }
        u64::from_str_radix(text, 16)
            .ok()
            .map(|bits| Self(bits.cast_signed()))
    }
}

/// Every key that a call has, or had under an earlier release. Each one finds it again, and keeps it out once forgotten.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CallKeys {
    /// The same in every copy of the call. Exports and servers hold it, so once stored it never changes.
    pub public: Key,
    /// From the record alone, so that it outlasts any change in what its reader understands.
    /// It is also the `public` key that a reader gives when it finds no command in the call.
    pub record: Key,
    /// Matches the call within its session, where two stores give it different keys.
    pub twin: Option<Key>,
    /// `public` keys by recipes that are no longer used. Unrelated calls may share one, so they count only within a session.
    pub former: Vec<Key>,
}

impl CallKeys {
    pub fn only(key: Key) -> Self {
        Self {
            public: key,
            record: key,
            twin: None,
            former: Vec::new(),
        }
    }
}
