//! Sends alerts to a command or to the desktop.
