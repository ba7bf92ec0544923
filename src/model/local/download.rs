//! Download progress. `llama-server` reports it only to a terminal, so this module polls the files that it writes.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;

use crate::settings::Settings;
use crate::text::format_download_size;

pub(super) struct DownloadMonitor {
    blob_directory: PathBuf,
    listing_url: String,
    /// Each file's total size by hash. Fetched when a download is first detected.
    total_sizes: Option<BTreeMap<String, u64>>,
    /// The downloaded size by hash of each file that was seen incomplete.
    downloaded_bytes: BTreeMap<String, u64>,
}

impl DownloadMonitor {
    /// Locates the cache directory of the Hugging Face model `name`. Does no I/O.
    pub fn new(settings: &Settings, name: &str) -> Self {
        let (env, repository) = (&settings.env, name.split(':').next().unwrap_or(name));
        // In llama.cpp's own order.
        let cache_variables = [
            ("LLAMA_CACHE", ""),
            ("HF_HUB_CACHE", ""),
            ("HUGGINGFACE_HUB_CACHE", ""),
            ("HF_HOME", "hub"),
            ("XDG_CACHE_HOME", "huggingface/hub"),
        ];
        let cache_directory = cache_variables
            .iter()
            .find_map(|(variable, subdirectory)| Some(env.get_path(variable)?.join(subdirectory)));
        let cache_directory = cache_directory.unwrap_or_else(|| settings.paths.home.join(".cache/huggingface/hub"));
        let hub_url = env.get("MODEL_ENDPOINT").or(env.get("HF_ENDPOINT")).unwrap_or("https://huggingface.co");
        Self {
            blob_directory: cache_directory.join(format!("models--{}/blobs", repository.replace('/', "--"))),
            listing_url: format!("{}/api/models/{repository}/tree/main?recursive=true", hub_url.trim_end_matches('/')),
            total_sizes: None,
            downloaded_bytes: BTreeMap::new(),
        }
    }

    /// As in "1.2 GB of 6.0 GB (20%)". None while nothing is being downloaded.
    pub async fn poll_progress(&mut self) -> Option<String> {
        let partial_files: BTreeMap<_, _> = (self.blob_directory.read_dir().ok()?.flatten())
            .filter_map(|file| {
                let hash = file.file_name().to_str()?.strip_suffix(".downloadInProgress")?.to_owned();
                Some((hash, file.metadata().ok()?.len()))
            })
            .collect();
        if partial_files.is_empty() {
            return None;
        }
        if self.total_sizes.is_none() {
            self.total_sizes = Some(fetch_file_sizes(&self.listing_url).await.unwrap_or_default());
        }
        let get_total_size = |hash: &String| self.total_sizes.as_ref()?.get(hash).copied();
        for (hash, bytes) in &mut self.downloaded_bytes {
            *bytes = get_total_size(hash).unwrap_or(*bytes);
        }
        self.downloaded_bytes.extend(partial_files);
        let downloaded_total: u64 = self.downloaded_bytes.values().sum();
        Some(
            match self
                .downloaded_bytes
                .keys()
                .map(get_total_size)
                .sum::<Option<u64>>()
                .filter(|total| *total >= downloaded_total.max(1))
            {
                Some(total) => format!(
                    "{} of {} ({}%)",
                    format_download_size(downloaded_total),
                    format_download_size(total),
                    downloaded_total * 100 / total
                ),
                None => format_download_size(downloaded_total),
            },
        )
    }
}

async fn fetch_file_sizes(listing_url: &str) -> Option<BTreeMap<String, u64>> {
    let request = crate::http::client_builder().build().ok()?.get(listing_url).timeout(Duration::from_secs(5));
    let files: Vec<Value> = request.send().await.ok()?.json().await.ok()?;
    let parse_entry = |file: &Value| Some((file["lfs"]["oid"].as_str()?.to_owned(), file["size"].as_u64()?));
    Some(files.iter().filter_map(parse_entry).collect())
}
