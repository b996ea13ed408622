//! `granum check`: translates the workunits and whole functions of files that are read, never run.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anstream::{AutoStream, ColorChoice};
use granum_ir::{Arena, Diagnostic, Severity, Source};
use serde::Serialize;
use walkdir::{DirEntry, WalkDir};

use crate::output::{self, count};
use crate::{Decode, Format, Status, Stop};

#[derive(Serialize)]
struct Row {
    file: String,
    line: u32,
    /// In characters, from 1.
    column: usize,
    severity: &'static str,
    code: &'static str,
    message: String,
    help: Option<String>,
}

impl Row {
    fn new(diagnostic: Diagnostic, sources: &Arena<Source>) -> Self {
        let Diagnostic { severity, code, message, primary, help, .. } = diagnostic;
        let source = &sources[primary.span.source];
        let before = source.text.get(..primary.span.start as usize).unwrap_or(&source.text);
        Self {
            file: source.filename.clone(),
            line: source.line_of(primary.span.start),
            column: before.chars().rev().take_while(|c| *c != '\n').count() + 1,
            severity: if severity == Severity::Error { "error" } else { "warning" },
            code,
            message,
            help,
        }
    }
}

pub(crate) fn run(
    paths: &[PathBuf],
    format: Format,
    decode: Decode,
    out: &mut dyn Write,
) -> Result<Status, Stop> {
    if let Some(missing) = paths.iter().find(|path| !path.exists()) {
        return Err(Stop::BadUsage(format!("there is no file or folder {missing:?}")));
    }
    let colour = AutoStream::choice(&io::stdout()) != ColorChoice::Never;
    let (mut files, mut workunits, mut functions, mut errors) = (0, 0, 0, 0);
    let mut rows = Vec::new();
    for file in python_files(paths) {
        let findings = match file.and_then(|file| check_file(&file, decode)) {
            Ok(findings) => findings,
            Err(problem) => {
                output::complain(&problem);
                errors += 1;
                continue;
            }
        };
        files += 1;
        workunits += findings.workunits;
        functions += findings.functions;
        for diagnostic in findings.diagnostics {
            errors += usize::from(diagnostic.severity == Severity::Error);
            if format.json {
                rows.push(Row::new(diagnostic, &findings.sources));
            } else {
                writeln!(out, "{}", diagnostic.render(&findings.sources, colour))?;
            }
        }
    }
    if format.json {
        output::json(out, &rows)?;
    } else {
        let mut checked = count(workunits, "workunit", "workunits");
        if functions > 0 {
            checked = format!("{checked} and {}", count(functions, "function", "functions"));
        }
        let files = count(files, "file", "files");
        writeln!(out, "{checked} in {files}, {}", count(errors, "error", "errors"))?;
    }
    Ok(Status::fault_if(errors > 0))
}

fn check_file(file: &Path, decode: Decode) -> Result<granum_front::Findings, String> {
    if file.extension().is_some_and(|extension| extension == "ipynb") {
        return Err(format!("{file:?} is a notebook; `jupyter nbconvert --to script` it first"));
    }
    let text = std::fs::read(file).map_err(|error| error.to_string());
    let text = text.and_then(|bytes| decode(&bytes));
    let text = text.map_err(|problem| format!("cannot read {file:?}: {problem}"))?;
    Ok(granum_front::check(&file.to_string_lossy(), &text))
}

/// Each named file, and the `.py` files under each named folder, once and in order.
fn python_files(paths: &[PathBuf]) -> impl Iterator<Item = Result<PathBuf, String>> {
    let walk = |path| {
        let items = WalkDir::new(path).sort_by_file_name().into_iter();
        items.filter_entry(|item| item.depth() == 0 || !is_not_the_users(item))
    };
    let mut seen = HashSet::new();
    paths.iter().flat_map(walk).filter_map(move |item| {
        let item = match item {
            Ok(item) => item,
            Err(error) => return Some(Err(error.to_string())),
        };
        let path = item.path();
        let is_python = path.extension().is_some_and(|extension| extension == "py");
        let is_wanted =
            if item.depth() == 0 { !path.is_dir() } else { is_python && path.is_file() };
        let identity = || path.canonicalize().unwrap_or_else(|_| path.to_owned());
        (is_wanted && seen.insert(identity())).then(|| Ok(path.to_owned()))
    })
}

/// Hidden files and folders, and installed packages.
fn is_not_the_users(item: &DirEntry) -> bool {
    let name = item.file_name();
    name.as_encoded_bytes().starts_with(b".") || name == "site-packages"
}
