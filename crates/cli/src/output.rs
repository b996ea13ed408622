//! Tables and quantities for people, and JSON for scripts.

use std::io::{self, Write};
use std::time::Duration;

use serde::Serialize;
use unicode_width::UnicodeWidthStr;

#[derive(Clone, Copy)]
pub enum Align {
    Left,
    Right,
}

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
    columns: [(&str, Align); N],
    rows: impl Iterator<Item = [String; N]>,
) -> io::Result<()> {
    let heading = columns.map(|(title, _)| title.to_owned());
    let rows = rows.map(|row| row.map(|cell| printable(&cell)));
    let rows: Vec<_> = std::iter::once(heading).chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].width()).max().unwrap_or(0));
    for row in rows {
        let pad = |(at, cell): (usize, &String)| {
            let padding = " ".repeat(widths[at] - cell.width());
            match columns[at].1 {
                Align::Left => format!("{cell}{padding}"),
                Align::Right => format!("{padding}{cell}"),
            }
        };
        let cells: Vec<_> = row.iter().enumerate().map(pad).collect();
        writeln!(out, "{}", cells.join("  ").trim_end())?;
    }
    Ok(())
}

pub fn count(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}

pub fn size(bytes: u64) -> String {
    let units = [("TiB", 40), ("GiB", 30), ("MiB", 20), ("KiB", 10)];
    match units.into_iter().find(|(_, shift)| bytes >> shift > 0) {
        Some((unit, shift)) => format!("{:.1} {unit}", bytes as f64 / (1u64 << shift) as f64),
        None => format!("{bytes} B"),
    }
}

pub fn ago(age: Duration) -> String {
    let units = [("d", 86_400), ("h", 3_600), ("min", 60)];
    match units.into_iter().find(|(_, seconds)| age.as_secs() >= *seconds) {
        Some((unit, seconds)) => format!("{} {unit} ago", age.as_secs() / seconds),
        None => "just now".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_align_by_display_width_and_hide_control_characters() {
        let mut out = Vec::new();
        let rows = [["漢字", "1"], ["a\x1b\n", "100"]].map(|row| row.map(str::to_owned));
        table(&mut out, [("NAME", Align::Left), ("N", Align::Right)], rows.into_iter()).unwrap();
        let expected = "NAME         N\n漢字         1\na\\u{1b}\\n  100\n";
        assert_eq!(String::from_utf8(out).unwrap(), expected);
    }

    #[test]
    fn quantities_take_the_largest_unit_that_fits() {
        assert_eq!([1023, 1536, 1 << 30].map(size), ["1023 B", "1.5 KiB", "1.0 GiB"]);
        let ages = [59, 60, 7_300, 200_000].map(Duration::from_secs).map(ago);
        assert_eq!(ages, ["just now", "1 min ago", "2 h ago", "2 d ago"]);
    }
}
