//! Formats timestamps, durations and ages.

use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::format_count;

/// Formats `time` as a date and time in the system's time zone.
pub fn format_time(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime("%F %T").to_string()
}

/// Formats `time` as RFC 3339 in UTC, without fractional seconds.
pub fn format_timestamp(time: Timestamp) -> String {
    time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

/// Formats a measured duration of `seconds` as `0.4s`, `12s`, `3m05s` or `2h10m`.
pub fn format_duration(seconds: f64) -> String {
    match seconds as u64 {
        0..10 => format!("{:.1}s", seconds.max(0.0)),
        whole_seconds @ 10..60 => format!("{whole_seconds}s"),
        whole_seconds @ 60..3600 => format!("{}m{:02}s", whole_seconds / 60, whole_seconds % 60),
        whole_seconds => format!("{}h{:02}m", whole_seconds / 3600, whole_seconds / 60 % 60),
    }
}

/// Formats `duration` for a timer that ticks in whole seconds: `8s`, `2m 05s` or `1h 12m`.
pub fn format_elapsed(duration: Duration) -> String {
    match duration.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// Formats the time from `time` to `now`, as in `5 min ago` or `2 days ago`.
pub fn format_age(time: Timestamp, now: Timestamp) -> String {
    match usize::try_from(now.duration_since(time).as_mins()).unwrap_or_default() {
        0 => "just now".to_owned(),
        minutes @ 1..60 => format!("{minutes} min ago"),
        minutes @ 60..1440 => format_count(minutes / 60, "hour") + " ago",
        minutes => format_count(minutes / 1440, "day") + " ago",
    }
}

/// Like `format_age`, for a narrow column: `5m ago`, `47h ago` or `2d ago`.
pub fn format_short_age(time: Timestamp, now: Timestamp) -> String {
    match now.duration_since(time).as_mins() {
        ..1 => "just now".to_owned(),
        minutes @ 1..60 => format!("{minutes}m ago"),
        minutes @ 60..2880 => format!("{}h ago", minutes / 60),
        minutes => format!("{}d ago", minutes / 1440),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_change_unit_at_a_minute_and_at_an_hour() {
        assert_eq!([0.42, 59.9, 185.0, 7800.0].map(format_duration), ["0.4s", "59s", "3m05s", "2h10m"]);
        assert_eq!([8, 125, 4320].map(Duration::from_secs).map(format_elapsed), ["8s", "2m 05s", "1h 12m"]);
    }

    #[test]
    fn ages_round_down_and_are_never_negative() {
        for (minutes, expected, expected_short) in [
            (-5, "just now", "just now"),
            (59, "59 min ago", "59m ago"),
            (119, "1 hour ago", "1h ago"),
            (2879, "1 day ago", "47h ago"),
            (2880, "2 days ago", "2d ago"),
        ] {
            let now = Timestamp::from_second(minutes * 60).unwrap();
            assert_eq!(format_age(Timestamp::UNIX_EPOCH, now), expected);
            assert_eq!(format_short_age(Timestamp::UNIX_EPOCH, now), expected_short);
        }
    }
}
