//! Child processes, their bounded output and the sandbox. The only code that spawns.
//!
//! A [`ProgramBuilder`] describes what to run. Unless it is given the user's terminal, it starts in a new session, so
//! it cannot prompt, and the whole session is killed when its handle is dropped or Otto exits.

mod availability;
mod capture;
mod child;
mod execution_policy;
mod jobs;
mod lookup;
mod program;
mod sandbox;
mod session;
mod trace;
mod variables;
mod watchdog;

pub use availability::{LazySandboxAvailability, SandboxAvailability};
pub use child::{ChildProcess, ProcessExit};
pub use execution_policy::{ExecutionPolicy, GitPolicy, SandboxPolicy};
pub use jobs::{BackgroundJob, JobRegistry, JobStatus, ShellJob};
pub use lookup::{find_trusted_executable, is_trusted_executable};
pub use program::{ProcessOutput, ProgramBuilder, replace_process};
pub use sandbox::{
    SandboxViolation, TreeSearchScope, describe_sandbox, find_private_tmp_path, get_sandbox_error, map_new_tmp_path,
    search_tree,
};
pub use trace::{check_write_tracing, names_privileged_program};
pub use variables::get_inherited_variables;
pub use watchdog::RemoveOnExit;
