//! The top-level clap definitions. Help, the manual and completions are generated from them.

use clap::Parser;

use super::{af, chat, chats, dags, doctor, extract, files, link_astro, permissions, send};
use crate::settings::ChatFlags;

/// A terminal agent for people who build and run Apache Airflow pipelines
#[derive(Debug, Parser)]
#[command(name = "otto", bin_name = "otto", version, disable_version_flag = true, disable_help_subcommand = true)]
#[command(args_override_self = true, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub(super) subcommand: Option<CliCommand>,
    /// Print the version
    #[arg(short = 'v', short_alias = 'V', long, action = clap::ArgAction::Version)]
    version: (),
    #[command(flatten)]
    pub(super) chat: chat::ChatArgs,
    #[command(flatten)]
    pub(super) flags: ChatFlags,
}

#[derive(Debug, clap::Subcommand)]
pub(super) enum CliCommand {
    /// List, add and remove rules, or check a command against them
    Permissions(permissions::PermissionsArgs),
    /// Versions, the trash and undo
    Files(files::FilesArgs),
    /// List, rename and delete past chats
    Chats(chats::ChatsArgs),
    /// Work with a running Airflow
    Af(af::Args),
    /// Check, upgrade, draw and test Dags
    Dags(dags::DagsArgs),
    /// Attach a file or selection to the project's open chat, from an editor
    Send(send::SendArgs),
    /// Make `astro otto` open this program
    LinkAstro(link_astro::LinkAstroArgs),
    /// Report on the set-up, with the fix for each problem
    Doctor(doctor::DoctorArgs),
    /// Print a completion script
    Completions { shell: clap_complete::Shell },
    /// Convert one document, in a process of its own
    #[command(hide = true)]
    Extract(extract::ExtractArgs),
}
