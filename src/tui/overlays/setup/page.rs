//! The pages of the setup wizard. Each has a prompt and one list or text field.

use crate::model::local::{InstallCommand, LLAMA_RELEASES_URL, ModelSource, SuggestedModel};
use crate::model::setup::ProbedEndpoint;
use crate::model::{ModelEndpoint, ModelProvider};
use crate::tui::overlays::prelude::*;

pub(super) enum SetupPage {
    Methods(SelectList<SetupMethod>),
    Key(TextField),
    /// For a key whose prefix does not identify its provider. `None` is any other provider.
    Issuer(String, SelectList<Option<&'static ModelProvider>>),
    Url(TextField),
    UrlKey(ModelEndpoint, TextField),
    Models(ModelEndpoint, SelectList<String>),
    ModelName(ModelEndpoint, TextField),
    /// `None` is a model that the user names.
    Local(SelectList<Option<&'static SuggestedModel>>),
    LocalName(TextField),
    Install(ModelSource, Option<InstallCommand>),
}

pub(super) enum SetupMethod {
    Key,
    Url,
    Local,
    RunningServer(ProbedEndpoint),
    Skip,
}

/// Lists the setup methods. Running servers follow the fixed ones, so that a late probe result does not shift those
/// rows.
pub(super) fn build_method_items(running_servers: Vec<ProbedEndpoint>) -> Vec<SelectItem<SetupMethod>> {
    let create_server_item = |server: ProbedEndpoint| {
        let models = match server.models.as_slice() {
            [model] => model.clone(),
            models => format!("{} models", models.len()),
        };
        let (label, address) = (server.label.trim_start_matches("The "), server.endpoint.origin());
        create_item(
            SetupMethod::RunningServer(server),
            format!("Use the running {label}"),
            format!("{address}, {models}"),
        )
    };
    let fixed_items = [
        create_item(SetupMethod::Key, "Paste an API key", "Anthropic, OpenAI, Gemini or OpenRouter"),
        create_item(SetupMethod::Url, "Connect to a URL", "Any OpenAI-compatible server"),
        create_item(SetupMethod::Local, "Run a model on this machine", "No account, and nothing leaves it"),
    ];
    let skip_item = create_item(SetupMethod::Skip, "Skip for now", "Whatever needs no model still works");
    fixed_items.into_iter().chain(running_servers.into_iter().map(create_server_item)).chain([skip_item]).collect()
}

fn create_item<T>(value: T, label: impl Into<String>, detail: impl Into<String>) -> SelectItem<T> {
    SelectItem::new(value, label.into()).with_detail(Span::styled(detail.into(), theme::DIM))
}

impl SetupPage {
    pub fn for_key() -> Self {
        Self::Key(TextField::new("API key").with_mask())
    }

    /// Asks which hosted provider issued `key`.
    pub fn for_issuer(key: &str) -> Self {
        let hosted_providers = ModelProvider::ALL.into_iter().filter(|provider| provider.is_hosted());
        let items = hosted_providers.map(|provider| SelectItem::new(Some(provider), provider.label));
        Self::Issuer(
            key.to_owned(),
            SelectList::new(items.chain([create_item(None, "Another provider", "By its URL")])),
        )
    }

    pub fn for_url() -> Self {
        Self::Url(TextField::new("http://localhost:8000/v1"))
    }

    /// Asks for the optional API key of `endpoint`.
    pub fn for_url_key(endpoint: ModelEndpoint) -> Self {
        Self::UrlKey(endpoint, TextField::new("API key, or Enter for none").with_mask())
    }

    /// Lists the models of `server`.
    pub fn for_models(server: ProbedEndpoint) -> Self {
        Self::Models(
            server.endpoint,
            SelectList::new(server.models.into_iter().map(|id| SelectItem::new(id.clone(), id))).with_filter(),
        )
    }

    /// Asks for a model id, when `endpoint` lists none.
    pub fn for_model_name(endpoint: ModelEndpoint) -> Self {
        Self::ModelName(endpoint, TextField::new("The model's id"))
    }

    /// Lists the suggested local models, with `recommended` selected.
    pub fn for_local_models(recommended: &SuggestedModel) -> Self {
        let suggestion_items = SuggestedModel::all().iter().map(|model| {
            let fit_label = if model.id == recommended.id { ", the best fit here" } else { "" };
            let requirements =
                format!("{} GB download, for {} GB of memory{fit_label}", model.download_gb, model.memory_gb);
            create_item(Some(model), &model.name, requirements)
        });
        let mut list = SelectList::new(suggestion_items.chain([create_item(
            None,
            "Another model",
            "A GGUF file or a Hugging Face name",
        )]));
        list.select_first(|model| model.is_some_and(|model| model.id == recommended.id));
        Self::Local(list)
    }

    pub fn for_local_name() -> Self {
        Self::LocalName(TextField::new("~/models/model.gguf or owner/repository:Q4_K_M"))
    }

    /// Passes `input` to the page's control, and returns whether it confirmed the page.
    pub fn handle_confirmation(&mut self, input: &InputEvent) -> bool {
        let allows_empty_input = matches!(self, Self::UrlKey(..) | Self::Install(..));
        self.get_control().is_some_and(|control| control.handle_confirmation(input))
            || allows_empty_input && *input == InputEvent::Enter
    }

    /// Draws the page, and returns the area below it.
    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect) -> Rect {
        let (question, detail) = self.get_prompt_text();
        let mut remaining_area = canvas.draw_paragraph(area, question, theme::BOLD);
        remaining_area = canvas.draw_paragraph(remaining_area, &detail, theme::DIM);
        take_top(&mut remaining_area, 1);
        if let Self::Install(_, Some(installer)) = self {
            remaining_area =
                canvas.draw_paragraph(remaining_area, &format!("$ {}", installer.to_shell_string()), theme::ACCENT);
        } else if let Some(control) = self.get_control() {
            let row_count = control.count_rows().min(remaining_area.height.saturating_sub(3).max(1));
            control.draw_control(canvas, take_top(&mut remaining_area, row_count));
        }
        take_top(&mut remaining_area, 1);
        remaining_area
    }

    fn get_prompt_text(&self) -> (&'static str, String) {
        const KEY_STORAGE_NOTE: &str = "It is tried at once, and kept in a file that only you can read.";
        match self {
            Self::Methods(_) => ("Which model should Otto use?", "Any model that can call tools will do.".into()),
            Self::Key(key) => match ModelProvider::from_api_key(key.text()) {
                Some(provider) => {
                    ("Paste your API key", format!("This key goes to {}. {KEY_STORAGE_NOTE}", provider.label))
                }
                None => ("Paste your API key", KEY_STORAGE_NOTE.into()),
            },
            Self::Issuer(..) => ("Who issued this key?", "It is sent to that provider alone.".into()),
            Self::Url(_) => ("Where is the server?", "Its base URL, which usually ends in /v1.".into()),
            Self::UrlKey(endpoint, _) => {
                ("Does the server need a key?", format!("It goes to {}. {KEY_STORAGE_NOTE}", endpoint.origin()))
            }
            Self::Models(..) => ("Which model?", "/model changes it later.".into()),
            Self::ModelName(endpoint, _) => {
                ("Which model?", format!("{} lists none. Name one, or go back and check the URL.", endpoint.origin()))
            }
            Self::Local(_) => (
                "Which model should run here?",
                "It is downloaded once, from Hugging Face. Otto starts llama-server for it, and stops that on exit."
                    .into(),
            ),
            Self::LocalName(_) => {
                ("Which model should run here?", "The path of a GGUF file, or a Hugging Face name.".into())
            }
            Self::Install(_, Some(_)) => ("llama-server is not installed", "Enter runs this to install it.".into()),
            Self::Install(_, None) => (
                "llama-server is not installed",
                format!(
                    "No package manager here has it. Put it on your PATH from {LLAMA_RELEASES_URL} and press Enter."
                ),
            ),
        }
    }

    fn get_control(&mut self) -> Option<&mut dyn PageControl> {
        Some(match self {
            Self::Methods(list) => list,
            Self::Issuer(_, list) => list,
            Self::Models(_, list) => list,
            Self::Local(list) => list,
            Self::Key(field) | Self::Url(field) | Self::LocalName(field) => field,
            Self::UrlKey(_, field) | Self::ModelName(_, field) => field,
            Self::Install(..) => return None,
        })
    }
}

trait PageControl {
    fn handle_confirmation(&mut self, input: &InputEvent) -> bool;

    fn count_rows(&self) -> u16;

    fn draw_control(&mut self, canvas: &mut Canvas, area: Rect);
}

impl<T> PageControl for SelectList<T> {
    fn handle_confirmation(&mut self, input: &InputEvent) -> bool {
        matches!(self.handle_input(input), ListResponse::Confirmed)
    }

    fn count_rows(&self) -> u16 {
        self.measure_height()
    }

    fn draw_control(&mut self, canvas: &mut Canvas, area: Rect) {
        self.draw(canvas, area);
    }
}

impl PageControl for TextField {
    fn handle_confirmation(&mut self, input: &InputEvent) -> bool {
        !self.handle_input(input) && *input == InputEvent::Enter && !self.text().trim().is_empty()
    }

    fn count_rows(&self) -> u16 {
        1
    }

    fn draw_control(&mut self, canvas: &mut Canvas, area: Rect) {
        self.draw(canvas, area);
    }
}
