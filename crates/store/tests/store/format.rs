use std::fs;
use std::path::Path;

use granum_store::{Damage, Key, Recipe};

use crate::{NO_LIMIT, RECIPE, Scratch, entry, key};

#[test]
fn the_frozen_entry_of_format_1_is_read() {
    let key = Key::on_cpu(&RECIPE, "example");
    let frozen = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../cache/v1/{key}.granum"));
    let scratch = Scratch::new(NO_LIMIT);
    // Stored first, so that the file is private whatever the checkout's modes are.
    scratch.store.put(&key, &entry(0));
    fs::write(scratch.path(&key), fs::read(frozen).unwrap()).unwrap();
    assert_eq!(scratch.store.get(&key), Some(entry(256)));
}

#[test]
fn every_part_of_a_recipe_changes_the_key() {
    let recipes = [
        RECIPE,
        Recipe { source: "", ..RECIPE },
        Recipe { options: "", ..RECIPE },
        Recipe { device: "", ..RECIPE },
        Recipe { driver: "", ..RECIPE },
        Recipe { driver_version: "1.1", ..RECIPE },
        Recipe { driver: "Example1", driver_version: ".0", ..RECIPE },
    ];
    let mut keys: std::collections::HashSet<_> = recipes.iter().map(Key::new).collect();
    keys.insert(Key::on_cpu(&RECIPE, "another CPU"));
    assert_eq!(keys.len(), recipes.len() + 1);
}

#[test]
fn unknown_sections_and_fields_are_skipped() {
    let scratch = Scratch::new(NO_LIMIT);
    scratch.store.put(&key(0), &entry(9));
    scratch.reseal(&key(0), |bytes| {
        let field = bytes.windows(6).position(|text| text == b"\"line\"").unwrap();
        bytes[field + 1] = b'm';
        bytes.extend(b"NEW \x02\0\0\0\0\0\0\0hi");
    });
    let mut expected = entry(9);
    expected.metadata.line = 0;
    assert_eq!(scratch.store.get(&key(0)), Some(expected));
}

#[test]
fn an_entry_of_a_later_format_is_neither_loaded_nor_pruned() {
    let scratch = Scratch::new(NO_LIMIT);
    scratch.store.put(&key(0), &entry(9));
    scratch.reseal(&key(0), |bytes| bytes[8] = 2);
    assert_eq!(scratch.store.get(&key(0)), None);
    scratch.store.prune(NO_LIMIT).unwrap();
    assert_eq!(scratch.store.inspect(&key(0)), Err(Damage::OtherVersion(2)));
}

#[test]
fn notes_are_kept_apart_from_entries() {
    let scratch = Scratch::new(NO_LIMIT);
    scratch.store.put_note(&key(0), b"works");
    assert_eq!(scratch.store.get_note(&key(0)).unwrap(), b"works");
    assert_eq!(scratch.store.get(&key(0)), None);
    assert!(scratch.store.list().unwrap().is_empty());
}
