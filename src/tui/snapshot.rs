//! Renders screens as text for snapshot tests.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::canvas::{Canvas, get_row_text};
use super::overlays::Overlay;

/// Returns the text that `draw` produces on a `width` by `height` buffer.
pub fn render_screen(width: u16, height: u16, draw: impl FnOnce(&mut Canvas, Rect)) -> String {
    let area = Rect::new(0, 0, width, height);
    let mut buffer = Buffer::empty(area);
    draw(&mut Canvas::new(&mut buffer), area);
    (0..height).map(|y| get_row_text(&buffer, y) + "\n").collect()
}

/// Compares a narrow and a wide screen with `snapshots/NAME.snap`, and draws tiny ones, which must not panic.
pub fn assert_screens(name: &str, mut draw: impl FnMut(&mut Canvas, Rect)) {
    let screens = [(44, 20), (100, 24)].map(|(width, height)| render_screen(width, height, &mut draw)).join("\n");
    for (width, height) in [(0, 0), (1, 1), (3, 30), (10, 4), (80, 2)] {
        render_screen(width, height, &mut draw);
    }
    let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/snapshots");
    insta::with_settings!({ snapshot_path => directory, prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, screens);
    });
}

/// Runs `assert_screens` on `overlay`, at the height that it requests.
pub fn assert_overlay(name: &str, overlay: &mut dyn Overlay) {
    assert_screens(name, |canvas, area| {
        let height = overlay.measure_height(area.width).map_or(area.height, |height| height.min(area.height));
        overlay.draw(canvas, Rect { height, ..area });
    });
}
