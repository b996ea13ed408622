//! Tables and quantities for people, and JSON for scripts.

use std::io::{self, Write};
use std::time::Duration;

use comfy_table::{CellAlignment, Table, presets};
use serde::Serialize;

/// Escapes control characters, so that a name cannot break a line or steer the terminal.
pub fn printable(text: &str) -> String {
    let escape = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    text.chars().map(escape).collect()
}

pub fn complain(message: &str) {
    // There is nowhere left to report a failure of this.
    let _ = writeln!(io::stderr(), "granum: {}", printable(message));
}

pub fn json<T: Serialize>(out: &mut dyn Write, items: &[T]) -> io::Result<()> {
    writeln!(out, "{}", serde_json::to_string_pretty(items)?)
}

pub fn table<const N: usize>(
    out: &mut dyn Write,
    columns: [(&str, CellAlignment); N],
    rows: impl Iterator<Item = [String; N]>,
) -> io::Result<()> {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header(columns.map(|(title, _)| title));
    table.add_rows(rows.map(|row| row.map(|cell| printable(&cell))));
    for (column, (_, alignment)) in table.column_iter_mut().zip(columns) {
        column.set_padding((0, 2)).set_cell_alignment(alignment);
    }
    writeln!(out, "{}", table.trim_fmt())
}

pub fn count(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}

pub fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().iec().to_string()
}

pub fn ago(age: Duration) -> String {
    timeago::Formatter::new().convert(age)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_align_by_display_width_and_hide_control_characters() {
        let mut out = Vec::new();
        let rows = [["漢字", "1"], ["a\x1b\n", "100"]].map(|row| row.map(str::to_owned));
        table(
            &mut out,
            [("NAME", CellAlignment::Left), ("N", CellAlignment::Right)],
            rows.into_iter(),
        )
        .unwrap();
        let expected = "NAME         N\n漢字         1\na\\u{1b}\\n  100\n";
        assert_eq!(String::from_utf8(out).unwrap(), expected);
    }

    #[test]
    fn quantities_take_the_largest_unit_that_fits() {
        assert_eq!([1023, 1536, 1 << 30].map(size), ["1023 B", "1.5 KiB", "1.0 GiB"]);
        let ages = [59, 60, 7_300, 200_000].map(Duration::from_secs).map(ago);
        assert_eq!(ages, ["59 seconds ago", "1 minute ago", "2 hours ago", "2 days ago"]);
    }
}
