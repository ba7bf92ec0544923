//! Third-party Python packages: fetching a release, and reading its API without importing it.

mod installer;
mod library;
mod lookup;
mod symbol;

pub use installer::{PackageInstaller, PackageRequest};
pub use library::SymbolResolver;
pub use lookup::SymbolLookup;
pub use symbol::PythonSymbol;
