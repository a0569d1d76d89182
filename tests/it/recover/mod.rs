//! Lost files come back.
