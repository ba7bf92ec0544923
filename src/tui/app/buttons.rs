//! The clickable regions of the last frame, and the action of each.

use ratatui::layout::{Position, Rect};

use super::actions::AppAction;
use super::session::ChatSession;
use crate::protocol::{EngineCommand, WorkerId};
use crate::tui::overlays::workers::WorkerOverlay;
use crate::tui::overlays::{UiAction, airflow};
use crate::tui::slash;
use crate::tui::status::footer::FooterSegment;

#[derive(Clone, Copy)]
pub enum ScreenButton {
    Stop,
    ScrollToEnd,
    Worker(WorkerId),
    Footer(FooterSegment),
}

/// Each button with its area.
#[derive(Default)]
pub struct ButtonMap(Vec<(Rect, ScreenButton)>);

impl ButtonMap {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn add(&mut self, area: Rect, button: ScreenButton) {
        self.0.push((area, button));
    }

    /// Returns the actions of the button at `position`, or `None` if there is no enabled button there. If
    /// `has_overlay`, only `Stop` and `ScrollToEnd` are enabled.
    pub fn handle_click(&self, position: Position, has_overlay: bool, session: &ChatSession) -> Option<Vec<AppAction>> {
        let (_, button) = self.0.iter().find(|(area, _)| area.contains(position))?;
        Some(match *button {
            ScreenButton::Stop => vec![EngineCommand::Stop.into()],
            ScreenButton::ScrollToEnd => vec![AppAction::ScrollToEnd],
            _ if has_overlay => return None,
            ScreenButton::Worker(id) => vec![UiAction::Open(Box::new(WorkerOverlay::new(id))).into()],
            ScreenButton::Footer(segment) => match segment {
                FooterSegment::Mode => session.create_actions(|chat| slash::select_mode(chat, "")),
                FooterSegment::Model => session.create_actions(|chat| slash::select_model(chat, "")),
                FooterSegment::Reasoning => session.create_actions(|chat| slash::select_reasoning(chat, "")),
                FooterSegment::Airflow => {
                    session.create_actions(|chat| Ok(UiAction::Open(airflow::open_overlay(chat, ""))))
                }
                FooterSegment::Context | FooterSegment::Cost => Vec::new(),
            },
        })
    }
}
