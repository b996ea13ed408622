use std::fs::File;
use std::time::{Duration, SystemTime};

use granum_store::parse_size;

use crate::{NO_LIMIT, Scratch, entry, key};

#[test]
fn the_least_recently_used_goes_first() {
    let scratch = Scratch::new(35_000);
    (0..3).for_each(|number| scratch.store.put(&key(number), &entry(10_000)));
    for (number, hours) in [(0, 3), (1, 2), (2, 1)] {
        let file = File::options().write(true).open(scratch.path(&key(number))).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(hours * 3600)).unwrap();
    }
    assert!(scratch.store.get(&key(0)).is_some());
    assert!(scratch.store.inspect(&key(1)).unwrap().is_some());
    scratch.store.put(&key(3), &entry(10_000));
    assert_eq!([0, 1, 2, 3].map(|it| scratch.path(&key(it)).exists()), [true, false, true, true]);
}

#[test]
fn the_limit_holds_after_every_write() {
    let scratch = Scratch::new(100_000);
    for number in 0..200 {
        scratch.store.put(&key(number), &entry(number * 7919 % 3000));
        let files = std::fs::read_dir(&scratch.folder).unwrap();
        let total: u64 = files.map(|file| file.unwrap().metadata().unwrap().len()).sum();
        assert!(total <= 100_000, "{total} after {number}");
    }
    assert!(scratch.file_count() > 30);
}

#[test]
fn an_entry_above_the_limit_evicts_nothing() {
    let scratch = Scratch::new(5_000);
    scratch.store.put(&key(0), &entry(100));
    scratch.store.put(&key(1), &entry(5_000));
    assert_eq!(scratch.store.keys().unwrap(), [key(0)]);
}

#[test]
fn a_temporary_file_is_deleted_only_once_it_is_old() {
    let scratch = Scratch::new(NO_LIMIT);
    scratch.store.put(&key(0), &entry(100));
    let file = File::create(scratch.folder.join(".granum-abcdefghijkl.tmp")).unwrap();
    scratch.store.prune(NO_LIMIT).unwrap();
    assert_eq!(scratch.file_count(), 2);
    file.set_modified(SystemTime::now() - Duration::from_secs(3600)).unwrap();
    drop(file);
    scratch.store.prune(NO_LIMIT).unwrap();
    assert_eq!(scratch.file_count(), 1);
}

#[test]
fn sizes_are_read_as_people_write_them() {
    let sizes = ["0", "4096", "500M", " 1.5 GiB ", "2gb", "64k"].map(|it| parse_size(it).unwrap());
    assert_eq!(sizes, [0, 4096, 500 << 20, 3 << 29, 2 << 30, 64 << 10]);
    let sizes = [".5k", "2.K", "1 b", "1TiB", "99999999999T"].map(|it| parse_size(it).unwrap());
    assert_eq!(sizes, [512, 2048, 1, 1 << 40, u64::MAX]);
    for bad in ["", "M", "-1", "1,5G", "5 bananas", "1.2.3"] {
        assert!(parse_size(bad).is_err(), "{bad}");
    }
}
