//! Text handling that several modules share. Nothing here knows what the text is about.

mod decode;
mod layout;
mod quantity;
mod sanitize;
mod time;
mod truncate;
mod utf16;

pub use decode::{decode_text, escape_invalid_utf8, get_complete_utf8_length, is_binary, is_binary_output};
pub use layout::{format_file_name, indent_lines, render_table};
pub use quantity::{format_count, format_download_size, format_size};
pub use sanitize::{TextSanitizer, escape_invisible, sanitize_text};
pub use time::{format_age, format_duration, format_elapsed, format_short_age, format_time, format_timestamp};
pub use truncate::{
    clip_line, common_prefix_len, join_truncated, limit_total_bytes, truncate_end, truncate_first_line, truncate_list,
    truncate_middle, truncate_middle_with_notice,
};
pub use utf16::decode_utf16_runs;
