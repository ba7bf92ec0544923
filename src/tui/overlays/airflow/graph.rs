//! A Dag's graph, coloured by one run's states.

use std::collections::HashMap;

use super::log::LogPage;
use super::poller::{ACTIVE_POLL_INTERVAL, AirflowPoller, IDLE_POLL_INTERVAL};
use super::tasks::MAX_TASK_COUNT;
use super::{format, handle_back_key, open_page};
use crate::airflow::{DagRun, DagTask, TaskInstance};
use crate::dags::runtime::{GraphSegment, render_graph};
use crate::tui::overlays::prelude::*;

/// A mapped task is shown with the first of these states that any of its instances has.
const STATE_PRIORITY: [&str; 6] = ["failed", "up_for_retry", "running", "queued", "upstream_failed", "success"];

/// A task's instance with the highest-priority state, and its instance count.
type TaskStateSummary = (TaskInstance, usize);

#[derive(Default)]
pub struct GraphPage {
    run: DagRun,
    tasks: Vec<DagTask>,
    summaries: HashMap<String, TaskStateSummary>,
    /// Built when drawing, since it depends on the width. A row's value is the index of its task.
    rows: Option<SelectList<Option<usize>>>,
    layout_width: Option<u16>,
    poller: AirflowPoller<(Vec<DagTask>, Vec<TaskInstance>)>,
}

impl GraphPage {
    pub fn new(run: &DagRun) -> Self {
        Self { run: run.clone(), ..Self::default() }
    }

    /// Replaces the graph's tasks and their states.
    pub fn set_tasks(&mut self, tasks: Vec<DagTask>, instances: &[TaskInstance]) {
        let get_priority = |task: &TaskInstance| {
            STATE_PRIORITY.iter().position(|state| task.state.has_name(state)).unwrap_or(usize::MAX)
        };
        (self.tasks, self.summaries, self.layout_width) = (tasks, HashMap::new(), None);
        for instance in instances {
            let (representative, count) =
                self.summaries.entry(instance.task_id.clone()).or_insert((instance.clone(), 0));
            *count += 1;
            if get_priority(instance) < get_priority(representative) {
                representative.clone_from(instance);
            }
        }
    }

    fn get_summary(&self, task_index: usize) -> Option<&TaskStateSummary> {
        self.summaries.get(&self.tasks.get(task_index)?.task_id)
    }

    fn build_items(&self, width: u16) -> Vec<SelectItem<Option<usize>>> {
        let labels: Vec<_> = self.tasks.iter().map(|task| task.task_id.as_str()).collect();
        let indexes: HashMap<_, _> = labels.iter().copied().zip(0..).collect();
        let edges = self.tasks.iter().enumerate().flat_map(|(from, task)| {
            task.downstream_task_ids.iter().filter_map(|to| indexes.get(to.as_str())).map(move |to| (from, *to))
        });
        render_graph(&labels, &edges.collect::<Vec<_>>(), width.into())
            .into_iter()
            .map(|segments| self.build_item(segments))
            .collect()
    }

    fn build_item(&self, segments: Vec<GraphSegment>) -> SelectItem<Option<usize>> {
        let task = segments.iter().find_map(|segment| segment.task);
        let render_segment = |segment: GraphSegment| match segment
            .task
            .and_then(|task| self.get_summary(task))
            .map(|(task, _)| format::get_state_marker(&task.state))
        {
            Some((marker, style)) => Span::styled(segment.text.replace('●', marker), style),
            None => Span::styled(segment.text.replace('●', "○"), theme::DIM),
        };
        let state = task.and_then(|task| self.get_summary(task)).map(|(task, count)| match task.map_index {
            Some(_) => format!("{} ({count} mapped)", task.state.name()),
            None => task.state.name().to_owned(),
        });
        SelectItem::new(task, Line::from_iter(segments.into_iter().map(render_segment)))
            .with_detail(state.unwrap_or_default())
    }
}

impl Overlay for GraphPage {
    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let title = format!("{} › {}", self.run.dag_id, self.run.dag_run_id);
        let inner_area = draw_frame(canvas, area, &title, &[("Enter", "log"), ("Esc", "back")]);
        if self.layout_width.replace(inner_area.width) != Some(inner_area.width) {
            let items = self.build_items(inner_area.width.saturating_sub(2));
            let rows = self.rows.get_or_insert_with(|| SelectList::new([]));
            rows.set_empty_text("Waiting for Airflow…");
            rows.set_items(items);
        }
        let inner_area = self.poller.draw_error(canvas, inner_area);
        if let Some(rows) = &mut self.rows {
            rows.draw(canvas, inner_area);
        }
    }

    fn handle_input(&mut self, input: &InputEvent, _chat: &ActiveChat) -> Vec<UiAction> {
        match self.rows.as_mut().map(|rows| (rows.handle_input(input), rows.selected().copied().flatten())) {
            Some((ListResponse::Confirmed, Some(task))) => {
                self.get_summary(task).map(|(task, _)| open_page(LogPage::new(task))).unwrap_or_default()
            }
            Some((ListResponse::Confirmed | ListResponse::Moved, _)) => Vec::new(),
            _ if *input == InputEvent::Char('g') => vec![UiAction::Close],
            _ => handle_back_key(input),
        }
    }

    fn update(&mut self, chat: &ActiveChat) -> Vec<UiAction> {
        let is_active =
            |instances: &[TaskInstance]| instances.len() <= 300 && instances.iter().any(|task| !task.state.is_final());
        if let Some((tasks, instances)) = self.poller.take_result(|(_, instances)| {
            Some(if is_active(instances) { ACTIVE_POLL_INTERVAL } else { IDLE_POLL_INTERVAL })
        }) {
            self.set_tasks(tasks, &instances);
        }
        let (dag_id, run_id) = (self.run.dag_id.clone(), self.run.dag_run_id.clone());
        self.poller.schedule_fetch(chat, move |client| async move {
            let (tasks, instances) = tokio::try_join!(
                client.list_tasks(&dag_id),
                client.list_task_instances(&dag_id, &run_id, None, MAX_TASK_COUNT)
            )?;
            Ok((tasks, instances.items))
        });
        Vec::new()
    }
}
