//! Parquet: the size, the columns' types and the first rows.

use std::fs::File;
use std::path::Path;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use jiff::civil::Time;
use parquet::basic::{Compression, LogicalType, TimeUnit};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::Type;

use super::{ExtractError, table};

/// A data file may hold billions of rows, so only the first are converted.
const MAX_TEXT_BYTES: usize = 4 << 20;

/// Returns the row count, the schema and about `MAX_TEXT_BYTES` of rows as Markdown.
pub fn convert_parquet(path: &Path) -> Result<String> {
    let reader = SerializedFileReader::new(File::open(path)?)?;
    let mut chunks = reader.metadata().row_groups().iter().flat_map(|group| group.columns());
    ensure!(
        !chunks.any(|chunk| matches!(chunk.compression(), Compression::BROTLI(_) | Compression::LZO)),
        ExtractError::UnsupportedCodec
    );
    let file_metadata = reader.metadata().file_metadata();
    let columns = file_metadata.schema().get_fields();
    let types: Vec<_> =
        columns.iter().map(|column| format!("{} ({})", column.name(), format_type_name(column))).collect();
    let mut output = format!("{} rows. Columns: {}\n\n", file_metadata.num_rows(), types.join(", "));
    table::write_row(&mut output, columns.iter().map(|column| column.name()));
    table::write_separator(&mut output, columns.len());
    for (row_index, row) in reader.get_row_iter(None)?.enumerate() {
        if output.len() > MAX_TEXT_BYTES {
            output +=
                &format!("\n[These are the first {row_index} rows. Query the file, with DuckDB say, for the rest.]");
            break;
        }
        let row = row?;
        let fields = row.get_column_iter().zip(columns);
        let cells: Vec<_> = fields.map(|((_, field), column)| format_cell(field, get_logical_type(column))).collect();
        table::write_row(&mut output, cells.iter().map(String::as_str));
    }
    Ok(output)
}

fn get_logical_type(column: &Type) -> Option<&LogicalType> {
    column.get_basic_info().logical_type_ref()
}

fn format_type_name(column: &Type) -> String {
    let name = match get_logical_type(column) {
        Some(LogicalType::Decimal(_)) => format!("decimal({},{})", column.get_precision(), column.get_scale()),
        Some(LogicalType::Timestamp(time)) if time.is_adjusted_to_u_t_c => "timestamp, utc".to_owned(),
        Some(other) => format!("{other:?}").chars().take_while(char::is_ascii_alphanumeric).collect(),
        None if column.is_group() => "struct".to_owned(),
        None => column.get_physical_type().to_string(),
    };
    name.to_lowercase()
}

/// The row reader does not decode nanoseconds or UUIDs, so those are identified by `logical_type`.
fn format_cell(field: &Field, logical_type: Option<&LogicalType>) -> String {
    let nanoseconds = match (field, logical_type) {
        (Field::Null, _) => return String::new(),
        (Field::Str(text), _) => return text.clone(),
        (Field::Double(number), _) => return format!("{number:?}"),
        (Field::Float(number), _) => return format!("{number:?}"),
        (Field::Bytes(bytes), _) => return format_binary(bytes.data(), logical_type),
        (Field::TimestampMillis(ticks), _) => i128::from(*ticks) * 1_000_000,
        (Field::TimestampMicros(ticks), _) => i128::from(*ticks) * 1_000,
        (Field::Long(ticks), Some(LogicalType::Timestamp(time))) => {
            i128::from(*ticks) * get_nanoseconds_per_unit(&time.unit)
        }
        (Field::Long(ticks), Some(LogicalType::Time(_))) => {
            return (Time::midnight() + jiff::SignedDuration::from_nanos(*ticks)).to_string();
        }
        _ => return field.to_string(),
    };
    Timestamp::from_nanosecond(nanoseconds)
        .map_or_else(|_| field.to_string(), |timestamp| timestamp.strftime("%F %T%.f").to_string())
}

fn get_nanoseconds_per_unit(unit: &TimeUnit) -> i128 {
    match unit {
        TimeUnit::MILLIS => 1_000_000,
        TimeUnit::MICROS => 1_000,
        TimeUnit::NANOS => 1,
    }
}

fn format_binary(bytes: &[u8], logical_type: Option<&LogicalType>) -> String {
    let to_hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    match str::from_utf8(bytes) {
        _ if logical_type == Some(&LogicalType::Uuid) && bytes.len() == 16 => {
            [0..4, 4..6, 6..8, 8..10, 10..16].map(|range| to_hex(&bytes[range])).join("-")
        }
        // Older writers do not mark their strings.
        Ok(text) if !text.contains(char::is_control) => text.to_owned(),
        _ if bytes.len() <= 32 => format!("0x{}", to_hex(bytes)),
        _ => format!("[{} bytes]", bytes.len()),
    }
}
