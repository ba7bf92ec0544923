//! Parses a Python requirement.

/// `name[extras]>=1,<2 ; marker` or `name @ url`. The fields are slices of the parsed text.
pub struct PackageRequirement<'a> {
    pub name: &'a str,
    pub(super) extras: &'a str,
    /// Empty if the requirement has no version specifier.
    pub spec: &'a str,
    /// Whether the package comes from a URL instead of an index.
    pub(super) has_url: bool,
}

impl<'a> PackageRequirement<'a> {
    /// Returns `None` unless `text` is a package name with an optional version specifier or URL.
    pub fn parse(text: &'a str) -> Option<Self> {
        let name_end = text.find(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).unwrap_or(text.len());
        let (name, rest) = text.split_at(name_end);
        let (extras, rest) =
            rest.trim_start().strip_prefix('[').and_then(|suffix| suffix.split_once(']')).unwrap_or(("", rest));
        let has_url = rest.trim_start().starts_with('@');
        // A marker, shell syntax or an option such as `--hash` ends the specifier.
        let spec = if has_url { &rest[..0] } else { rest.split([';', '\\', '"', '&']).next()? };
        let spec = spec.split(" --").next()?.trim().trim_matches(['(', ')']);
        let is_spec = spec.is_empty() || spec.starts_with(['=', '<', '>', '~', '!']);
        (name.starts_with(char::is_alphanumeric) && is_spec).then_some(Self { name, extras, spec, has_url })
    }
}

/// Normalises `package` as package indexes do for comparison.
pub fn normalise_package_name(package: &str) -> String {
    package.to_ascii_lowercase().replace(['_', '.'], "-")
}
