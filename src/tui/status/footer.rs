//! The last row: mode, model and reasoning, then Airflow, context and cost.

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use crate::protocol::ChatStatus;
use crate::text::format_file_name;
use crate::tui::canvas::{Canvas, take_left};
use crate::tui::widgets::wrap;
use crate::tui::{labels, theme};

const SEPARATOR: &str = " · ";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FooterSegment {
    Mode,
    Model,
    Reasoning,
    Airflow,
    Context,
    Cost,
}

/// In a narrow window, segments are omitted in this order.
const OMISSION_ORDER: [FooterSegment; 4] =
    [FooterSegment::Reasoning, FooterSegment::Cost, FooterSegment::Airflow, FooterSegment::Context];

/// Draws the footer, and returns each segment's area.
pub fn draw_footer(
    canvas: &mut Canvas,
    mut area: Rect,
    status: &ChatStatus,
    airflow_line: Option<Line<'static>>,
) -> Vec<(Rect, FooterSegment)> {
    let mut segments = build_segments(status, airflow_line);
    let measure_width = |segments: &[(FooterSegment, Line)]| {
        segments.iter().map(|(_, line)| wrap::measure_line_width(line) + 3).sum::<usize>()
    };
    for omitted in OMISSION_ORDER {
        if measure_width(&segments) > usize::from(area.width) + 3 {
            segments.retain(|(segment, _)| *segment != omitted);
        }
    }
    let right_start_index = segments
        .iter()
        .take_while(|(segment, _)| {
            matches!(segment, FooterSegment::Mode | FooterSegment::Model | FooterSegment::Reasoning)
        })
        .count();
    let mut areas = Vec::new();
    for (index, (segment, line)) in segments.iter().enumerate() {
        if index == right_start_index {
            let gap = (usize::from(area.width) + 3).saturating_sub(measure_width(&segments[index..]));
            take_left(&mut area, gap as u16);
        } else if index > 0 {
            canvas.draw_line(take_left(&mut area, 3), Span::styled(SEPARATOR, theme::DIM));
        }
        let width = canvas.draw_row(area, line);
        areas.push((take_left(&mut area, width), *segment));
    }
    areas
}

fn build_segments(status: &ChatStatus, airflow_line: Option<Line<'static>>) -> Vec<(FooterSegment, Line<'static>)> {
    let render_dim = |text: String| Line::styled(text, theme::DIM);
    let mut segments = vec![(
        FooterSegment::Mode,
        Line::styled(format!("{} ▾", status.mode.get_label()), labels::get_mode_style(status.mode)),
    )];
    match &status.model {
        Some(model) => segments.extend([
            (FooterSegment::Model, render_dim(format_file_name(model.id.as_ref()))),
            (FooterSegment::Reasoning, render_dim(format!("reasoning {}", status.reasoning.get_label()))),
        ]),
        None => segments.push((FooterSegment::Model, Line::styled("No model: /setup", theme::WARNING))),
    }
    segments.extend(airflow_line.map(|line| (FooterSegment::Airflow, line)));
    if let Some(percent) = (status.context_tokens * 100).checked_div(status.context_window) {
        let style = if percent >= 80 { theme::WARNING } else { theme::DIM };
        segments.push((FooterSegment::Context, Line::styled(format!("{percent}% context"), style)));
    }
    let format_cost = |cost: f64| if cost > 0.0 && cost < 0.01 { format!("${cost:.4}") } else { format!("${cost:.2}") };
    segments.extend(status.total_usage.cost.map(|cost| (FooterSegment::Cost, render_dim(format_cost(cost)))));
    segments
}
