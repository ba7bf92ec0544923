//! The widgets that the chat view and its overlays are built from.

pub mod diff;
pub mod editor;
mod field;
mod frame;
mod list;
pub mod pager;
pub mod scroller;
pub mod search;
pub mod wrap;

pub use field::TextField;
pub use frame::{draw_frame, render_key_hints};
pub use list::{ListResponse, SelectItem, SelectList};
pub use pager::TextPager;
