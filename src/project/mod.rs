//! What a user has configured: settings, the project file, targets and consent.

pub mod settings;
