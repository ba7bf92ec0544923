//! `/mcp`: each server's state, its tools and its log.

use futures_util::future::join_all;

use super::prelude::*;
use crate::mcp::{McpServer, McpServerState};
use crate::text::{format_count, truncate_first_line};

/// Opens the list, with the server named `argument` selected.
pub fn open_overlay(chat: &ActiveChat, argument: &str) -> Box<dyn Overlay> {
    let (servers, waker) = (chat.services.workspace.mcp.as_slice(), chat.waker.clone());
    let receivers: Vec<_> = servers.iter().map(|server| server.subscribe_status()).collect();
    let watch_job = chat.waker.spawn(async move {
        let waker = &waker;
        let wake_on_change = receivers.into_iter().map(|mut receiver| async move {
            while receiver.changed().await.is_ok() {
                waker.wake();
            }
        });
        join_all(wake_on_change).await;
    });
    let mut overlay = McpOverlay { _watch_job: watch_job, ..McpOverlay::new() };
    overlay.update(chat);
    overlay.list.select_first(|index| servers[*index].name() == argument);
    Box::new(overlay)
}

#[derive(PartialEq)]
struct McpServerRow {
    name: String,
    state: McpServerState,
    tool_count: usize,
}

struct McpOverlay {
    rows: Vec<McpServerRow>,
    /// Each value is an index into the chat's servers.
    list: SelectList<usize>,
    _watch_job: UiJob<()>,
}

impl McpOverlay {
    fn new() -> Self {
        let mut list = SelectList::new([]);
        list.set_empty_text("No servers. Name them in .astro/otto/mcp.json or ~/.astro/otto/mcp.json");
        Self { rows: Vec::new(), list, _watch_job: UiJob::default() }
    }

    fn set_rows(&mut self, rows: Vec<McpServerRow>) {
        if rows == self.rows {
            return;
        }
        let selected = self.list.selected().copied();
        self.list.set_items(rows.iter().enumerate().map(|(index, row)| {
            let (state, detail) = describe_state(&row.state, row.tool_count);
            SelectItem::new(index, row.name.clone()).with_detail(detail).with_note(state)
        }));
        self.list.select_first(|index| Some(*index) == selected);
        self.rows = rows;
    }
}

fn describe_state(state: &McpServerState, tool_count: usize) -> (Span<'static>, String) {
    match state {
        McpServerState::Starting => (Span::styled("starting", theme::WARNING), String::new()),
        McpServerState::Ready => (Span::styled("connected", theme::SUCCESS), format_count(tool_count, "tool")),
        McpServerState::Failed(cause) => (Span::styled("failed", theme::ERROR), cause.clone()),
        McpServerState::Off(reason) => (Span::styled("off", theme::DIM), reason.clone()),
    }
}

fn create_details_overlay(server: &McpServer) -> PagerOverlay {
    let status = server.status();
    let (state, detail) = describe_state(&status.state, status.tools.len());
    let mut pager = TextPager::from_lines([
        Line::from(vec![state, Span::raw(format!("  {detail}"))]),
        Line::styled(format!("From {}", server.source()), theme::DIM),
        Line::default(),
    ]);
    for tool in status.tools.iter() {
        let description = Span::styled(format!("  {}", truncate_first_line(&tool.spec.description, 200)), theme::DIM);
        pager.push_line(Line::from(vec![Span::raw(tool.spec.name.clone()), description]));
    }
    let log = server.stderr_tail();
    if !log.trim().is_empty() {
        pager.push_line(Line::default());
        pager.push_line(Line::styled("The end of its standard error", theme::BOLD));
        pager.push_text(&log);
    }
    PagerOverlay::new(server.name(), pager)
}

impl Overlay for McpOverlay {
    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let key_hints = [("Enter", "details"), ("r", "restart"), ("Esc", "close")];
        let inner_area =
            draw_frame(canvas, area, "MCP servers", &key_hints[if self.rows.is_empty() { 2 } else { 0 }..]);
        self.list.draw(canvas, inner_area);
    }

    fn handle_input(&mut self, input: &InputEvent, chat: &ActiveChat) -> Vec<UiAction> {
        let response = self.list.handle_input(input);
        match (input, self.list.selected().and_then(|index| chat.services.workspace.mcp.as_slice().get(*index))) {
            (InputEvent::Esc, _) => return vec![UiAction::Close],
            (InputEvent::Char('r'), Some(server)) => server.start(),
            (_, Some(server)) if matches!(response, ListResponse::Confirmed) => {
                return vec![UiAction::Open(Box::new(create_details_overlay(server)))];
            }
            _ => {}
        }
        Vec::new()
    }

    fn update(&mut self, chat: &ActiveChat) -> Vec<UiAction> {
        let rows = chat.services.workspace.mcp.as_slice().iter().map(|server| {
            let status = server.status();
            McpServerRow { name: server.name().to_owned(), state: status.state, tool_count: status.tools.len() }
        });
        self.set_rows(rows.collect());
        Vec::new()
    }

    fn measure_height(&self, _width: u16) -> Option<u16> {
        Some(self.list.measure_height().min(14) + 2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shows_each_servers_state() {
        let rows = [
            ("catalog", McpServerState::Ready, 312),
            ("docs", McpServerState::Starting, 0),
            ("tickets", McpServerState::Off("It is disabled in its settings.".into()), 0),
            ("warehouse", McpServerState::Failed("it exited with code 1".into()), 0),
        ];
        let mut overlay = McpOverlay::new();
        overlay.set_rows(
            rows.map(|(name, state, tool_count)| McpServerRow { name: name.into(), state, tool_count }).into(),
        );
        crate::tui::snapshot::assert_overlay("mcp", &mut overlay);
    }
}
