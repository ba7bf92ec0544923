//! The chat view.
//!
//! One thread sleeps until there is input, an engine event or a finished job, then updates the `App` and draws. Input
//! is echoed immediately. Engine events are applied at most once per frame, however fast they arrive.

mod app;
mod autosave;
mod canvas;
mod cards;
mod clipboard;
mod composer;
mod external;
mod input;
mod job;
mod labels;
mod markdown;
mod menu;
mod overlays;
mod slash;
#[cfg(test)]
mod snapshot;
mod status;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod transcript;
mod widgets;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

pub use terminal::describe_keys;

use self::app::{App, TerminalRequest};
use self::job::UiWaker;
use self::overlays::UiAction;
use self::terminal::{DisplayMode, EventPoller, TerminalSession};
use crate::engine::OpenMode;
use crate::protocol::{ChatNotice, UserMessage};
use crate::settings::Settings;

const MIN_FRAME_INTERVAL: Duration = Duration::from_millis(40);
/// The minimum interval between event batches, as a multiple of the time that the last frame took to draw.
const DRAW_THROTTLE_FACTOR: u32 = 4;

/// Runs the chat until the user quits. If `open_mode` is `None`, it starts on the chat picker. `notices` show once the
/// chat has opened.
///
/// It blocks, so it must be called on the main thread, outside any task, with the runtime entered.
pub fn run(
    settings: Arc<Settings>,
    open_mode: Option<OpenMode>,
    initial_prompt: Option<UserMessage>,
    notices: Vec<ChatNotice>,
) -> Result<ExitCode> {
    let mut poller = EventPoller::new()?;
    let mut terminal = TerminalSession::open(&settings)?;
    let waker = poller.waker().clone();
    let mut app = App::new(
        settings,
        UiWaker::new(move || waker.wake_by_ref()),
        terminal.display_mode(),
        open_mode,
        initial_prompt,
        notices,
    );
    let result = run_event_loop(&mut app, &mut terminal, &mut poller);
    let width = terminal.width();
    terminal.close(&app.render_exit_transcript(width));
    app.shut_down();
    result
}

fn run_event_loop(app: &mut App, terminal: &mut TerminalSession, poller: &mut EventPoller) -> Result<ExitCode> {
    // While this is set, engine events stay queued and do not wake the view.
    let mut throttle_deadline = None;
    loop {
        let events = poller.wait_for_event(
            [throttle_deadline, terminal.next_deadline(), app.next_deadline()].into_iter().flatten().min(),
        );
        let now = Instant::now();
        let hangup_signal = (events.is_stdin_readable && !terminal.read_input(now)).then_some(libc::SIGHUP);
        if let Some(signal) = events.termination_signal.or(hangup_signal) {
            return Ok(ExitCode::from(128 + signal as u8));
        }
        if events.was_continued {
            terminal.reapply_modes()?;
        } else if events.was_resized {
            terminal.invalidate();
        }
        let inputs = terminal.take_inputs(now);
        if inputs.is_empty() && events.is_only_input() && terminal.next_deadline().is_some() {
            continue;
        }
        app.handle_inputs(inputs, now);
        let can_poll_engine = throttle_deadline.is_none_or(|deadline| deadline <= now);
        let had_engine_events = can_poll_engine && app.poll_engine_events(poller.waker(), now)?;
        app.update(now)?;
        while let Some(request) = app.pop_request() {
            if let TerminalRequest::Quit = request {
                return Ok(ExitCode::SUCCESS);
            }
            handle_request(request, app, terminal)?;
            poller.waker().wake_by_ref();
        }
        let draw_start = Instant::now();
        draw_app(app, terminal, now);
        app.save_draft();
        if can_poll_engine {
            throttle_deadline =
                had_engine_events.then(|| now + MIN_FRAME_INTERVAL.max(draw_start.elapsed() * DRAW_THROTTLE_FACTOR));
        }
    }
}

fn draw_app(app: &mut App, terminal: &mut TerminalSession, now: Instant) {
    let history = if terminal.display_mode() == DisplayMode::Plain {
        app.take_unprinted_rows(terminal.width())
    } else {
        Vec::new()
    };
    terminal.draw(&history, |canvas, area| app.draw(canvas, area, now));
    terminal.set_title(app.get_title());
}

fn handle_request(request: TerminalRequest, app: &mut App, terminal: &mut TerminalSession) -> Result<()> {
    match request {
        TerminalRequest::Quit => {}
        TerminalRequest::Suspend => terminal.suspend()?,
        TerminalRequest::Repaint => terminal.invalidate(),
        TerminalRequest::Copy(text) => terminal.copy_to_clipboard(&text),
        TerminalRequest::Notify { text, is_urgent } => {
            if terminal.is_focused().map_or(is_urgent, |is_focused| !is_focused) {
                terminal.send_notification(&text);
            }
        }
        TerminalRequest::ToggleMouse => app.dispatch_action(UiAction::info(match terminal.toggle_mouse()? {
            true => "Otto has the mouse. Hold Shift to select text.",
            false => "The terminal has the mouse. /mouse takes it back.",
        })),
        TerminalRequest::RunInTerminal(callback) => {
            if let Err(error) = terminal.with_restored_modes(callback)? {
                app.dispatch_action(UiAction::error(&error));
            }
        }
        TerminalRequest::EditExternally => terminal.with_restored_modes(|| app.edit_externally())?,
    }
    Ok(())
}
