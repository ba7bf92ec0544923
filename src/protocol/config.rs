//! Per-chat configuration: the permission mode, the model and the reasoning effort.

use std::fmt;

use anyhow::Context;
use clap::ValueEnum;
use serde::{Deserialize, Deserializer, Serialize, de};

/// In order from strict to loose.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, ValueEnum)]
#[serde(rename_all = "camelCase")]
#[value(rename_all = "camelCase")]
pub enum PermissionMode {
    Plan,
    ConfirmEdits,
    #[default]
    Default,
    AcceptEdits,
    BypassPermissions,
}

impl PermissionMode {
    pub const ALL: [Self; 5] =
        [Self::Plan, Self::ConfirmEdits, Self::Default, Self::AcceptEdits, Self::BypassPermissions];

    /// Returns the spelling used in flags and settings files.
    pub fn as_str(self) -> &'static str {
        ["plan", "confirmEdits", "default", "acceptEdits", "bypassPermissions"][self as usize]
    }

    /// Returns the name shown in the UI.
    pub fn get_label(self) -> &'static str {
        ["Plan", "Confirm edits", "Default", "Auto-accept edits", "Bypass permissions"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum ReasoningEffort {
    #[default]
    Default,
    Off,
    Minimal,
    Low,
    Medium,
    High,
    #[value(alias = "xhigh")]
    Max,
}

impl ReasoningEffort {
    pub const ALL: [Self; 7] =
        [Self::Default, Self::Off, Self::Minimal, Self::Low, Self::Medium, Self::High, Self::Max];

    /// Returns the name shown in the UI.
    pub fn get_label(self) -> &'static str {
        ["Default", "Off", "Minimal", "Low", "Medium", "High", "Max"][self as usize]
    }
}

/// Parses `name` case-insensitively. The error lists the valid values.
pub fn parse_enum_value<T: ValueEnum>(name: &str) -> anyhow::Result<T> {
    let names = T::value_variants().iter().filter_map(|value| Some(value.to_possible_value()?.get_name().to_owned()));
    let value = T::from_str(name.trim(), true).ok();
    value.with_context(|| format!("{name:?} is not one of: {}", names.collect::<Vec<_>>().join(", ")))
}

impl<'de> Deserialize<'de> for PermissionMode {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        parse_enum_value(&String::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

impl<'de> Deserialize<'de> for ReasoningEffort {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        parse_enum_value(&String::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelRef {
    pub provider: String,
    pub id: String,
}

impl fmt::Display for ModelRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.provider, self.id)
    }
}
