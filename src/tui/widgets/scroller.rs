//! A viewport on a long sequence of blocks. Only blocks in or near the viewport are laid out.
//!
//! The position is a block index and a row within it, so it stays valid when blocks are added or the width changes.

use std::collections::HashMap;

use ratatui::layout::Rect;
use ratatui::text::Line;
use regex::Regex;

use super::wrap;
use crate::tui::canvas::{Canvas, get_row_text, take_top};
use crate::tui::input::InputEvent;
use crate::tui::theme;

/// Layouts are cached for this many blocks on each side of the viewport.
const LAYOUT_CACHE_MARGIN_BLOCKS: usize = 128;

/// Content that a `ScrollView` lays out one block at a time.
pub trait BlockSource {
    fn count_blocks(&self) -> usize;

    fn render_block(&self, index: usize, width: usize) -> Vec<Line<'static>>;

    /// Changes whenever the layout of the block at this index would.
    fn get_version(&self, _index: usize) -> u64 {
        0
    }

    /// Returns whether the block's source matches `pattern`, and expands the block if the match is hidden.
    fn reveal_match(&mut self, index: usize, pattern: &Regex) -> bool;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ScrollPosition {
    pub block: usize,
    pub row: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SearchDirection {
    Up,
    Down,
}

#[derive(Default)]
pub struct ScrollView {
    top: ScrollPosition,
    /// Whether the viewport stays at the end as blocks grow.
    is_following: bool,
    /// Whether reaching the end starts following.
    follows_at_end: bool,
    area: Rect,
    layout_cache: HashMap<usize, (u64, Vec<Line<'static>>)>,
    visible_positions: Vec<ScrollPosition>,
    is_at_end: bool,
}

impl ScrollView {
    /// Starts at the end and stays there, except while the user has scrolled up.
    pub fn new_following() -> Self {
        Self { is_following: true, follows_at_end: true, is_at_end: true, ..Self::default() }
    }

    pub fn top(&self) -> ScrollPosition {
        self.top
    }

    /// Whether the last frame showed the last row.
    pub fn is_at_end(&self) -> bool {
        self.is_at_end
    }

    /// Returns the position that the last frame showed on screen row `y`.
    pub fn get_position_at(&self, y: u16) -> Option<ScrollPosition> {
        self.visible_positions.get(usize::from(y.checked_sub(self.area.y)?)).copied()
    }

    /// Puts `top` on the first row, and stops following the end.
    pub fn scroll_to(&mut self, top: ScrollPosition) {
        (self.top, self.is_following) = (top, false);
    }

    /// Keeps the start of `block` visible while it grows or shrinks.
    pub fn anchor_block(&mut self, block: usize) {
        self.scroll_to(self.top.min(ScrollPosition { block, row: 0 }));
    }

    /// Shows the end on the next frame.
    pub fn scroll_to_end(&mut self) {
        self.is_following = true;
    }

    /// Handles the wheel, the page keys, Ctrl+Home and Ctrl+End, and returns whether `input` was consumed.
    pub fn handle_input(&mut self, input: &InputEvent, blocks: &impl BlockSource) -> bool {
        let page_height = self.area.height.saturating_sub(2).max(1) as isize;
        match input {
            InputEvent::Wheel(delta) => self.scroll_by(blocks, *delta),
            InputEvent::PageUp => self.scroll_by(blocks, -page_height),
            InputEvent::PageDown => self.scroll_by(blocks, page_height),
            InputEvent::CtrlHome => self.scroll_to(ScrollPosition::default()),
            InputEvent::CtrlEnd => self.scroll_to_end(),
            _ => return false,
        }
        true
    }

    /// Scrolls down by `delta` rows, or up if it is negative.
    pub fn scroll_by(&mut self, blocks: &impl BlockSource, delta: isize) {
        if self.is_following {
            self.top = self.find_max_top(blocks);
        }
        let top = match usize::try_from(delta) {
            Ok(delta) => self.offset_down(blocks, self.top, delta),
            Err(_) => self.offset_up(blocks, self.top, delta.unsigned_abs()),
        };
        self.scroll_to(top);
    }

    fn get_rows(&mut self, blocks: &impl BlockSource, index: usize) -> &[Line<'static>] {
        let version = blocks.get_version(index);
        let render = || (version, blocks.render_block(index, self.area.width.into()));
        let layout = self.layout_cache.entry(index).or_insert_with(render);
        if layout.0 != version {
            *layout = render();
        }
        &layout.1
    }

    fn offset_up(
        &mut self,
        blocks: &impl BlockSource,
        mut position: ScrollPosition,
        mut row_count: usize,
    ) -> ScrollPosition {
        while row_count > position.row && position.block > 0 {
            row_count -= position.row;
            position.block = (position.block - 1).min(blocks.count_blocks().saturating_sub(1));
            position.row =
                if position.block < blocks.count_blocks() { self.get_rows(blocks, position.block).len() } else { 0 };
        }
        ScrollPosition { row: position.row.saturating_sub(row_count), ..position }
    }

    fn offset_down(
        &mut self,
        blocks: &impl BlockSource,
        mut position: ScrollPosition,
        row_count: usize,
    ) -> ScrollPosition {
        position.row += row_count;
        while position.block < blocks.count_blocks()
            && let Some(row) = position.row.checked_sub(self.get_rows(blocks, position.block).len())
        {
            position = ScrollPosition { block: position.block + 1, row };
        }
        if position.block < blocks.count_blocks() {
            position
        } else {
            ScrollPosition { block: blocks.count_blocks(), row: 0 }
        }
    }

    fn find_max_top(&mut self, blocks: &impl BlockSource) -> ScrollPosition {
        self.offset_up(blocks, ScrollPosition { block: blocks.count_blocks(), row: 0 }, self.area.height.into())
    }

    fn resize(&mut self, blocks: &impl BlockSource, area: Rect) {
        let old_row_count = self.layout_cache.get(&self.top.block).map_or(0, |(_, rows)| rows.len());
        let is_width_changed = area.width != self.area.width;
        self.area = area;
        if is_width_changed {
            self.layout_cache.clear();
            if old_row_count > 0 && !self.is_following && self.top.block < blocks.count_blocks() {
                self.top.row = self.top.row * self.get_rows(blocks, self.top.block).len() / old_row_count;
            }
        }
    }

    /// Draws the visible rows of `blocks`, and evicts distant layouts from the cache.
    pub fn draw(&mut self, canvas: &mut Canvas, mut area: Rect, blocks: &impl BlockSource) {
        self.resize(blocks, area);
        self.is_at_end =
            self.is_following || self.offset_down(blocks, self.top, area.height.into()).block >= blocks.count_blocks();
        self.top = if self.is_at_end { self.find_max_top(blocks) } else { self.offset_down(blocks, self.top, 0) };
        self.is_following = self.is_at_end && self.follows_at_end;
        let mut visible_positions = Vec::with_capacity(area.height.into());
        let ScrollPosition { mut block, row: mut first_row } = self.top;
        while area.height > 0 && block < blocks.count_blocks() {
            for (row, line) in self.get_rows(blocks, block).iter().enumerate().skip(first_row).take(area.height.into())
            {
                canvas.draw_row(take_top(&mut area, 1), line);
                visible_positions.push(ScrollPosition { block, row });
            }
            (block, first_row) = (block + 1, 0);
        }
        self.visible_positions = visible_positions;
        let cached_range =
            self.top.block.saturating_sub(LAYOUT_CACHE_MARGIN_BLOCKS)..block + LAYOUT_CACHE_MARGIN_BLOCKS;
        self.layout_cache.retain(|index, _| cached_range.contains(index));
    }

    /// Scrolls to the next matching row after `from`, wrapping around at the end. If `from` is `None`, the search
    /// starts in the viewport.
    pub fn find_match(
        &mut self,
        blocks: &mut impl BlockSource,
        pattern: &Regex,
        from: Option<ScrollPosition>,
        direction: SearchDirection,
    ) -> Option<ScrollPosition> {
        let block_count = blocks.count_blocks();
        let edge_position = if direction == SearchDirection::Down {
            self.visible_positions.first()
        } else {
            self.visible_positions.last()
        };
        let start = from.or(edge_position.copied()).unwrap_or_default();
        let first_block = start.block.min(block_count.checked_sub(1)?);
        for step in 0..=block_count {
            let block = (if direction == SearchDirection::Down {
                first_block + step
            } else {
                first_block + block_count - step
            }) % block_count;
            if !blocks.reveal_match(block, pattern) {
                continue;
            }
            let is_past_start = |row: &usize| match direction {
                _ if step > 0 || (from.is_none() && *row == start.row) => true,
                SearchDirection::Down => *row > start.row,
                SearchDirection::Up => *row < start.row,
            };
            let mut rows = find_matching_rows(self.get_rows(blocks, block), pattern).into_iter().filter(is_past_start);
            if let Some(row) = if direction == SearchDirection::Down { rows.next() } else { rows.next_back() } {
                let position = ScrollPosition { block, row };
                // Exclude the last row, which the search field may be about to cover.
                let is_in_view =
                    self.visible_positions.split_last().is_some_and(|(_, positions)| positions.contains(&position));
                let top = if is_in_view { self.top } else { self.center_on(blocks, position) };
                self.scroll_to(top);
                return Some(position);
            }
        }
        None
    }

    fn center_on(&mut self, blocks: &impl BlockSource, position: ScrollPosition) -> ScrollPosition {
        self.offset_up(blocks, position, usize::from(self.area.height / 2))
    }

    /// Highlights the matches in the frame just drawn, with a distinct colour on the `current` row.
    pub fn highlight_matches(&self, canvas: &mut Canvas, pattern: &Regex, current: Option<ScrollPosition>) {
        for (y, position) in (self.area.y..).zip(&self.visible_positions) {
            let style = if Some(*position) == current {
                theme::SEARCH_MATCH.patch(theme::WARNING)
            } else {
                theme::SEARCH_MATCH
            };
            let text = get_row_text(canvas.buffer, y);
            for matched_text in pattern.find_iter(&text) {
                let [x, width] =
                    [&text[..matched_text.start()], matched_text.as_str()].map(|text| wrap::measure_width(text) as u16);
                canvas.buffer.set_style(Rect::new(x, y, width, 1).intersection(self.area), style.not_dim());
            }
        }
    }
}

/// The rows on which a match begins. A match that only the block's source has counts for its first row.
fn find_matching_rows(rows: &[Line<'_>], pattern: &Regex) -> Vec<usize> {
    let (mut text, mut row_ends) = (String::new(), Vec::with_capacity(rows.len()));
    for row in rows {
        text.extend(row.spans.iter().map(|span| span.content.as_ref()).chain([" "]));
        row_ends.push(text.len());
    }
    let mut row_indexes: Vec<_> = pattern
        .find_iter(&text)
        .map(|matched_text| row_ends.partition_point(|end| *end <= matched_text.start()))
        .collect();
    row_indexes.dedup();
    if row_indexes.is_empty() && !rows.is_empty() { vec![0] } else { row_indexes }
}
