//! Converts styles to escape sequences for the terminal's background and colour depth.

use std::fmt::Write;

use ratatui::style::{Color, Modifier, Style};
use ratatui::text::Line;

use crate::settings::Environment;
use crate::text::sanitize_text;
use crate::tui::theme;

const MODIFIER_CODES: [(Modifier, &str); 6] = [
    (Modifier::BOLD, ";1"),
    (Modifier::DIM, ";2"),
    (Modifier::ITALIC, ";3"),
    (Modifier::UNDERLINED, ";4"),
    (Modifier::REVERSED, ";7"),
    (Modifier::CROSSED_OUT, ";9"),
];

/// Each colour's SGR code on a dark background and on a light one, where most default palettes lack contrast.
const FOREGROUND_CODES: [(Color, &str, &str); 6] = [
    (Color::Red, ";91", ";38;5;124"),
    (Color::Green, ";32", ";38;5;22"),
    (Color::Yellow, ";33", ";38;5;130"),
    (Color::Blue, ";94", ";38;5;26"),
    (Color::Magenta, ";95", ";38;5;90"),
    (Color::Cyan, ";36", ";38;5;24"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ColorDepth {
    None,
    Indexed,
    TrueColor,
}

pub struct TerminalPalette {
    depth: ColorDepth,
    /// While it is unknown, nothing is tinted.
    background: Option<[u8; 3]>,
}

impl TerminalPalette {
    pub const MONOCHROME: Self = Self { depth: ColorDepth::None, background: None };

    /// Detects the colour depth and background from `NO_COLOR`, `COLORTERM` and `COLORFGBG`.
    pub fn from_env(env: &Environment) -> Self {
        let depth = match env.get("COLORTERM") {
            _ if env.get("NO_COLOR").is_some() => ColorDepth::None,
            Some("truecolor" | "24bit") => ColorDepth::TrueColor,
            _ => ColorDepth::Indexed,
        };
        let background = match env.get("COLORFGBG").and_then(|pair| pair.rsplit(';').next()) {
            Some("7" | "15") => Some([255; 3]),
            Some("0") => Some([0; 3]),
            _ => None,
        };
        Self { depth, background }
    }

    /// Returns whether the background changed.
    pub fn set_background(&mut self, rgb: [u8; 3]) -> bool {
        self.background.replace(rgb) != Some(rgb)
    }

    fn is_light(&self) -> bool {
        self.background.is_some_and(|[r, g, b]| 3 * u32::from(r) + 6 * u32::from(g) + u32::from(b) > 1280)
    }

    /// Appends an SGR sequence to `output` that resets the style and then sets this one.
    pub fn push_style(&self, output: &mut String, foreground: Color, background: Color, modifier: Modifier) {
        output.push_str("\x1b[0");
        output.extend(MODIFIER_CODES.iter().filter(|(flag, _)| modifier.contains(*flag)).map(|(_, code)| *code));
        if self.depth != ColorDepth::None {
            let codes = FOREGROUND_CODES.iter().find(|(color, ..)| *color == foreground);
            output.extend(codes.map(|(_, dark, light)| if self.is_light() { *light } else { *dark }));
            self.push_tint(output, background);
        }
        output.push('m');
    }

    fn push_tint(&self, output: &mut String, color: Color) {
        let tint = theme::TINTS.iter().find(|tint| tint.key == color);
        let (Some(tint), Some(base)) = (tint, self.background) else { return };
        let _ = match (self.depth, tint.indexed_fallback[usize::from(self.is_light())]) {
            (ColorDepth::TrueColor, _) => {
                let blend_channel = |channel: usize| {
                    (u32::from(base[channel]) * (100 - tint.blend_percent)
                        + tint.target_rgb[channel] * tint.blend_percent)
                        / 100
                };
                write!(output, ";48;2;{};{};{}", blend_channel(0), blend_channel(1), blend_channel(2))
            }
            (_, Some(index)) => write!(output, ";48;5;{index}"),
            (_, None) => Ok(()),
        };
    }

    /// Formats `line` with escape sequences but no background, for printing outside the alternate screen.
    pub fn format_line(&self, line: &Line<'_>) -> String {
        let (mut output, mut last_style) = (String::new(), Style::new());
        for span in &line.spans {
            let style = Style { bg: None, ..line.style.patch(span.style) };
            if style != last_style && self.depth != ColorDepth::None {
                self.push_style(&mut output, style.fg.unwrap_or_default(), Color::Reset, style.add_modifier);
                last_style = style;
            }
            output.push_str(&sanitize_text(&span.content));
        }
        if last_style == Style::new() { output } else { output + "\x1b[0m" }
    }
}
