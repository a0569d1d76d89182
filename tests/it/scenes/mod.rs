//! Calls are judged with their session in view.
