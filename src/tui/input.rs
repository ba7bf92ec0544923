//! Input events, independent of how the terminal encodes them.

use ratatui::layout::Position;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InputEvent {
    Char(char),
    /// A letter is in lower case.
    Ctrl(char),
    Alt(char),
    Enter,
    /// Shift+Enter, Alt+Enter or Ctrl+J.
    NewLine,
    Esc,
    Tab,
    BackTab,
    Backspace,
    /// Backspace with Alt or Ctrl.
    WordBackspace,
    Delete,
    Up,
    Down,
    Left,
    Right,
    /// Left with Alt or Ctrl.
    WordLeft,
    WordRight,
    Home,
    End,
    /// Scrolls to the top.
    CtrlHome,
    /// Scrolls to the bottom.
    CtrlEnd,
    PageUp,
    PageDown,
    /// Already sanitized.
    Paste(String),
    Click(Position),
    /// Rows to scroll; up is negative.
    Wheel(isize),
}
