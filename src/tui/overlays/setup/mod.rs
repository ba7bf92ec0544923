//! `/setup`: the wizard that configures a model. It also opens on the first run.

mod page;

use anyhow::Result;
use tokio::sync::watch;

use page::{SetupMethod, SetupPage};

use super::prelude::*;
use crate::model::local::{self, InstallCommand, ModelSource};
use crate::model::setup::{self, EndpointProbeError, ProbedEndpoint};
use crate::model::{ModelEndpoint, ModelProvider};
use crate::protocol::{EngineCommand, ModelRef};

/// Opens the wizard, and starts probing for running model servers.
pub fn open_overlay(chat: &ActiveChat, _argument: &str) -> Box<dyn Overlay> {
    let settings = chat.settings.clone();
    let probe_job = chat.waker.spawn(async move { setup::discover_local_servers(&settings).await });
    Box::new(SetupOverlay { probe_job, ..SetupOverlay::new() })
}

struct SetupOverlay {
    /// Never empty. Esc goes back a page.
    pages: Vec<SetupPage>,
    error_message: Option<String>,
    probe_job: UiJob<Vec<ProbedEndpoint>>,
    step_job: UiJob<SetupStepResult>,
    /// The progress message of `step_job`.
    progress: watch::Receiver<String>,
    /// Receives the model to start once the installer has exited.
    installed_source: Option<watch::Receiver<Option<ModelSource>>>,
    /// The saved model and its notice, held until the chat has switched to it.
    saved_model: Option<(ModelRef, UiAction)>,
}

enum SetupStepResult {
    Probed(Box<ModelEndpoint>, Result<ProbedEndpoint, EndpointProbeError>),
    ServerNotInstalled(ModelSource, Option<InstallCommand>),
    Saved(ModelRef, Option<String>),
    Failed(anyhow::Error),
}

impl Overlay for SetupOverlay {
    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let key_hints: &[_] = match (self.step_job.is_pending(), self.pages.len()) {
            (true, _) => &[("Esc", "cancel")],
            (false, 1) => &[("↑↓", "move"), ("Enter", "choose"), ("Esc", "skip")],
            (false, _) => &[("Enter", "continue"), ("Esc", "back")],
        };
        let mut inner_area = draw_frame(canvas, area, "Set up a model", key_hints);
        take_top(&mut inner_area, 1);
        let Some(page) = self.pages.last_mut() else { return };
        let remaining_area = page.draw(canvas, inner_area);
        if self.step_job.is_pending() {
            canvas.draw_paragraph(remaining_area, &self.progress.borrow(), theme::ACCENT);
        } else if let Some(error_message) = &self.error_message {
            canvas.draw_paragraph(remaining_area, error_message, theme::ERROR);
        }
    }

    fn handle_input(&mut self, input: &InputEvent, chat: &ActiveChat) -> Vec<UiAction> {
        match input {
            InputEvent::Esc if self.step_job.is_pending() => self.step_job = UiJob::default(),
            _ if self.step_job.is_pending() => {}
            InputEvent::Esc if self.pages.len() == 1 => return skip_setup(chat),
            InputEvent::Esc => {
                self.pages.pop();
                self.error_message = None;
            }
            InputEvent::Paste(text) if self.pages.len() == 1 => {
                self.push_page(if text.contains("://") { SetupPage::for_url() } else { SetupPage::for_key() });
                return self.handle_input(input, chat);
            }
            _ if self.pages.last_mut().is_some_and(|page| page.handle_confirmation(input)) => {
                self.error_message = None;
                return self.submit_page(chat).unwrap_or_else(|error| self.show_error(&error));
            }
            _ => {}
        }
        Vec::new()
    }

    fn update(&mut self, chat: &ActiveChat) -> Vec<UiAction> {
        if let (Some(servers), Some(SetupPage::Methods(methods))) =
            (self.probe_job.take_result(), self.pages.first_mut())
        {
            methods.set_items(page::build_method_items(servers));
        }
        if let Some(source) = self.installed_source.as_ref().and_then(|receiver| receiver.borrow().clone()) {
            self.installed_source = None;
            self.pages.pop();
            self.start_local_server(source, chat);
        }
        let mut actions = Vec::new();
        match self.step_job.take_result() {
            Some(SetupStepResult::Probed(endpoint, probe_result)) => {
                self.handle_probe_result(*endpoint, probe_result, chat)
            }
            Some(SetupStepResult::ServerNotInstalled(source, installer)) => {
                self.push_page(SetupPage::Install(source, installer))
            }
            Some(SetupStepResult::Saved(model, warning)) => {
                let notice = warning.map_or_else(|| UiAction::info(format!("Ready, with {model}.")), UiAction::warning);
                actions.push(UiAction::Command(EngineCommand::SetModel(model.clone())));
                self.saved_model = Some((model, notice));
            }
            Some(SetupStepResult::Failed(error)) => return self.show_error(&error),
            None => {}
        }
        // Closing earlier would allow a message before the chat has a model. A busy chat rejects the change.
        if let Some((_, notice)) =
            self.saved_model.take_if(|(model, _)| chat.is_busy || chat.status.model.as_ref() == Some(model))
        {
            actions.extend([UiAction::Close, notice]);
        }
        actions
    }
}

impl SetupOverlay {
    fn new() -> Self {
        Self {
            pages: vec![SetupPage::Methods(SelectList::new(page::build_method_items(Vec::new())))],
            error_message: None,
            probe_job: UiJob::default(),
            step_job: UiJob::default(),
            progress: watch::channel(String::new()).1,
            installed_source: None,
            saved_model: None,
        }
    }

    fn push_page(&mut self, page: SetupPage) {
        self.pages.push(page);
        self.error_message = None;
    }

    fn show_error(&mut self, error: &anyhow::Error) -> Vec<UiAction> {
        self.error_message = Some(format!("{error:#}"));
        Vec::new()
    }

    /// Acts on the current page's selection or text.
    fn submit_page(&mut self, chat: &ActiveChat) -> Result<Vec<UiAction>> {
        let settings = &chat.settings;
        let Some(page) = self.pages.last() else { return Ok(Vec::new()) };
        match page {
            SetupPage::Methods(methods) => match methods.selected() {
                Some(SetupMethod::Key) => self.push_page(SetupPage::for_key()),
                Some(SetupMethod::Url) => self.push_page(SetupPage::for_url()),
                Some(SetupMethod::Local) => {
                    self.push_page(SetupPage::for_local_models(local::SuggestedModel::for_this_machine()))
                }
                Some(SetupMethod::RunningServer(server)) => self.select_server(server.clone(), chat),
                Some(SetupMethod::Skip) | None => return Ok(skip_setup(chat)),
            },
            SetupPage::Key(key) if key.text().contains("://") => {
                self.push_page(SetupPage::for_url_key(ModelEndpoint::from_compatible_url(key.text())?))
            }
            SetupPage::Key(key) => match ModelProvider::from_api_key(key.text()) {
                Some(provider) => {
                    self.probe_endpoint(ModelEndpoint::from_hosted_provider(settings, provider, key.text())?, chat)
                }
                None => self.push_page(SetupPage::for_issuer(key.text())),
            },
            SetupPage::Issuer(key, issuers) => match issuers.selected().copied().flatten() {
                Some(provider) => {
                    self.probe_endpoint(ModelEndpoint::from_hosted_provider(settings, provider, key)?, chat)
                }
                None => self.push_page(SetupPage::for_url()),
            },
            // Many servers list their models to anyone, so only the user knows whether a key is needed.
            SetupPage::Url(url) => {
                self.push_page(SetupPage::for_url_key(ModelEndpoint::from_compatible_url(url.text())?))
            }
            SetupPage::UrlKey(endpoint, key) => self.probe_endpoint(endpoint.clone().with_key(key.text()), chat),
            SetupPage::Models(endpoint, models) => {
                self.save_model(endpoint.clone(), models.selected().cloned().unwrap_or_default(), chat);
            }
            SetupPage::ModelName(endpoint, name) => {
                self.save_model(endpoint.clone(), name.text().trim().to_owned(), chat)
            }
            SetupPage::Local(suggestions) => match suggestions.selected().copied().flatten() {
                Some(suggestion) => self.start_local_server(ModelSource::Hub(suggestion.id.clone()), chat),
                None => self.push_page(SetupPage::for_local_name()),
            },
            SetupPage::LocalName(name) => self.start_local_server(ModelSource::parse(settings, name.text())?, chat),
            SetupPage::Install(source, Some(installer)) => {
                return Ok(vec![self.create_install_action(installer.clone(), source.clone(), chat)]);
            }
            SetupPage::Install(source, None) => {
                let source = source.clone();
                self.pages.pop();
                self.start_local_server(source, chat);
            }
        }
        Ok(Vec::new())
    }

    fn probe_endpoint(&mut self, endpoint: ModelEndpoint, chat: &ActiveChat) {
        let settings = chat.settings.clone();
        self.progress = watch::channel(format!("Trying {}…", endpoint.origin())).1;
        self.step_job = chat.waker.spawn(async move {
            let probe_result = endpoint.probe_models(&settings).await;
            SetupStepResult::Probed(Box::new(endpoint), probe_result)
        });
    }

    fn handle_probe_result(
        &mut self,
        endpoint: ModelEndpoint,
        probe_result: Result<ProbedEndpoint, EndpointProbeError>,
        chat: &ActiveChat,
    ) {
        match (probe_result, self.pages.last()) {
            (Ok(server), _) => self.select_server(server, chat),
            (Err(EndpointProbeError::NoModelList(_)), Some(SetupPage::UrlKey(..))) => {
                self.push_page(SetupPage::for_model_name(endpoint))
            }
            (Err(error), _) => self.error_message = Some(error.to_string()),
        }
    }

    fn select_server(&mut self, server: ProbedEndpoint, chat: &ActiveChat) {
        match server.default_model().map(str::to_owned) {
            Some(model_id) => self.save_model(server.endpoint, model_id, chat),
            None if server.models.is_empty() => self.push_page(SetupPage::for_model_name(server.endpoint)),
            None => self.push_page(SetupPage::for_models(server)),
        }
    }

    fn save_model(&mut self, endpoint: ModelEndpoint, model_id: String, chat: &ActiveChat) {
        let settings = chat.settings.clone();
        self.progress = watch::channel("Saving…".to_owned()).1;
        self.step_job = chat.waker.spawn_blocking(move || {
            endpoint
                .save_as_default(&settings, &model_id)
                .map_or_else(SetupStepResult::Failed, |(model, warning)| SetupStepResult::Saved(model, warning))
        });
    }

    fn start_local_server(&mut self, source: ModelSource, chat: &ActiveChat) {
        let (settings, waker) = (chat.settings.clone(), chat.waker.clone());
        let (progress_sender, progress_receiver) = watch::channel("Starting llama-server…".to_owned());
        self.progress = progress_receiver;
        self.step_job = chat.waker.spawn(async move {
            if local::find_server_executable(&settings).is_none() {
                return SetupStepResult::ServerNotInstalled(source, InstallCommand::find_available(&settings).await);
            }
            let mut report_progress = |state| {
                progress_sender.send_replace(state);
                waker.wake();
            };
            let result = source
                .start_server(&settings, &mut report_progress)
                .await
                .and_then(|()| setup::save_local_model(&settings, &source.model_id()));
            result.map_or_else(SetupStepResult::Failed, |model| SetupStepResult::Saved(model, None))
        });
    }

    fn create_install_action(&mut self, installer: InstallCommand, source: ModelSource, chat: &ActiveChat) -> UiAction {
        let (settings, waker) = (chat.settings.clone(), chat.waker.clone());
        let (sender, receiver) = watch::channel(None);
        self.installed_source = Some(receiver);
        UiAction::RunInTerminal(Box::new(move || {
            installer.run(&settings)?;
            sender.send_replace(Some(source));
            waker.wake();
            Ok(())
        }))
    }
}

fn skip_setup(chat: &ActiveChat) -> Vec<UiAction> {
    let notice = UiAction::info("No model is set up. Commands and ! still work, and /setup opens this screen again.");
    [UiAction::Close].into_iter().chain(chat.status.model.is_none().then_some(notice)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tui::snapshot::assert_overlay;

    fn create_overlay(page: SetupPage) -> SetupOverlay {
        let mut setup = SetupOverlay::new();
        setup.push_page(page);
        setup
    }

    #[test]
    fn the_first_page_lists_running_servers() {
        let endpoint = ModelEndpoint::from_compatible_url("127.0.0.1:11434").unwrap();
        let server = ProbedEndpoint { endpoint, label: "Ollama", models: vec!["qwen3.5:9b".into(), "gemma4".into()] };
        assert_overlay(
            "setup_ways",
            &mut create_overlay(SetupPage::Methods(SelectList::new(page::build_method_items(vec![server])))),
        );
    }

    #[test]
    fn masks_key_and_shows_error() {
        let mut page = SetupPage::for_key();
        page.handle_confirmation(&InputEvent::Paste("sk-ant-secret".into()));
        let error_message = Some("Anthropic answered 401: invalid x-api-key".to_owned());
        assert_overlay("setup_key", &mut SetupOverlay { error_message, ..create_overlay(page) });
    }

    #[test]
    fn local_models_show_requirements() {
        assert_overlay(
            "setup_local",
            &mut create_overlay(SetupPage::for_local_models(&local::SuggestedModel::all()[1])),
        );
    }

    #[test]
    fn shows_full_install_command() {
        let installer = InstallCommand(["brew", "install", "llama.cpp"].map(String::from).into());
        assert_overlay(
            "setup_install",
            &mut create_overlay(SetupPage::Install(ModelSource::Hub("a/b".into()), Some(installer))),
        );
    }
}
