use std::fs;

use granum_store::Damage;

use crate::{NO_LIMIT, Scratch, entry, key};

#[test]
fn every_truncation_and_every_altered_byte_is_a_silent_miss() {
    let scratch = Scratch::new(NO_LIMIT);
    scratch.store.put(&key(0), &entry(20));
    let intact = fs::read(scratch.path(&key(0))).unwrap();
    for at in 0..intact.len() {
        let mut flipped = intact.clone();
        flipped[at] ^= 1 << (at % 8);
        for bytes in [&intact[..at], &flipped] {
            fs::write(scratch.path(&key(0)), bytes).unwrap();
            assert_eq!(scratch.store.get(&key(0)), None, "byte {at}");
        }
    }
    scratch.store.put(&key(0), &entry(20));
    assert_eq!(scratch.store.get(&key(0)), Some(entry(20)));
    assert_eq!(scratch.store.take_warning(), None);
}

#[test]
fn a_valid_checksum_does_not_excuse_a_wrong_key_or_length() {
    let scratch = Scratch::new(NO_LIMIT);
    scratch.store.put(&key(0), &entry(20));
    fs::copy(scratch.path(&key(0)), scratch.path(&key(1))).unwrap();
    assert_eq!(scratch.store.inspect(&key(1)), Err(Damage::WrongKey));
    scratch.reseal(&key(0), |bytes| bytes[16..24].fill(0xff));
    assert_eq!(scratch.store.inspect(&key(0)), Err(Damage::Malformed));
}

#[test]
fn prune_and_clear_delete_only_their_own_files() {
    let scratch = Scratch::new(NO_LIMIT);
    scratch.store.put(&key(0), &entry(20));
    scratch.store.put(&key(1), &entry(20));
    scratch.store.put_note(&key(0), b"note");
    fs::write(scratch.path(&key(1)), "damaged").unwrap();
    fs::create_dir(scratch.path(&key(2))).unwrap();
    let foreign = [
        "thesis.tex".to_owned(),
        "my.granum".to_owned(),
        ".granum-mine.tmp".to_owned(),
        key(3).to_string(),
        format!("{}.granum.bak", key(0)),
        format!("{}.granum/{}.granum", key(2), key(0)),
    ];
    foreign.iter().for_each(|name| fs::write(scratch.folder.join(name), "mine").unwrap());

    assert_eq!(scratch.store.prune(NO_LIMIT).unwrap().entries, 1);
    assert_eq!(scratch.store.keys().unwrap(), [key(0)]);
    assert_eq!(scratch.store.clear().unwrap().entries, 1);
    assert_eq!(scratch.file_count(), foreign.len());
    assert!(foreign.iter().all(|name| fs::read(scratch.folder.join(name)).unwrap() == b"mine"));
}

#[test]
fn an_unusable_folder_warns_once() {
    let scratch = Scratch::new(NO_LIMIT);
    fs::write(scratch.root.path().join("caches"), "a file in the way").unwrap();
    let attempt = |number| {
        scratch.store.put(&key(number), &entry(20));
        assert_eq!(scratch.store.get(&key(number)), None);
        scratch.store.take_warning()
    };
    assert!(attempt(0).unwrap().contains("GRANUM_CACHE_DIR"));
    assert_eq!(attempt(1), None);
}

#[test]
fn a_missing_folder_is_empty_and_is_not_created_by_looking() {
    let scratch = Scratch::new(NO_LIMIT);
    assert_eq!(scratch.store.get(&key(0)), None);
    assert_eq!(scratch.store.clear().unwrap().bytes, 0);
    assert_eq!(scratch.store.take_warning(), None);
    assert!(!scratch.folder.exists());
}
