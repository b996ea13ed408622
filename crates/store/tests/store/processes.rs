//! Each test starts this program again, to run itself as the other process.

use std::process::{Child, Command, Stdio};
use std::{env, thread};

use granum_store::Store;

use crate::{NO_LIMIT, Scratch, entry, key};

const FOLDER: &str = "GRANUM_TEST_CHILD_FOLDER";

fn store_of_child() -> Option<Store> {
    Some(Store::new(env::var_os(FOLDER)?.into(), NO_LIMIT))
}

fn start_child(test: &str, scratch: &Scratch) -> Child {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", &format!("processes::{test}")]).env(FOLDER, &scratch.folder);
    command.stdout(Stdio::null()).spawn().unwrap()
}

#[test]
fn sixteen_writers_of_one_key_never_see_a_torn_entry() {
    if let Some(store) = store_of_child() {
        for _ in 0..20 {
            store.put(&key(0), &entry(50_000));
            assert_eq!(store.get(&key(0)), Some(entry(50_000)));
        }
        return assert_eq!(store.take_warning(), None);
    }
    let scratch = Scratch::new(NO_LIMIT);
    let test = "sixteen_writers_of_one_key_never_see_a_torn_entry";
    for mut child in [(); 16].map(|()| start_child(test, &scratch)) {
        assert!(child.wait().unwrap().success());
    }
    assert_eq!(scratch.file_count(), 1);
}

#[test]
fn a_writer_killed_in_a_write_leaves_the_old_entry() {
    let large = entry(1 << 20);
    if let Some(store) = store_of_child() {
        return (0..10_000).for_each(|_| store.put(&key(0), &large));
    }
    let scratch = Scratch::new(NO_LIMIT);
    scratch.store.put(&key(0), &large);
    // Repeated until a kill lands between a temporary file's creation and its renaming.
    while scratch.file_count() == 1 {
        let mut child = start_child("a_writer_killed_in_a_write_leaves_the_old_entry", &scratch);
        while scratch.file_count() == 1 {
            assert!(child.try_wait().unwrap().is_none());
        }
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!(scratch.store.get(&key(0)).as_ref(), Some(&large));
    }
    scratch.store.clear().unwrap();
    assert_eq!(scratch.file_count(), 0);
}

#[test]
fn a_full_disk_warns_and_loses_nothing() {
    if let Some(store) = store_of_child() {
        // SAFETY: valid arguments, in a process of its own. Writes now fail part of the way.
        unsafe {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: 4096, rlim_max: 4096 });
        }
        store.put(&key(0), &entry(50_000));
        return assert!(store.take_warning().unwrap().contains("cannot use the cache folder"));
    }
    let scratch = Scratch::new(NO_LIMIT);
    scratch.store.put(&key(0), &entry(20));
    assert!(start_child("a_full_disk_warns_and_loses_nothing", &scratch).wait().unwrap().success());
    assert_eq!(scratch.store.get(&key(0)), Some(entry(20)));
    assert_eq!(scratch.file_count(), 1);
}

#[test]
fn clearing_does_not_disturb_a_writer() {
    let scratch = Scratch::new(NO_LIMIT);
    thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for number in 0..300 {
                scratch.store.put(&key(number), &entry(999));
                assert!(scratch.store.get(&key(number)).is_none_or(|found| found == entry(999)));
            }
        });
        while !writer.is_finished() {
            scratch.store.clear().unwrap();
        }
    });
    assert_eq!(scratch.store.take_warning(), None);
}
