//! A command never destroys its own input, or a file that its owner has protected.
#![cfg(unix)]

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::{Sandbox, repository};

const FIT: [&str; 9] = ["fit", "t.csv", "--target", "y", "--projection", "pca", "--k", "1", "--out"];
const COMPARE: [&str; 8] = ["compare", "t.csv", "--target", "y", "--projection", "pca", "--out", "u"];

fn with_table() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy_in(&repository("tests/fixtures/faults/clean.csv"), "t.csv");
    sandbox
}

#[test]
fn results_do_not_replace_the_table_that_they_are_from() {
    let sandbox = with_table();
    sandbox.succeeds(&COMPARE);
    let before = sandbox.read("u/results.csv");
    symlink("u/results.csv", sandbox.path("link.csv")).unwrap();
    for (input, out) in [("u/results.csv", "u"), ("./u/../u/results.csv", "u/"), ("link.csv", "u")] {
        let args = ["compare", input, "--target", "mean", "--drop", "projection,metric", "--out", out];
        sandbox.refuses(&args, &["is an input of this run"]);
    }
    assert_eq!(sandbox.read("u/results.csv"), before);
    // Any other file may lie beside the results.
    fs::rename(sandbox.path("t.csv"), sandbox.path("u/t.csv")).unwrap();
    sandbox.succeeds(&[&["compare", "u/t.csv"], &COMPARE[2..]].concat());
}

#[test]
fn a_protected_file_is_refused_and_any_other_keeps_its_mode() {
    let sandbox = with_table();
    for (args, file) in [(&[&FIT[..], &["m.npz"]].concat()[..], "m.npz"), (&COMPARE, "u/results.csv")] {
        sandbox.succeeds(args);
        fs::set_permissions(sandbox.path(file), Permissions::from_mode(0o600)).unwrap();
        sandbox.succeeds(args);
        assert_eq!(sandbox.path(file).metadata().unwrap().permissions().mode() & 0o777, 0o600);
        fs::set_permissions(sandbox.path(file), Permissions::from_mode(0o444)).unwrap();
        sandbox.refuses(args, &[file, "read-only"]);
    }
}

#[test]
fn a_bad_place_for_the_model_is_found_before_the_table_is_read() {
    let sandbox = Sandbox::new();
    sandbox.write("file", "text");
    for out in ["file/m.npz", "new/", &"x".repeat(300)] {
        sandbox.refuses(&[&FIT[..], &[out]].concat(), &["cannot save the model"]);
    }
}
