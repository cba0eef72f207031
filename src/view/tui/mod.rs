//! The terminal UI. All its text comes from the renderers of `log` and `stats`, which make escape sequences visible.

mod draw;
mod keys;
mod screen;

use std::sync::Arc;
use std::time::Duration;

use ratatui::crossterm::event::{self, Event, KeyEventKind};
use tokio_util::sync::CancellationToken;

use self::screen::Screen;
use super::desk::Desk;
use crate::base::error::{Error, Result};

const POLL: Duration = Duration::from_millis(25);

/// Gives the terminal back when it is dropped. ratatui does the same on a panic.
struct Restore;

impl Drop for Restore {
    fn drop(&mut self) {
        _ = ratatui::try_restore();
    }
}

pub async fn run(desk: &Arc<Desk>, filter: String, stop: &CancellationToken) -> Result<()> {
    let broken = |cause| Error::usage(format!("cannot use the terminal: {cause}"), "use `mcpreel log --follow`");
    let mut screen = Screen::new(desk.clone(), filter)?;
    let (_restore, mut terminal) = (Restore, ratatui::try_init().map_err(broken)?);
    let mut is_stale = true;
    while !screen.is_done && !stop.is_cancelled() {
        if screen.refresh() | std::mem::take(&mut is_stale) {
            terminal.draw(|frame| draw::screen(frame, &mut screen)).map_err(broken)?;
        }
        if event::poll(POLL).map_err(broken)? {
            is_stale = true;
            if let Event::Key(key) = event::read().map_err(broken)?
                && key.kind == KeyEventKind::Press
            {
                keys::press(&mut screen, key);
            }
        }
        // Lets a signal be noticed.
        tokio::task::yield_now().await;
    }
    Ok(())
}
