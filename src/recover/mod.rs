//! Plans what can come back, and writes it.
