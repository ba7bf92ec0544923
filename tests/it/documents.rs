//! Reading and writing documents, through the `read` and `write` tools.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use calamine::{Data, Reader};
use otto::protocol::{PermissionMode, PromptResponse, ToolOutcome};
use otto::settings::ChatFlags;
use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};
use serde_json::json;

use crate::support::caller::{ToolCaller, assert_contains_in_order};
use crate::support::documents::{REPORT, TestPdfPage, create_pdf, create_png, create_zip};
use crate::support::scratch::{OTTO, ScratchEnvironment};

fn create_caller() -> ToolCaller {
    let caller = ToolCaller::new(PermissionMode::AcceptEdits);
    caller.scratch.write("graph.png", create_png(40, 20));
    caller
}

fn read_document(name: &str, bytes: impl AsRef<[u8]>) -> String {
    let mut caller = create_caller();
    caller.scratch.write(name, bytes);
    caller.read_file(name)
}

#[test]
fn a_word_file_keeps_headings_lists_tables_and_images() {
    let mut caller = create_caller();
    caller.write_file("report.docx", REPORT);
    let expected_parts = [
        "# Findings",
        "**nightly**",
        "(https://example.com/runbook?a=1&b=2)",
        "- Retries hide slow tasks\n  - Most are sensors",
        "1. Raise the pool\n2. Defer",
        "| orders_daily | 01234 | 2024-03-01 |",
        "The task graph",
    ];
    assert_contains_in_order(&caller.read_file("report.docx"), &expected_parts);
}

#[test]
fn a_presentation_has_a_slide_per_heading_with_its_notes() {
    let mut caller = create_caller();
    caller.write_file("deck.PPTX", REPORT);
    let markdown = caller.read_file("deck.PPTX");
    assert_contains_in_order(
        &markdown,
        &["# Slide 2\n\n## Findings", "> **Notes:**\n> Mention the budget.", "# Slide 4", "task graph"],
    );
    assert!(!markdown.contains("Slide 5"));
}

#[test]
fn a_workbook_has_typed_cells_and_only_marked_formulas() {
    let mut caller = create_caller();
    caller.write_file("runs.xlsx", &format!("{REPORT}\n## Second\n\n| ok | id |\n|-|-|\n| true | `42` |\n"));
    let mut workbook = calamine::open_workbook_auto(caller.scratch.project.join("runs.xlsx")).unwrap();
    assert_eq!(workbook.sheet_names(), ["Runs", "Second", "Notes"]);
    let runs_sheet = workbook.worksheet_range("Runs").unwrap();
    let text = |text: &str| Data::String(text.to_owned());
    assert_eq!([&runs_sheet[(1, 1)], &runs_sheet[(1, 6)]], [&text("01234"), &text("=1+1")]);
    assert_eq!(runs_sheet[1][3..6], [31.0, 1234.5, 0.125].map(Data::Float));
    assert!(matches!(&runs_sheet[(1, 2)], Data::DateTime(day) if day.to_ymd_hms_milli() == (2024, 3, 1, 0, 0, 0, 0)));
    assert_eq!(workbook.worksheet_range("Second").unwrap()[1], [Data::Bool(true), text("42")]);
    let formulas = workbook.worksheet_formula("Runs").unwrap();
    assert_eq!(formulas.used_cells().map(|(.., formula)| formula.as_str()).collect::<Vec<_>>(), ["SUM(D2:D3)"]);
    assert_contains_in_order(
        &caller.read_file("runs.xlsx"),
        &["| Total |  |  | `=SUM(D2:D3)` |", "# Notes", "Raise the pool"],
    );
}

#[test]
fn characters_invalid_in_xml_do_not_corrupt_a_file() {
    let mut caller = create_caller();
    for name in ["a.docx", "a.xlsx", "a.pptx"] {
        caller.write_file(name, "\u{feff}# T\u{1b}\r\n\r\n| a |\r\n|-|\r\n| R&D \"x\"\u{8} 日本 |\r\n");
        assert_contains_in_order(&caller.read_file(name), &["R&D \"x\"", "日本"]);
    }
}

#[test]
fn what_cannot_be_written_is_refused_and_leaves_no_file() {
    let mut caller = create_caller();
    let cases = [
        ("a.xlsx", "a,b\n1,2\n", "needs a Markdown table"),
        ("b.xlsx", "|a|\n|-|\n|1|2|\n", "Line 3 has more cells"),
        ("c.pptx", "", "at least one slide"),
        ("d.docx", "![x](missing.png)", "missing.png"),
        ("e.pdf", "# Hello", "cannot write .pdf"),
    ];
    for (name, content, expected_error) in cases {
        assert_contains_in_order(
            &caller.call_failing("write", json!({"path": name, "content": content})),
            &[expected_error],
        );
        assert!(!caller.scratch.project.join(name).exists());
    }
}

#[test]
fn embedded_image_requires_read_permission() {
    let mut caller = create_caller();
    caller.scratch.write(".env", create_png(4, 4));
    caller.start_call("write", json!({"path": "out/leak.docx", "content": "![](../.env)"}));
    assert_contains_in_order(&caller.chat.answer_approval(PromptResponse::Decline { note: None }).reason, &[".env"]);
    caller.finish_call(ToolOutcome::Declined);
    assert!(!caller.scratch.project.join("out").exists());
}

#[test]
fn replacing_an_office_file_asks_once_anyone_else_has_saved_it() {
    let mut caller = create_caller();
    caller.write_file("report.docx", "First");
    caller.write_file("report.docx", "Second");
    // An editor that changes the archive in place keeps its comment.
    let file = fs::File::options().read(true).write(true).open(caller.scratch.project.join("report.docx")).unwrap();
    let mut archive = ::zip::ZipWriter::new_append(file).unwrap();
    archive.start_file("customXml/item1.xml", ::zip::write::SimpleFileOptions::default()).unwrap();
    archive.finish().unwrap();
    assert_contains_in_order(
        &caller.call_failing("write", json!({"path": "report.docx", "content": "Third"})),
        &["has changed since"],
    );
    caller.read_file("report.docx");
    caller.start_call("write", json!({"path": "report.docx", "content": "Third"}));
    let approval = caller.chat.answer_approval(PromptResponse::Decline { note: None });
    assert_contains_in_order(&approval.reason, &["Otto did not write report.docx", "formatting"]);
    caller.finish_call(ToolOutcome::Declined);
    assert_contains_in_order(&caller.read_file("report.docx"), &["Second"]);
    caller.start_call("write", json!({"path": "report.docx", "content": "Third"}));
    caller.chat.allow_once();
    caller.finish_call(ToolOutcome::Done);
    assert_contains_in_order(&caller.read_file("report.docx"), &["Third"]);
}

#[test]
fn every_sheet_is_read_with_formatted_dates_and_without_empty_ranges() {
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet().set_name("Runs").unwrap();
    sheet.write(0, 1, "March report").unwrap().write_row(2, 1, ["at", "took", "sum"]).unwrap();
    let timestamp = ExcelDateTime::parse_from_str("2024-03-01T13:05:00").unwrap();
    sheet.write_with_format(3, 1, &timestamp, &Format::new().set_num_format("dd/mm/yy hh:mm")).unwrap();
    sheet.write_with_format(3, 2, 1.25, &Format::new().set_num_format("[h]:mm")).unwrap();
    sheet.write(3, 3, 0.1 + 0.2).unwrap().write(1_048_575, 16_383, "stray").unwrap();
    workbook.add_worksheet().set_name("Old").unwrap().set_hidden(true).write(0, 0, "kept").unwrap();
    workbook.add_worksheet().set_name("Blank").unwrap();
    let expected_parts = [
        "March report\n\n| at | took | sum |  |",
        "| 2024-03-01 13:05:00 | 30:00:00 | 0.3 |  |\n|  |  |  | stray |",
        "# Old (hidden, A1:A1)\n\n| kept |",
        "# Blank (empty)",
    ];
    // Exports often carry the older format's extension.
    assert_contains_in_order(&read_document("Export.XLS", workbook.save_to_buffer().unwrap()), &expected_parts);
}

#[test]
fn paging_converts_once_and_again_when_the_file_changes() {
    let scratch = ScratchEnvironment::new();
    let counting_wrapper = scratch.write("../count", format!("#!/bin/sh\necho >> \"$0.log\"\nexec {OTTO} \"$@\"\n"));
    fs::set_permissions(&counting_wrapper, fs::Permissions::from_mode(0o755)).unwrap();
    let mut caller =
        ToolCaller::open(scratch.with_env("OTTO_PATH", counting_wrapper.to_str().unwrap()), ChatFlags::default());
    let rows: String = (1..=3000).map(|row| format!("| {row} |\n")).collect();
    caller.write_file("big.xlsx", &format!("# Long\n\n| n |\n|-|\n{rows}\n# Short\n\n| last |\n|-|\n"));
    assert_contains_in_order(&caller.read_file("big.xlsx"), &["| 1 |", "Short (A1:A1): 3006"]);
    assert_contains_in_order(
        &caller.call_ok("read", json!({"path": "big.xlsx", "offset": 3006})),
        &["# Short", "| last |"],
    );
    assert_eq!(caller.scratch.read("../count.log").len(), 1);
    caller.write_file("big.xlsx", "| new |\n|-|\n");
    assert_contains_in_order(&caller.read_file("big.xlsx"), &["| new |"]);
}

#[test]
fn a_pdf_is_read_page_by_page_with_its_tables() {
    let table = "(dag) Tj 150 0 Td (runs) Tj -150 -14 Td (orders) Tj 150 0 Td (31) Tj";
    let pages =
        ["(First line) Tj (second line) ' 0 0 (third line) \"", table].map(|text| TestPdfPage::Text(text.to_owned()));
    let expected =
        "# Page 1\n\nFirst line\nsecond line\nthird line\n\n# Page 2\n\n| dag | runs |\n|---|---|\n| orders | 31 |";
    assert_contains_in_order(&read_document("a.pdf", create_pdf(pages)), &[expected]);
}

#[test]
fn a_pdf_that_only_restricts_printing_is_read() {
    assert_contains_in_order(
        &read_document("a.pdf", include_bytes!("../fixtures/restricted.pdf")),
        &["Quarterly figures"],
    );
}

#[test]
fn without_ocr_a_scan_is_shown_or_else_says_what_to_install() {
    let scratch = ScratchEnvironment::new().with_env("PATH", "/nowhere");
    let path = scratch.write("scan.pdf", create_pdf([TestPdfPage::Scan(image::GrayImage::new(60, 80))]));
    let (settings, runtime) = (scratch.load_settings(ChatFlags::default()), tokio::runtime::Runtime::new().unwrap());
    let read_scan = |accepts_images| {
        let cancel = &Default::default();
        let request =
            otto::documents::DocumentRequest { path: &path, start_line: 1, accepts_images, cancel_token: cancel };
        runtime.block_on(otto::documents::read_document(&settings, request)).unwrap()
    };
    let document = read_scan(true);
    assert_contains_in_order(&document.markdown, &["[Page 1 is a scan, shown as image 1.]"]);
    assert_eq!(document.images.iter().map(|image| image.media_type.as_str()).collect::<Vec<_>>(), ["image/png"]);
    assert_contains_in_order(&read_scan(false).markdown, &["apt install tesseract-ocr poppler-utils", "brew install"]);
}

#[test]
fn opendocument_slides_come_with_their_notes() {
    let content = r#"<o:document><o:body><d:page><d:frame p:class="title"><d:text-box><t:p>R&amp;D</t:p></d:text-box>
        </d:frame><t:list><t:list-item><t:p>a<t:s t:c="2"/>b</t:p></t:list-item></t:list>
        <p:notes><d:frame><t:p>Say it slowly</t:p></d:frame></p:notes></d:page></o:body></o:document>"#;
    let expected = "# Slide 1\n\n## R&D\n\n- a  b\n\n> **Notes:**\n> Say it slowly";
    assert_contains_in_order(&read_document("a.odp", create_zip(&[("content.xml", content)])), &[expected]);
}

#[test]
fn an_epub_is_read_in_the_order_of_its_spine() {
    let package_xml = r#"<package><manifest><item id="a" href="text/a%20b.xhtml"/><item id="z" href="../z.xhtml"/></manifest>
        <spine><itemref idref="z"/><itemref idref="a"/></spine></package>"#;
    let epub = create_zip(&[
        ("META-INF/container.xml", r#"<container><rootfile full-path="book/index.opf"/></container>"#),
        ("book/index.opf", package_xml),
        ("book/text/a b.xhtml", "<html><head><title/></head><body><h1>Second</h1></body></html>"),
        ("z.xhtml", "<h1>First</h1><p>Once</p>"),
    ]);
    assert_contains_in_order(&read_document("a.epub", epub), &["# First\n\nOnce\n\n# Second"]);
}

#[test]
fn parquet_shows_its_types_and_real_values() {
    let expected_parts = [
        "2 rows. Columns: dag (string), day (date), started (timestamp), cost (decimal(8,2)), drift (double), tags (list)",
        r#"| orders\|daily | 2024-03-01 | 2024-03-01 12:00:00.5 | -1.50 | -2.5 | ["a", "b"] |"#,
        "|  | 1969-12-31 |  | 0.05 | 0.0 | [] |",
    ];
    assert_contains_in_order(
        &read_document("runs.parquet", include_bytes!("../fixtures/runs.parquet")),
        &expected_parts,
    );
}

#[test]
fn rtf_is_read_under_either_name() {
    for name in ["a.rtf", "a.doc"] {
        assert_contains_in_order(&read_document(name, r"{\rtf1\ansi Caf\'e9\par}"), &["Café"]);
    }
}

#[test]
fn damaged_documents_get_a_clear_error_and_the_chat_goes_on() {
    let mut caller = create_caller();
    caller.write_file("whole.docx", REPORT);
    let intact_bytes = fs::read(caller.scratch.project.join("whole.docx")).unwrap();
    for extension in ["pdf", "docx", "xlsx", "pptx", "odt", "ods", "rtf", "epub", "parquet"] {
        let name = format!("half.{extension}");
        caller.scratch.write(&name, &intact_bytes[..intact_bytes.len() / 2]);
        assert_contains_in_order(
            &caller.call_failing("read", json!({"path": name})),
            &[&name, "damaged", "Export it again"],
        );
    }
    let nested_xml = format!("<body>{}{}</body>", "<a>".repeat(200_000), "</a>".repeat(200_000));
    caller.scratch.write("deep.odt", create_zip(&[("content.xml", &nested_xml)]));
    assert_contains_in_order(&caller.call_failing("read", json!({"path": "deep.odt"})), &["damaged"]);
    assert_contains_in_order(&caller.read_file("whole.docx"), &["# Findings"]);
}

#[test]
fn encrypted_documents_are_reported_as_encrypted() {
    let mut caller = create_caller();
    let office_bytes = include_bytes!("../fixtures/locked.xlsx").to_vec();
    let files = [
        ("a.pdf", include_bytes!("../fixtures/locked.pdf").to_vec()),
        ("a.xlsx", office_bytes.clone()),
        ("a.docx", office_bytes),
        ("a.odt", create_zip(&[("META-INF/manifest.xml", "<manifest:encryption-data/>")])),
    ];
    for (name, bytes) in files {
        caller.scratch.write(name, bytes);
        assert_contains_in_order(
            &caller.call_failing("read", json!({"path": name})),
            &["encrypted", "without the password"],
        );
    }
}

#[test]
fn empty_and_oversized_files_and_fifos_are_refused_unread() {
    let mut caller = create_caller();
    caller.scratch.write("empty.pdf", "");
    fs::File::create(caller.scratch.project.join("huge.xlsx")).unwrap().set_len(600 << 20).unwrap();
    assert!(caller.scratch.create_command("mkfifo").arg("pipe.docx").status().unwrap().success());
    for (name, expected_error) in
        [("empty.pdf", "is empty"), ("huge.xlsx", "500 MB"), ("pipe.docx", "not an ordinary file")]
    {
        assert_contains_in_order(&caller.call_failing("read", json!({"path": name})), &[expected_error]);
    }
}
