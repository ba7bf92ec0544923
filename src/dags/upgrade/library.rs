//! Upgrades a provider or another library, by checking the project's uses of it against the old and new wheels.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::pinning::{self, PinUpdate};
use super::{UpgradeMode, UpgradePlan};
use crate::dags::check::{self, CheckTarget, RawDiagnostic, Severity, SymbolUse};
use crate::dags::code::ProjectCode;
use crate::dags::packages::{PackageInstaller, PackageRequest, PythonSymbol, SymbolResolver};
use crate::project::{PackageVersion, PythonInterpreter, VersionPins, normalise_package_name};
use crate::settings::Settings;

pub struct LibraryUpgrade {
    old: PackageRequest,
    new: PackageRequest,
}

impl LibraryUpgrade {
    /// Without `from`, the version is the pinned or the installed one.
    pub fn new(settings: &Settings, package: &str, from: Option<PackageVersion>, to: PackageVersion) -> Result<Self> {
        let new = PackageRequest::new(&normalise_package_name(package), Some(to))?;
        let pinned_version =
            || VersionPins::read(&settings.paths.project).find_effective_pin(&new.package)?.version.clone();
        let installed_version = || PythonInterpreter::find(settings)?.get_package_version(&new.package)?.parse().ok();
        let from = from.or_else(pinned_version).or_else(installed_version);
        let from = from.with_context(|| {
            format!("{package} is neither pinned nor installed. Say which version it is now, with `from`")
        })?;
        Ok(Self { old: PackageRequest::new(&new.package, Some(from))?, new })
    }

    /// Returns the requirements that `create_plan` would download.
    pub fn pending_downloads(&self, settings: &Settings) -> Vec<String> {
        [&self.old, &self.new].into_iter().filter_map(|request| request.pending_download(settings)).collect()
    }

    /// Fetches both releases and reports the uses that differ between them.
    pub async fn create_plan(self, settings: Arc<Settings>, mode: UpgradeMode) -> Result<UpgradePlan> {
        let (old, new) = tokio::try_join!(
            PackageInstaller::fetch_unpacked(&settings, &self.old),
            PackageInstaller::fetch_unpacked(&settings, &self.new)
        )?;
        tokio::task::spawn_blocking(move || {
            self.compare_releases(&settings, &SymbolResolver::new(old), &SymbolResolver::new(new), mode)
        })
        .await?
    }

    fn compare_releases(
        self,
        settings: &Settings,
        old: &SymbolResolver,
        new: &SymbolResolver,
        mode: UpgradeMode,
    ) -> Result<UpgradePlan> {
        let (package, from, to) = (self.new.package, self.old.version, self.new.version.context("no version")?);
        let mut target = CheckTarget::new(settings, None)?;
        target.watched_packages = old.top_level_packages();
        target.pins.override_version(&package, &to);
        let code = ProjectCode::discover(settings, &[]);
        let analyses = check::analyse_files(&code, &target, |_| true)?;
        let label = format!("{package} {to}");
        let uses = analyses.iter().flat_map(|analysis| &analysis.uses);
        let mut diagnostics: Vec<_> = uses.flat_map(|symbol_use| check_use(symbol_use, old, new, &label)).collect();
        if package == "dag-factory" {
            let yaml_analyses = analyses
                .iter()
                .filter(|file_analysis| !crate::dags::code::is_python(&code.get_file(file_analysis.entry_file).path));
            diagnostics.extend(yaml_analyses.flat_map(|analysis| analysis.diagnostics.clone()));
        }
        let (pins, (python, dependencies)) = (VersionPins::read(&settings.paths.project), new.read_requirements());
        let bumps: Vec<_> = (pins.as_slice().iter())
            .filter_map(|pin| match dependencies.iter().find(|(name, _)| *name == pin.package) {
                _ if pin.package == package => Some(PinUpdate::for_upgrade(pin, &to)),
                dependency => PinUpdate::for_dependency(pin, &dependency?.1, &label)
                    .or_else(|| PinUpdate::for_outdated_image(pin, &dependency?.1, &label)),
            })
            .collect();
        let added_packages = std::collections::BTreeSet::new();
        let changes = if mode == UpgradeMode::Fix {
            pinning::compute_pin_changes(&code.root, &pins, &bumps, &added_packages)?
        } else {
            Vec::new()
        };
        let (resolved_diagnostics, dag_files) = (
            check::collect_diagnostics(&code, diagnostics.iter()),
            crate::dags::report::select_dag_files(&code, &analyses),
        );
        let upgrade_path = from.iter().chain([&to]).cloned().collect();
        Ok(UpgradePlan {
            package,
            from,
            to,
            upgrade_path,
            python,
            pin_updates: bumps,
            diagnostics: resolved_diagnostics,
            dag_files,
            pins,
            ..UpgradePlan::empty_for_target(&target)
        }
        .with_changes(settings, changes))
    }
}

fn check_use(symbol_use: &SymbolUse, old: &SymbolResolver, new: &SymbolResolver, label: &str) -> Vec<RawDiagnostic> {
    let Some(old_symbol) = old.resolve_name(&symbol_use.name) else { return Vec::new() };
    let create_diagnostic =
        |severity, message| vec![RawDiagnostic::new(symbol_use.location, severity, "name", message)];
    match (new.resolve_name(&symbol_use.name), &symbol_use.call) {
        (Some(new_symbol), Some(_)) => check_call(symbol_use, &old_symbol, &new_symbol, label),
        (None, None) => {
            let find_same_name =
                || Some(format!("Use `{}`", new.find_definitions(old_symbol.short_name()).first()?.name));
            let advice = old_symbol
                .deprecation
                .clone()
                .or_else(find_same_name)
                .map(|advice| format!(". {advice}"))
                .unwrap_or_default();
            create_diagnostic(Severity::Breaks, format!("`{}` is not in {label}{advice}", symbol_use.name))
        }
        (Some(PythonSymbol { deprecation: Some(advice), .. }), None) => {
            create_diagnostic(Severity::Deprecated, format!("`{}` is deprecated in {label}. {advice}", symbol_use.name))
        }
        _ => Vec::new(),
    }
}

fn check_call(
    symbol_use: &SymbolUse,
    old_symbol: &PythonSymbol,
    new_symbol: &PythonSymbol,
    label: &str,
) -> Vec<RawDiagnostic> {
    let (Some(call), name) = (&symbol_use.call, new_symbol.short_name()) else { return Vec::new() };
    let mut diagnostics = Vec::new();
    let mut report =
        |location, severity, message| diagnostics.push(RawDiagnostic::new(location, severity, "argument", message));
    let added_parameters: Vec<_> = new_symbol
        .parameters
        .iter()
        .filter(|new| old_symbol.find_parameter(&new.name).is_none())
        .map(|new| &*new.name)
        .collect();
    for (keyword, location) in &call.keywords {
        if old_symbol.find_parameter(keyword).is_some()
            && new_symbol.find_parameter(keyword).is_none()
            && !new_symbol.consumes_keyword(keyword)
        {
            let (severity, effect) = match new_symbol.takes_any_keyword {
                true => (Severity::Changes, "; `**kwargs` may take it without effect, or a base class refuse it"),
                false => (Severity::Breaks, ""),
            };
            let hint = if added_parameters.is_empty() {
                String::new()
            } else {
                format!(". New arguments: {}", added_parameters[..added_parameters.len().min(12)].join(", "))
            };
            report(
                *location,
                severity,
                format!("`{keyword}`, an argument of `{name}`, is not in {label}{effect}{hint}"),
            );
        }
    }
    let is_passed = |keyword: &str| call.keywords.iter().any(|(passed_keyword, _)| passed_keyword == keyword);
    for new in
        new_symbol.parameters.iter().skip(call.positional_count).filter(|new| !call.is_open && !is_passed(&new.name))
    {
        let (parameter, before) = (&new.name, old_symbol.find_parameter(&new.name).map(|old| old.default.as_deref()));
        match (before, new.default.as_deref()) {
            (None | Some(Some(_)), None) => {
                report(symbol_use.location, Severity::Breaks, format!("`{name}` requires `{parameter}` in {label}"))
            }
            (Some(Some(before)), Some(after))
                if before != after && [before, after].into_iter().all(is_literal_default) =>
            {
                let message =
                    format!("The default of `{name}`'s `{parameter}` goes from `{before}` to `{after}` in {label}");
                report(symbol_use.location, Severity::Changes, message);
            }
            _ => {}
        }
    }
    diagnostics
}

/// `None` and computed defaults usually stand for a value that the callee sets later.
fn is_literal_default(default: &str) -> bool {
    default != "None" && !default.contains('(') && !default.chars().all(|c| c.is_ascii_uppercase() || c == '_')
}
