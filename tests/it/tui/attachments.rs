//! Files, lines and images in a message.

use std::path::PathBuf;

use super::*;

fn write_png(scratch: &ScratchEnvironment, name: &str) -> PathBuf {
    let path = scratch.project.join(name);
    image::RgbImage::new(4, 4).save(&path).unwrap();
    path
}

#[test]
fn picked_file_becomes_an_attachment_and_the_model_gets_only_its_path() {
    let (model, scratch, mut terminal) = open_chat([ModelStep::text("Seen.")]);
    let path = scratch.write("dags/sales_etl.py", "its content");
    scratch.write("notes.md", "");
    terminal.type_text("Explain @");
    terminal.wait_for_text("notes.md");
    terminal.type_text("slet");
    terminal.press_key(TerminalKey::Enter);
    assert!(terminal.wait_for_text("sales_etl.py ×").contains("› Explain @dags/sales_etl.py"));
    run_turn(&mut terminal, "please", "Seen.");
    assert!(
        model.wait_for_turn(0).contains_text(path.to_str().unwrap())
            && !model.wait_for_turn(0).contains_text("its content")
    );
}

#[test]
fn lines_are_attached_with_their_numbers_and_removed_by_click_or_key() {
    let (model, scratch, mut terminal) = open_chat([ModelStep::text("Seen.")]);
    scratch.write("dags/etl.py", (1..=40).map(|line_number| format!("code_{line_number}\r\n")).collect::<String>());
    terminal.type_text("@etl.py:1-2 @etl.py:3 ");
    terminal.wait_until("both", |screen| {
        screen.contains("etl.py:1-2 · 2 lines ×") && screen.contains("etl.py:3 · 1 line ×")
    });
    terminal.click_text("×");
    terminal.wait_for_absence("etl.py:3");
    terminal.press_key(TerminalKey::Ctrl('x'));
    terminal.wait_for_absence("etl.py");
    terminal.submit_text("@etl.py:90-99 what?");
    terminal.wait_for_text("etl.py has only 40 lines");
    terminal.press_key(TerminalKey::Ctrl('u'));
    run_turn(&mut terminal, "Is @task right in @etl.py:15-28?", "etl.py:15-28 · 14 lines");
    let sent_text = model.wait_for_turn(0).get_last_user_text();
    assert!(
        sent_text.contains("15\tcode_15\n") && sent_text.contains("28\tcode_28") && !sent_text.contains("code_29"),
        "{sent_text}"
    );
}

#[test]
fn images_come_by_drag_or_command_up_to_five_and_need_text() {
    let (model, scratch, mut terminal) = open_chat([ModelStep::text("Seen.")]);
    terminal.paste_text(&format!("'{}' ", write_png(&scratch, "a shot.png").display()));
    terminal.wait_for_text("a shot.png · image ×");
    terminal.press_key(TerminalKey::Enter);
    terminal.wait_for_text("needs some text");
    for number in 2..=6 {
        write_png(&scratch, &format!("{number}.png"));
        terminal.submit_text(&format!("/image {number}.png"));
    }
    terminal.wait_for_text("up to 5 images");
    run_turn(&mut terminal, "What are these?", "Seen.");
    assert_eq!(model.wait_for_turn(0).body.to_string().matches("data:image/png").count(), 5);
}

#[test]
fn a_model_that_takes_no_images_says_so_when_one_is_attached() {
    let listing = json!({"data": [{"id": "test-model", "architecture": {"input_modalities": ["text"]}}]});
    let model = FakeModel::new([]).with_get_response("/v1/models", listing);
    let scratch = model.create_scratch(TestWireFormat::Chat);
    write_png(&scratch, "a.png");
    let mut terminal = TestTerminal::open_chat(&scratch, &[]);
    terminal.submit_text("/image a.png");
    assert!(!terminal.wait_for_text("test-model takes no images").contains('×'));
}
