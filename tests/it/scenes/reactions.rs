//! What makes a reaction be about a call.
