//! An answer says how complete it is.
