//! A file that changes while it is in use.

use std::fs::{self, File};

use crate::support::*;

#[test]
fn an_array_that_is_overwritten_is_not_read_again() {
    let folder = Folder::with(&[]);
    let path = folder.path().join("t.npy");
    for hides_the_time in [false, true] {
        folder.write("t.npy", npy("4, 2", false, &INPUTS));
        let (loaded, modified) =
            (folder.raw("train = 't.npy', target = 2").unwrap(), path.metadata().unwrap().modified().unwrap());
        // Longer than a tick of the file system's clock.
        std::thread::sleep(std::time::Duration::from_millis(30));
        folder.write("t.npy", npy("4, 2", false, &[0.0; 8]));
        if hides_the_time && cfg!(unix) {
            File::options().write(true).open(&path).unwrap().set_modified(modified).unwrap();
        }
        assert_refused(read_rows(&loaded.train, 0..4), &["t.npy changed"]);
    }
}

#[test]
#[cfg(unix)]
fn an_array_that_is_replaced_whole_keeps_its_old_rows() {
    let folder = Folder::with(&[]);
    folder.write("t.npy", npy("4, 2", false, &INPUTS));
    let loaded = folder.raw("train = 't.npy', target = 2").unwrap();
    folder.write("new.npy", npy("4, 2", false, &[0.0; 8]));
    fs::rename(folder.path().join("new.npy"), folder.path().join("t.npy")).unwrap();
    assert_eq!(contents(&loaded.train).0, [1.5, -2.25, 0.1, 8.0]);
}
