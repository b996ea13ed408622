//! `granum cache`.

use std::io::Write;
use std::time::UNIX_EPOCH;

use clap::Subcommand;
use comfy_table::CellAlignment::{Left, Right};
use granum_store::{Damage, Listed, Metadata, Removed, Store};
use serde::Serialize;

use crate::output::{self, count, printable, size};
use crate::{Format, Status, Stop};

const SHORT_KEY: usize = 12;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// List the compiled kernels, most recently used first
    List(Format),
    /// Print a kernel's OpenCL C
    Show {
        /// A key from `granum cache list`, or any start of it that is unique
        key: String,
    },
    /// Check every entry, and list the damaged ones
    Verify(Format),
    /// Delete damaged entries, then the least recently used down to GRANUM_CACHE_MAX
    Prune,
    /// Delete every entry
    Clear,
    /// Print the cache's folder
    Dir,
}

pub(crate) fn run(command: Command, out: &mut dyn Write) -> Result<Status, Stop> {
    let store = Store::shared();
    match command {
        Command::List(format) => list(&store, format, out)?,
        Command::Show { key } => show(&store, &key, out)?,
        Command::Verify(format) => return verify(&store, format, out),
        Command::Prune => report(store.prune(limit(&store)?)?, out)?,
        Command::Clear => report(store.clear()?, out)?,
        // As it is, for `$(granum cache dir)`.
        Command::Dir => {
            out.write_all(store.folder()?.as_os_str().as_encoded_bytes())?;
            writeln!(out)?;
        }
    }
    Ok(Status::Fine)
}

pub(crate) fn limit(store: &Store) -> Result<u64, Stop> {
    store.limit().map_err(|bad| Stop::BadUsage(format!("GRANUM_CACHE_MAX: {bad}")))
}

#[derive(Serialize)]
struct Row<'a> {
    key: String,
    #[serde(flatten)]
    metadata: &'a Metadata,
    size: u64,
    /// Seconds since 1970.
    last_used: f64,
    path: String,
}

fn list(store: &Store, format: Format, out: &mut dyn Write) -> Result<(), Stop> {
    let all = store.list()?;
    let intact: Vec<_> =
        all.iter().filter_map(|it| Some((it, it.content.as_ref().ok()?))).collect();
    if intact.len() < all.len() {
        let others = count(all.len() - intact.len(), "entry", "entries");
        output::complain(&format!("{others} cannot be read; see `granum cache verify`"));
    }
    if format.json {
        let rows = intact.iter().map(|(listed, metadata)| Row {
            key: listed.key.to_string(),
            metadata,
            size: listed.bytes,
            last_used: listed
                .last_used
                .duration_since(UNIX_EPOCH)
                .unwrap_or_default()
                .as_secs_f64(),
            path: listed.path.display().to_string(),
        });
        return Ok(output::json(out, &rows.collect::<Vec<_>>())?);
    }
    if !intact.is_empty() {
        let columns = [
            ("KEY", Left),
            ("KERNEL", Left),
            ("SOURCE", Left),
            ("DEVICE", Left),
            ("SIZE", Right),
            ("BUILD", Right),
            ("LAST USE", Left),
        ];
        let rows = intact.iter().map(|(listed, metadata)| {
            [
                short_key(listed),
                metadata.kernel.clone(),
                format!("{}:{}", metadata.file, metadata.line),
                format!("{} ({})", metadata.device, metadata.driver),
                size(listed.bytes),
                format!("{:.2} s", metadata.build_seconds),
                output::ago(listed.last_used.elapsed().unwrap_or_default()),
            ]
        });
        output::table(out, columns, rows)?;
    }
    let total = size(intact.iter().map(|(listed, _)| listed.bytes).sum());
    let folder = printable(&store.folder()?.to_string_lossy());
    Ok(writeln!(out, "{}, {total}, in {folder}", count(intact.len(), "kernel", "kernels"))?)
}

fn show(store: &Store, prefix: &str, out: &mut dyn Write) -> Result<(), Stop> {
    let start = prefix.trim().to_ascii_lowercase();
    let mut keys = store.keys()?;
    keys.retain(|key| key.to_string().starts_with(&start));
    let missing = || Stop::Fault(format!("no key starts with {prefix:?}; see `granum cache list`"));
    let key = match keys.as_slice() {
        [] => return Err(missing()),
        [key] => key,
        several => {
            let number = several.len();
            return Err(Stop::BadUsage(format!("{number} keys start with {prefix:?}; give more")));
        }
    };
    let entry = store.inspect(key).map_err(|damage| Stop::Fault(format!("{key} {damage}")))?;
    Ok(out.write_all(entry.ok_or_else(missing)?.source.as_bytes())?)
}

#[derive(Serialize)]
struct Damaged {
    key: String,
    path: String,
    problem: String,
}

fn verify(store: &Store, format: Format, out: &mut dyn Write) -> Result<Status, Stop> {
    let all = store.list()?;
    let describe = |listed: &Listed| match &listed.content {
        Ok(_) | Err(Damage::OtherVersion(_)) => None,
        Err(damage) => Some(Damaged {
            key: listed.key.to_string(),
            path: listed.path.display().to_string(),
            problem: damage.to_string(),
        }),
    };
    let damaged: Vec<_> = all.iter().filter_map(describe).collect();
    if format.json {
        output::json(out, &damaged)?;
    } else {
        for Damaged { key, problem, .. } in &damaged {
            writeln!(out, "{}  {problem}", &key[..SHORT_KEY])?;
        }
        let advice = if damaged.is_empty() { "" } else { "; `granum cache prune` deletes those" };
        let checked = count(all.len(), "entry", "entries");
        writeln!(out, "{checked} checked, {} damaged{advice}", damaged.len())?;
    }
    Ok(Status::fault_if(!damaged.is_empty()))
}

fn report(removed: Removed, out: &mut dyn Write) -> std::io::Result<()> {
    let entries = count(removed.entries, "entry", "entries");
    writeln!(out, "deleted {entries}, {}; {} left", size(removed.bytes), size(removed.bytes_left))
}

fn short_key(listed: &Listed) -> String {
    listed.key.to_string()[..SHORT_KEY].to_owned()
}
