//! What an editor passes to an open chat: a file, a range of lines, or the name of the file that it shows.

mod selection;
mod socket;

pub use selection::{create_file_attachment, split_line_range};
pub use socket::{EditorListener, EditorRequest, deliver_request};
