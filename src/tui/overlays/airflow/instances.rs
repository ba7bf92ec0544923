//! The page that switches between Airflow instances.

use anyhow::Result;

use super::handle_back_key;
use crate::airflow::InstanceSummary;
use crate::tui::overlays::prelude::*;

pub struct InstancesPage {
    list: SelectList<String>,
    list_job: UiJob<Result<Vec<InstanceSummary>>>,
    switch_job: UiJob<Result<()>>,
}

impl InstancesPage {
    /// Starts listing the instances in a background job.
    pub fn new(chat: &ActiveChat) -> Self {
        let airflow = chat.services.workspace.airflow.clone();
        let list_job = chat.waker.spawn(async move { airflow.list_instances().await });
        Self { list: SelectList::new([]), list_job, switch_job: UiJob::default() }
    }

    fn set_instances(&mut self, instances: &[InstanceSummary]) {
        let item = |instance: &InstanceSummary| {
            let item = SelectItem::new(instance.name.clone(), instance.name.clone()).with_detail(instance.url.clone());
            item.with_note(if instance.current { "current" } else { "" })
        };
        self.list.set_items(instances.iter().map(item));
        self.list.set_empty_text(InstanceSummary::NO_INSTANCES_HINT);
        self.list.select_first(|name| instances.iter().any(|instance| instance.current && instance.name == *name));
    }
}

impl Overlay for InstancesPage {
    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let inner_area = draw_frame(canvas, area, "Airflow instances", &[("Enter", "switch"), ("Esc", "back")]);
        self.list.draw(canvas, inner_area);
    }

    fn handle_input(&mut self, input: &InputEvent, chat: &ActiveChat) -> Vec<UiAction> {
        match (self.list.handle_input(input), self.list.selected().cloned()) {
            (ListResponse::Confirmed, Some(name)) => {
                let airflow = chat.services.workspace.airflow.clone();
                self.switch_job = chat.waker.spawn(async move { airflow.switch_instance(Some(&name)).await });
                Vec::new()
            }
            (ListResponse::Ignored, _) => handle_back_key(input),
            _ => Vec::new(),
        }
    }

    fn update(&mut self, _chat: &ActiveChat) -> Vec<UiAction> {
        match (self.list_job.take_result(), self.switch_job.take_result()) {
            (Some(Ok(instances)), _) => self.set_instances(&instances),
            (Some(Err(error)), _) => self.list.set_empty_text(format!("{error:#}.")),
            (_, Some(result)) => {
                return vec![result.map_or_else(|error| UiAction::error(&error), |()| UiAction::Close)];
            }
            (None, None) => {}
        }
        Vec::new()
    }
}
