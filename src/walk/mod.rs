//! Directory walks, and the names that they skip. No walk follows a symbolic link below its root.

mod skip_lists;
mod source_files;
mod tree;

pub use skip_lists::{
    BUILD_DIRECTORY_NAMES, CREDENTIAL_SEARCH_SKIPPED_NAMES, PACKAGE_DIRECTORY_NAMES, SECRET_HIDING_SKIPPED_NAMES,
    has_generated_name, is_cache_directory, is_generated_marker, is_in_python_cache, is_virtualenv,
};
pub use source_files::{list_files, visit_entries};
pub use tree::{DiskUsage, SizeLimit, TreeTooLarge, walk_tree};
