//! The `read` tool: a page of a text or a document, or an image.

use std::io::{BufRead, BufReader, Cursor};

use anyhow::{Result, ensure};
use async_trait::async_trait;
use encoding_rs::{Encoding, UTF_8};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::files::{PageRequest, TargetPath, TextFile, TextPage, load_versions, run_blocking};
use super::{PreparedCall, ReadOnlyContext, Tool, ToolContext, ToolOutput, build_spec, parse_arguments};
use crate::documents::{self, DocumentRequest, image};
use crate::protocol::{FileVersion, ToolSpec};
use crate::secrets::Syntax;
use crate::text::{format_size, is_binary};

pub struct ReadTool;

#[derive(Deserialize, JsonSchema)]
struct ReadArguments {
    path: String,
    #[serde(flatten)]
    window: PageRequest,
}

#[async_trait]
impl Tool for ReadTool {
    fn name(&self) -> &str {
        "read"
    }

    fn get_spec(&self) -> ToolSpec {
        let description =
            "Read a page of a text file, a document (PDF, Office, EPUB, Parquet) as Markdown, or an image.";
        build_spec::<ReadArguments>(self.name(), description)
    }

    fn is_available_to_workers(&self) -> bool {
        true
    }

    async fn prepare_call(&self, arguments: Value, context: &ReadOnlyContext) -> Result<PreparedCall> {
        let ReadArguments { path, window: page_request } = parse_arguments(arguments)?;
        let target = TargetPath::new(context, &path)?;
        Ok(PreparedCall::new(target.display_path.clone(), target.get_read_effects(), move |context, _| async move {
            if documents::is_document(&target.path) {
                read_document(&target, page_request, &context).await
            } else if image::is_image(&target.path) {
                run_blocking(&context, move |context| read_image(&target, &context)).await
            } else {
                run_blocking(&context, move |context| read_text(&target, page_request, &context)).await
            }
        }))
    }
}

fn read_text(target: &TargetPath, page_request: PageRequest, context: &ToolContext) -> Result<ToolOutput> {
    // Loaded first, so that a change during the read counts as unread.
    let version = context.workspace.observed_files.load_version(target)?;
    let page = read_page(target, page_request, context)?;
    Ok(create_output(page, version, context))
}

fn read_page(target: &TargetPath, page_request: PageRequest, context: &ToolContext) -> Result<TextPage> {
    let redactor = context.get_output_redactor().map(|redactor| (redactor, target.get_syntax()));
    let mut reader = BufReader::with_capacity(64 << 10, target.open_file()?);
    let length = reader.get_ref().metadata()?.len();
    match Encoding::for_bom(reader.fill_buf()?) {
        Some((encoding, bom_length)) if encoding == UTF_8 => reader.consume(bom_length),
        Some(_) => {
            return page_request.read_page(Cursor::new(TextFile::from_target(target)?.body), redactor, &context.cancel);
        }
        None => {}
    }
    let display_path = &target.display_path;
    ensure!(
        !is_binary(reader.fill_buf()?),
        "{display_path} is a binary file of {}. Inspect it with a command.",
        format_size(length)
    );
    page_request.read_page(reader, redactor, &context.cancel)
}

/// A partial page may not show what changed, so it does not clear a conflict that the model has not been told of.
fn create_output(page: TextPage, version: Option<FileVersion>, context: &ToolContext) -> ToolOutput {
    let observed_files = &context.workspace.observed_files;
    let version = version.filter(|version| page.is_whole || !observed_files.has_unreported_conflict(version));
    ToolOutput { file_versions: Vec::from_iter(version), ..page.text.into() }
}

fn read_image(target: &TargetPath, context: &ToolContext) -> Result<ToolOutput> {
    target.open_file()?;
    ensure!(
        context.accepts_images,
        "{} is an image, and this model takes none. The user can switch with /model.",
        target.display_path
    );
    Ok(ToolOutput {
        images: vec![image::load_image(&target.path)?],
        ..format!("The image {}.", target.display_path).into()
    })
}

async fn read_document(target: &TargetPath, page_request: PageRequest, context: &ToolContext) -> Result<ToolOutput> {
    target.open_file()?;
    let version = load_versions(context, vec![target.path.clone()]).await?.pop();
    let request = DocumentRequest {
        path: &target.path,
        start_line: usize::try_from(page_request.offset.unwrap_or(1)).unwrap_or(1).max(1),
        accepts_images: context.accepts_images,
        cancel_token: &context.cancel,
    };
    let document = documents::read_document(&context.workspace.settings, request).await?;
    let redactor = context.get_output_redactor().map(|redactor| (redactor, Syntax::Unknown));
    let mut page = page_request.read_page(Cursor::new(document.markdown.as_bytes()), redactor, &context.cancel)?;
    if let Some(table_of_contents) = document.outline.filter(|_| !page.is_whole) {
        page.text += &format!("\n{table_of_contents}");
    }
    Ok(ToolOutput { images: document.images, ..create_output(page, version, context) })
}
