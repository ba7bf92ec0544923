//! The pickers below the composer: mode, reasoning and model.

use anyhow::Result;

use super::prelude::*;
use crate::model;
use crate::protocol::{EngineCommand, ModelRef, PermissionMode, ReasoningEffort};

const MAX_ROWS: u16 = 14;
const MODE_DESCRIPTIONS: [&str; 5] = [
    "Reads and plans; changes nothing",
    "Asks before every change, despite rules",
    "Asks before edits and most commands",
    "Edits and runs sandboxed commands unasked",
    "Network too; the safety checks remain",
];

/// A short list of commands for the engine.
pub struct CommandPicker {
    title: &'static str,
    list: SelectList<EngineCommand>,
}

impl CommandPicker {
    /// Lists the permission modes, with `current` selected.
    pub fn for_mode(current: PermissionMode) -> Self {
        let create_item = |(mode, description): (PermissionMode, &'static str)| {
            mark_if_current(
                SelectItem::new(EngineCommand::SetMode(mode), mode.get_label()).with_detail(description),
                mode == current,
            )
        };
        let mut list = SelectList::new(PermissionMode::ALL.into_iter().zip(MODE_DESCRIPTIONS).map(create_item));
        list.select_first(|command| matches!(command, EngineCommand::SetMode(mode) if *mode == current));
        Self { title: "Mode", list }
    }

    /// Lists the reasoning levels, with `current` selected.
    pub fn for_reasoning(current: ReasoningEffort) -> Self {
        let create_item = |level: ReasoningEffort| {
            mark_if_current(SelectItem::new(EngineCommand::SetReasoning(level), level.get_label()), level == current)
        };
        let mut list = SelectList::new(ReasoningEffort::ALL.map(create_item));
        list.select_first(|command| matches!(command, EngineCommand::SetReasoning(level) if *level == current));
        Self { title: "Reasoning", list }
    }
}

fn mark_if_current<T>(item: SelectItem<T>, is_current: bool) -> SelectItem<T> {
    if is_current { item.with_note("current") } else { item }
}

impl Overlay for CommandPicker {
    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let inner_area = draw_frame(canvas, area, self.title, &[("Enter", "choose"), ("Esc", "close")]);
        self.list.draw(canvas, inner_area);
    }

    fn handle_input(&mut self, input: &InputEvent, _chat: &ActiveChat) -> Vec<UiAction> {
        match (self.list.handle_input(input), self.list.selected()) {
            (ListResponse::Confirmed, Some(command)) => vec![UiAction::Close, UiAction::Command(command.clone())],
            _ if *input == InputEvent::Esc => vec![UiAction::Close],
            _ => Vec::new(),
        }
    }

    fn measure_height(&self, _width: u16) -> Option<u16> {
        Some((self.list.measure_height() + 2).min(MAX_ROWS))
    }
}

pub struct ModelPicker {
    picker: CommandPicker,
    list_job: UiJob<Result<Vec<ModelRef>>>,
}

impl ModelPicker {
    /// Creates the picker, and starts fetching the provider's models.
    pub fn open(chat: &ActiveChat) -> Self {
        let mut list = SelectList::new([]).with_filter();
        list.set_empty_text("Asking the provider…");
        let settings = chat.settings.clone();
        Self {
            picker: CommandPicker { title: "Model", list },
            list_job: chat.waker.spawn(async move { model::list_models(&settings).await }),
        }
    }
}

impl Overlay for ModelPicker {
    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        self.picker.draw(canvas, area);
    }

    fn handle_input(&mut self, input: &InputEvent, chat: &ActiveChat) -> Vec<UiAction> {
        self.picker.handle_input(input, chat)
    }

    fn update(&mut self, chat: &ActiveChat) -> Vec<UiAction> {
        let (list, current) = (&mut self.picker.list, chat.status.model.as_ref());
        match self.list_job.take_result() {
            Some(Ok(models)) => {
                list.set_empty_text("The provider lists no models. /model ID sets one by name.");
                list.set_items(models.into_iter().map(|model| {
                    let (id, provider, is_current) =
                        (model.id.clone(), model.provider.clone(), Some(&model) == current);
                    mark_if_current(
                        SelectItem::new(EngineCommand::SetModel(model), id).with_detail(provider),
                        is_current,
                    )
                }));
                if list.get_query().is_empty() {
                    list.select_first(
                        |command| matches!(command, EngineCommand::SetModel(model) if Some(model) == current),
                    );
                }
                Vec::new()
            }
            Some(Err(error)) => {
                vec![UiAction::Close, UiAction::error(&error.context("No list of models; /model ID sets one by name"))]
            }
            None => Vec::new(),
        }
    }

    fn measure_height(&self, width: u16) -> Option<u16> {
        self.picker.measure_height(width)
    }
}
