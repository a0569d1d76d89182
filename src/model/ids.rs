//! The ids of stored rows. They mean nothing outside one database.

use serde::{Deserialize, Serialize};

#[derive(
    Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct SessionId(pub i64);

/// The session in the upper half and a number in the lower, so that a session's rows lie together, in order.
macro_rules! id_within_session {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub i64);

        impl $name {
            pub fn new(session: SessionId, number: i64) -> Self {
                Self(session.0 << 32 | number)
            }

            pub fn session(self) -> SessionId {
                SessionId(self.0 >> 32)
            }

            /// The first and the last id that the session's rows can have.
            pub fn range(session: SessionId) -> [Self; 2] {
                [Self::new(session, 0), Self::new(session, u32::MAX.into())]
            }
        }
    };
}

id_within_session! {
    /// Numbered by the `n` of its public id.
    CallId
}

id_within_session! {
    /// Numbered by its `message_index`.
    MessageId
}

impl MessageId {
    pub fn index(self) -> i64 {
        self.0 & i64::from(u32::MAX)
    }
}
