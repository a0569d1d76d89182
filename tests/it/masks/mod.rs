//! Secrets are masked in every output.
