use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use crate::{NO_LIMIT, Scratch, entry, key};

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

#[test]
fn the_folder_and_its_files_are_private() {
    let scratch = Scratch::new(NO_LIMIT);
    scratch.store.put(&key(0), &entry(20));
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&scratch.folder), mode(&scratch.path(&key(0)))), (0o700, 0o600));
}

#[test]
fn a_folder_that_others_can_write_to_is_left_alone() {
    for mode in [0o770, 0o1777] {
        let scratch = Scratch::new(NO_LIMIT);
        scratch.store.put(&key(0), &entry(20));
        set_mode(&scratch.folder, mode);
        assert_eq!(scratch.store.get(&key(0)), None);
        assert!(scratch.store.take_warning().unwrap().contains("others can write"));
        scratch.store.put(&key(1), &entry(20));
        assert!(scratch.store.clear().is_err());
        assert_eq!(scratch.file_count(), 1);
    }
}

#[test]
fn a_read_only_folder_is_still_read() {
    let scratch = Scratch::new(NO_LIMIT);
    scratch.store.put(&key(0), &entry(20));
    set_mode(&scratch.path(&key(0)), 0o400);
    set_mode(&scratch.folder, 0o500);
    assert_eq!(scratch.store.get(&key(0)), Some(entry(20)));
    set_mode(&scratch.folder, 0o700);
}

#[test]
fn a_writable_file_a_link_and_a_pipe_are_replaced_unread() {
    let scratch = Scratch::new(NO_LIMIT);
    let paths = [0, 1, 2].map(|number| scratch.path(&key(number)));
    (0..2).for_each(|number| scratch.store.put(&key(number), &entry(20)));
    set_mode(&paths[0], 0o666);
    let elsewhere = scratch.root.path().join("elsewhere");
    fs::rename(&paths[1], &elsewhere).unwrap();
    symlink(&elsewhere, &paths[1]).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(&paths[2]).status().unwrap().success());

    let before = fs::read(&elsewhere).unwrap();
    for number in 0..3 {
        assert_eq!(scratch.store.get(&key(number)), None);
        scratch.store.put(&key(number), &entry(30));
        assert_eq!(scratch.store.get(&key(number)), Some(entry(30)));
    }
    assert_eq!(fs::read(&elsewhere).unwrap(), before);
}
