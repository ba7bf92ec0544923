//! `/airflow`: a stack of read-only pages, from the Dag list down to a task's log.

mod ask;
mod footer;
mod format;
mod graph;
mod home;
mod instances;
mod log;
mod picker;
mod poller;
mod runs;
mod tasks;
#[cfg(test)]
mod tests;
mod traceback;

pub use footer::AirflowFooter;

use super::prelude::*;

/// Opens the runs of the Dag whose id is `argument`, or the home page if it is empty.
pub fn open_overlay(_chat: &ActiveChat, argument: &str) -> Box<dyn Overlay> {
    match argument.trim() {
        "" => Box::new(home::HomePage::default()),
        dag_id => Box::new(runs::RunsPage::new(dag_id)),
    }
}

fn open_page(page: impl Overlay + 'static) -> Vec<UiAction> {
    vec![UiAction::Open(Box::new(page))]
}

fn handle_back_key(input: &InputEvent) -> Vec<UiAction> {
    matches!(input, InputEvent::Esc | InputEvent::Left | InputEvent::Char('q'))
        .then_some(UiAction::Close)
        .into_iter()
        .collect()
}
