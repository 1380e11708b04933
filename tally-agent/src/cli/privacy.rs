//! The options that decide how much of a command line is recorded.

use crate::model::argv::{ArgvPolicy, Pattern};

#[derive(clap::Args, Clone, Debug, Default)]
pub struct PrivacyArgs {
    /// Also mask what REGEX matches in an argument, or only its groups if it has any (repeatable)
    #[arg(help_heading = "Privacy", long, value_name = "REGEX", allow_hyphen_values = true)]
    redact: Vec<Pattern>,

    /// Do not mask the passwords, tokens and keys that tally recognises
    #[arg(help_heading = "Privacy", long)]
    no_redact: bool,

    /// Leave arguments out of the records
    #[arg(help_heading = "Privacy", long)]
    no_argv: bool,
}

impl PrivacyArgs {
    pub fn policy(&self) -> ArgvPolicy {
        if self.no_argv {
            return ArgvPolicy::Omit;
        }
        ArgvPolicy::Record { mask_known_secrets: !self.no_redact, also_mask: self.redact.clone() }
    }
}
