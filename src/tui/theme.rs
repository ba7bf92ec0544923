//! The semantic text styles.
//!
//! Styles use the terminal's own foreground and palette. `TerminalPalette` adapts them to the background, or removes
//! the colour, only when a frame is written, so layout does not depend on the terminal.

use ratatui::style::{Color, Modifier, Style};

pub const PLAIN: Style = Style::new();
pub const DIM: Style = Style::new().add_modifier(Modifier::DIM);
pub const BOLD: Style = Style::new().add_modifier(Modifier::BOLD);
pub const ACCENT: Style = Style::new().fg(Color::Cyan);
pub const SUCCESS: Style = Style::new().fg(Color::Green);
pub const WARNING: Style = Style::new().fg(Color::Yellow);
pub const ERROR: Style = Style::new().fg(Color::Red);
/// The highlighted row of a list.
pub const SELECTED: Style = ACCENT.add_modifier(Modifier::BOLD);
/// A search match.
pub const SEARCH_MATCH: Style = Style::new().add_modifier(Modifier::REVERSED);
/// A faint background, for what the user wrote.
pub const PANEL: Style = Style::new().bg(TINTS[0].key);
pub const ADDED: Style = SUCCESS.bg(TINTS[1].key);
pub const REMOVED: Style = ERROR.bg(TINTS[2].key);
/// The part of a changed line that differs.
pub const ADDED_WORDS: Style = BOLD.bg(TINTS[3].key);
pub const REMOVED_WORDS: Style = BOLD.bg(TINTS[4].key);

/// A background made by blending the terminal's own with `target_rgb`.
pub struct BackgroundTint {
    /// The placeholder colour that identifies the tint in styles.
    pub key: Color,
    pub target_rgb: [u32; 3],
    pub blend_percent: u32,
    /// The nearest of 256 colours on a dark and on a light background, where any is faint enough.
    pub indexed_fallback: [Option<u8>; 2],
}

pub const TINTS: [BackgroundTint; 5] = [
    BackgroundTint {
        key: Color::Indexed(0),
        target_rgb: [128, 132, 144],
        blend_percent: 18,
        indexed_fallback: [Some(236), Some(254)],
    },
    BackgroundTint {
        key: Color::Indexed(1),
        target_rgb: [40, 180, 80],
        blend_percent: 14,
        indexed_fallback: [None, Some(194)],
    },
    BackgroundTint {
        key: Color::Indexed(2),
        target_rgb: [240, 70, 70],
        blend_percent: 14,
        indexed_fallback: [None, Some(224)],
    },
    BackgroundTint {
        key: Color::Indexed(3),
        target_rgb: [40, 180, 80],
        blend_percent: 32,
        indexed_fallback: [Some(22), Some(157)],
    },
    BackgroundTint {
        key: Color::Indexed(4),
        target_rgb: [240, 70, 70],
        blend_percent: 32,
        indexed_fallback: [Some(52), Some(217)],
    },
];
