//! Tests documents against LibreOffice, and OCR against tesseract.

use otto::protocol::{PermissionMode, PromptResponse, ToolOutcome};
use serde_json::json;

use crate::support::caller::{ToolCaller, assert_contains_in_order};
use crate::support::documents::{REPORT, TestPdfPage, create_pdf, create_png};
use crate::support::scratch::{CapturedOutput, ScratchEnvironment};

fn run_program(scratch: &ScratchEnvironment, program: &str, arguments: &[&str]) -> String {
    CapturedOutput::from(scratch.create_command(program).args(arguments).output().unwrap()).expect_success()
}

/// Converts `file` to `format` with LibreOffice, into the directory `saved`.
fn convert_with_libreoffice(scratch: &ScratchEnvironment, file: &str, format: &str) {
    run_program(scratch, "soffice", &["--headless", "--convert-to", format, "--outdir", "saved", file]);
}

fn create_caller_with_report(name: &str) -> ToolCaller {
    let mut caller = ToolCaller::new(PermissionMode::AcceptEdits);
    caller.scratch.write("graph.png", create_png(300, 120));
    caller.write_file(name, REPORT);
    caller
}

/// Renders `file` with LibreOffice, asserts that the image is present, and returns the text.
fn render_to_text(scratch: &ScratchEnvironment, file: &str) -> String {
    convert_with_libreoffice(scratch, file, "pdf");
    let image_list = run_program(scratch, "pdfimages", &["-list", "saved/report.pdf"]);
    assert_contains_in_order(&image_list.split_whitespace().collect::<Vec<_>>().join(" "), &[" image 300 120 "]);
    run_program(scratch, "pdftotext", &["-layout", "saved/report.pdf", "-"])
}

const TABLE_ROW: &str = "| orders_daily | 01234 | 2024-03-01 | 31 | $1,234.50 | 12.5% | =1+1 |";

#[test]
fn libreoffice_opens_a_document_and_otto_reads_what_it_saves() {
    let mut caller = create_caller_with_report("report.docx");
    assert_contains_in_order(
        &render_to_text(&caller.scratch, "report.docx"),
        &["Findings", "•", "Zürich", "2.", "Defer", "01234", "extract() >> load()"],
    );
    for format in ["docx", "doc", "odt", "rtf", "epub"] {
        convert_with_libreoffice(&caller.scratch, "report.docx", format);
    }
    for format in ["docx", "doc", "odt", "rtf", "pdf"] {
        let substrings =
            ["Findings", "Most are sensors", "Zürich", ". Defer the sensors", TABLE_ROW, "The slowest path"];
        assert_contains_in_order(&caller.read_file(&format!("saved/report.{format}")), &substrings);
    }
    assert_contains_in_order(
        &caller.read_file("saved/report.epub"),
        &["Findings", "Zürich", "| orders_daily | 01234 | 2024-03-01 |"],
    );

    caller.start_call("write", json!({"path": "saved/report.docx", "content": "Replaced"}));
    caller.chat.answer_approval(PromptResponse::Decline { note: None });
    caller.finish_call(ToolOutcome::Declined);
}

#[test]
fn libreoffice_calculates_a_workbook_and_otto_reads_what_it_saves() {
    let mut caller = create_caller_with_report("report.xlsx");
    assert_contains_in_order(
        &render_to_text(&caller.scratch, "report.xlsx"),
        &["01234", "2024-03-01", "$1,234.50", "12.5%", "=1+1", "775"],
    );
    for format in ["xlsx", "xls", "ods"] {
        convert_with_libreoffice(&caller.scratch, "report.xlsx", format);
        let substrings =
            ["# Runs", "| 01234 | 2024-03-01 | 31 | 1234.5 | 0.125 | =1+1 |", "| Total |  |  | 775 |", "# Notes"];
        assert_contains_in_order(&caller.read_file(&format!("saved/report.{format}")), &substrings);
    }
    assert_contains_in_order(&caller.read_file("saved/report.pdf"), &[TABLE_ROW]);
}

#[test]
fn libreoffice_shows_slides_and_otto_reads_what_it_saves() {
    let mut caller = create_caller_with_report("report.pptx");
    let slides = render_to_text(&caller.scratch, "report.pptx");
    assert_contains_in_order(&slides, &["Pipeline review", "\u{c}", "Findings", "\u{c}", "01234", "\u{c}", "Graph"]);
    assert!(slides.matches('\u{c}').count() == 4 && !slides.contains("budget"));
    for format in ["pptx", "odp"] {
        convert_with_libreoffice(&caller.scratch, "report.pptx", format);
        let substrings = [
            "# Slide 2",
            "Findings",
            "- Most are sensors",
            "**Notes:**",
            "Mention the budget.",
            "# Slide 3",
            TABLE_ROW,
        ];
        assert_contains_in_order(&caller.read_file(&format!("saved/report.{format}")), &substrings);
    }
}

#[test]
fn a_scan_is_recognised_a_few_pages_at_a_time() {
    let mut caller = ToolCaller::new(PermissionMode::Default);
    let create_text_page = |page| TestPdfPage::Text(format!("/F 20 Tf (Invoice number 470{page} was paid in full) Tj"));
    caller.scratch.write("text.pdf", create_pdf((1..=7).map(create_text_page)));
    run_program(&caller.scratch, "pdftoppm", &["-r", "120", "-gray", "-png", "text.pdf", "page"]);
    let create_scanned_page = |page| {
        TestPdfPage::Scan(image::open(caller.scratch.project.join(format!("page-{page}.png"))).unwrap().into_luma8())
    };
    caller.scratch.write("scan.pdf", create_pdf((1..=7).map(create_scanned_page)));

    let first_result = caller.read_file("scan.pdf");
    assert_contains_in_order(
        &first_result,
        &["Invoice number 4701 was paid in full", "4705", "[Page 6 is a scan, not yet read"],
    );
    let offset: usize = first_result.split_once("offset=").unwrap().1.split_once('.').unwrap().0.parse().unwrap();
    assert_contains_in_order(
        &caller.call_ok("read", json!({"path": "scan.pdf", "offset": offset})),
        &["4706", "# Page 7", "4707"],
    );
}
