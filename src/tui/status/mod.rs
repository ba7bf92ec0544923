//! The status rows around the composer.

mod activity;
pub mod footer;
mod notices;
pub mod pending;

pub use activity::{ActivityDetail, TurnActivity};
pub use notices::NoticeList;
