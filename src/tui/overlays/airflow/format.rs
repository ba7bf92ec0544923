//! Renders execution states. Each state has a distinct symbol as well as a colour.

use ratatui::style::Style;

use crate::airflow::{DagRun, ExecutionState, RECENT_RUN_COUNT};
use crate::tui::overlays::prelude::*;

/// Returns the symbol and style of `state`.
pub fn get_state_marker(state: &ExecutionState) -> (&'static str, Style) {
    let (marker, style) = match state.name() {
        "success" => ("■", theme::SUCCESS),
        "failed" => ("✗", theme::ERROR),
        "upstream_failed" => ("⊘", theme::WARNING),
        "up_for_retry" | "up_for_reschedule" | "restarting" => ("↻", theme::WARNING),
        "running" | "deferred" => ("●", theme::ACCENT),
        "skipped" | "removed" => return ("–", theme::DIM),
        _ => return ("○", theme::DIM),
    };
    (marker, style.not_dim())
}

/// Renders `label` after the state's symbol, as in `✗ label`.
pub fn render_state_label(state: &ExecutionState, label: &str) -> Line<'static> {
    let (marker, style) = get_state_marker(state);
    Line::from(vec![Span::styled(marker, style), format!(" {label}").into()])
}

/// `runs` come newest first, and the newest is drawn at the right.
pub fn render_run_history(runs: &[DagRun]) -> impl Iterator<Item = Span<'static>> {
    let markers = runs
        .iter()
        .take(RECENT_RUN_COUNT)
        .rev()
        .map(|run| get_state_marker(&run.state))
        .map(|(marker, style)| Span::styled(marker, style));
    [Span::raw("·".repeat(RECENT_RUN_COUNT.saturating_sub(runs.len())))].into_iter().chain(markers)
}
