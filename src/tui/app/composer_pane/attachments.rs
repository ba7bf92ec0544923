//! Loads mentions, images and the clipboard in background jobs, and returns the results in request order.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Result, anyhow};
use tokio::runtime::Handle;

use crate::model;
use crate::protocol::ModelRef;
use crate::settings::Paths;
use crate::tui::app::session::ChatSession;
use crate::tui::composer::{self, FileIndex, FileMention, ResolvedInput};
use crate::tui::job::UiJob;

const MAX_MENTION_COUNT: usize = 200;

/// The jobs whose results have not been taken, oldest first.
#[derive(Default)]
pub struct AttachmentLoader(VecDeque<UiJob<Vec<Result<ResolvedInput>>>>);

impl AttachmentLoader {
    pub fn is_idle(&self) -> bool {
        self.0.is_empty()
    }

    /// Resolves up to `MAX_MENTION_COUNT` of `mentions`, and initializes `index` if one of them needs it.
    pub fn load_mentions(
        &mut self,
        mentions: Vec<FileMention>,
        index: Arc<OnceLock<FileIndex>>,
        session: &ChatSession,
    ) {
        self.spawn_job(session, move |paths| {
            let resolve =
                |mention: &FileMention| mention.resolve(paths, || index.get_or_init(|| FileIndex::build(paths)));
            mentions.iter().take(MAX_MENTION_COUNT).filter_map(|mention| resolve(mention).transpose()).collect()
        });
    }

    /// Loads the clipboard's image or text.
    pub fn load_clipboard(&mut self, session: &ChatSession) {
        self.spawn_job(session, |_| vec![composer::read_clipboard()]);
    }

    /// Loads the image at `path_text`, which may be typed or quoted by a drag and drop.
    pub fn load_image(&mut self, path_text: &str, session: &ChatSession) {
        let image_paths = composer::parse_image_paths(path_text)
            .unwrap_or_else(|| vec![path_text.trim_matches(['@', '"', '\'']).into()]);
        self.spawn_job(session, move |paths| {
            image_paths.iter().map(|path| composer::load_image(&resolve_path(paths, path))).collect()
        });
    }

    /// Loads `image_paths` if they all exist. Otherwise the result is `pasted_text`.
    pub fn load_pasted_images(&mut self, image_paths: Vec<PathBuf>, pasted_text: String, session: &ChatSession) {
        self.spawn_job(session, move |paths| {
            let image_paths: Vec<_> = image_paths.iter().map(|path| resolve_path(paths, path)).collect();
            match image_paths.iter().all(|path| path.exists()) {
                true => image_paths.iter().map(|path| composer::load_image(path)).collect(),
                false => vec![Ok(ResolvedInput::Text(pasted_text))],
            }
        });
    }

    /// Returns the results of the jobs before the first unfinished one.
    pub fn take_results(&mut self) -> Vec<Result<ResolvedInput>> {
        let mut results = Vec::new();
        while let Some(job) = self.0.front_mut() {
            results.extend(job.take_result().into_iter().flatten());
            if job.is_pending() {
                break;
            }
            self.0.pop_front();
        }
        results
    }

    /// Runs `resolve_inputs`. If it loads an image that the chat's model does not accept, the result is one error.
    fn spawn_job(
        &mut self,
        session: &ChatSession,
        resolve_inputs: impl FnOnce(&Paths) -> Vec<Result<ResolvedInput>> + Send + 'static,
    ) {
        let settings = session.settings().clone();
        let status = session.chat().map_or_default(|chat| chat.status.clone());
        self.0.push_back(session.waker().spawn_blocking(move || {
            let results = resolve_inputs(&settings.paths);
            let has_image = results.iter().flatten().any(ResolvedInput::is_image);
            let server_accepts_images =
                |model: &ModelRef| Handle::current().block_on(model::accepts_images(&settings, model));
            match &status.model {
                Some(model) if has_image && !(status.accepts_images && server_accepts_images(model)) => {
                    vec![Err(anyhow!("{} takes no images. Choose a model that does with /model", model.id))]
                }
                _ => results,
            }
        }));
    }
}

fn resolve_path(paths: &Paths, path: &Path) -> PathBuf {
    Some(paths.cwd.join(path)).filter(|path| path.exists()).unwrap_or_else(|| paths.to_absolute(path))
}
