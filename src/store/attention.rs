//! What a person has acknowledged, muted or been told of.
