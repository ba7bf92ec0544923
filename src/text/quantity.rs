//! Formats counts and sizes.

/// Formats `count` with `noun` in the singular or plural: "1 line", "14 lines".
pub fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Formats `bytes` in powers of 1024, such as `1.5 MB`.
pub fn format_size(bytes: u64) -> String {
    match bytes.checked_ilog2().unwrap_or_default() / 10 {
        0 => format!("{bytes} B"),
        exponent => {
            let unit = ["KB", "MB", "GB", "TB", "PB", "EB"][exponent as usize - 1];
            format!("{:.1} {unit}", bytes as f64 / (1u64 << (10 * exponent)) as f64)
        }
    }
}

/// Formats `bytes` in powers of 1000, as model hubs list their files: `144 MB`, `1.2 GB`.
pub fn format_download_size(bytes: u64) -> String {
    if bytes < 1_000_000_000 { format!("{} MB", bytes / 1_000_000) } else { format!("{:.1} GB", bytes as f64 / 1e9) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn file_sizes_use_powers_of_1024() {
        assert_eq!([0, 1023, 1024, 3 << 19].map(format_size), ["0 B", "1023 B", "1.0 KB", "1.5 MB"]);
    }

    #[test]
    fn download_sizes_use_powers_of_1000() {
        assert_eq!([144_000_000, 1_200_000_000].map(format_download_size), ["144 MB", "1.2 GB"]);
    }
}
