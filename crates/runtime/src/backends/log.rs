//! Reads a compiler's log.

use crate::error::Error;

/// The error for a build that failed. `otherwise` is its summary if the log names no error.
pub(super) fn refusal(log: String, otherwise: String) -> Error {
    let (summary, line) = first_error(&log).unwrap_or((otherwise, None));
    Error::Build { summary, log, line }
}

/// The first error in a log, and its line of the source. Compilers write
/// `file:LINE:COLUMN: error: text`, `error: file:LINE:COLUMN: text` or `file(LINE): error: text`.
pub(super) fn first_error(log: &str) -> Option<(String, Option<usize>)> {
    let report = log.lines().find(|line| line.to_ascii_lowercase().contains("error"))?;
    if let Some((place, text)) = report.split_once("): error: ") {
        let line = place.rsplit_once('(').and_then(|(_, line)| line.parse().ok());
        return Some((text.to_owned(), line));
    }
    // Inside a macro, PoCL adds a second position that is not in our source.
    let spelling = report
        .split_once(" <Spelling=")
        .and_then(|(before, rest)| Some((before, rest.split_once(">: ")?.1)));
    let report = spelling.map_or(report.to_owned(), |(before, after)| format!("{before}: {after}"));
    let fields: Vec<&str> = report.split(':').collect();
    let number = |field: &str| field.trim().parse::<usize>().ok();
    let is_position = |fields: &[&str]| fields.iter().all(|field| number(field).is_some());
    // A file's name can be a number too, so the last pair counts.
    let Some(at) = fields.windows(2).rposition(is_position) else {
        return Some((report.trim().to_owned(), None));
    };
    let text = fields[at + 2..].join(":");
    Some((text.trim().trim_start_matches("error:").trim().to_owned(), number(fields[at])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_compilers_log_gives_the_line() {
        for log in [
            "Compilation started\n1:2:59: error: unknown type\nCompilation failed",
            "error: /tmp/pocl/tempfile_MwAX2U.cl:2:59: unknown type",
            "error: /tmp/a.cl:2:37 <Spelling=<command line>:6:19>: unknown type",
            "kernel(2): error: unknown type",
            "<kernel>:1:1: warning: unused\n<kernel>:2:7: error: unknown type",
        ] {
            assert_eq!(first_error(log), Some(("unknown type".to_owned(), Some(2))));
        }
    }

    #[test]
    fn a_log_need_not_name_a_line() {
        let log = "ptxas error : too much shared data";
        assert_eq!(first_error(log), Some((log.to_owned(), None)));
        assert_eq!(first_error(""), None);
    }
}
