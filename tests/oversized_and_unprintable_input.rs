//! Absurd input gets a short refusal, with nothing in it that a terminal would act on.

use crate::support::{Output, Sandbox, assert_mentions};

const EXPERIMENT: &str = "k = 1\n[data]\nkind = 'identity-delta'\n[[projection]]\nkind = 'pca'\n";

#[track_caller]
fn assert_refused_briefly(sandbox: &Sandbox, args: &[&str], cause: &str) {
    let Output { code, stderr, .. } = Output::of(&mut sandbox.command(args));
    assert!(stderr.len() < 4000, "{} bytes", stderr.len());
    assert_eq!(code, Some(2), "{stderr}");
    assert!(!stderr.contains(|c: char| c.is_control() && c != '\n'), "{stderr:?}");
    assert_mentions(&stderr, &[cause]);
}

#[test]
fn nesting_is_limited_however_it_is_spelt() {
    let key = vec!["a"; 70].join(".");
    let nested = format!("{}1{}", format!("{{ {key} = ").repeat(70), " }".repeat(70));
    let sandbox = Sandbox::new();
    sandbox.write("deep.toml", format!("x = {nested}\n{EXPERIMENT}"));
    sandbox.write("fine.toml", EXPERIMENT);
    assert_refused_briefly(&sandbox, &["check", "deep.toml"], "nested more than");
    assert_refused_briefly(&sandbox, &["check", "fine.toml", "--set", &format!("data.d={nested}")], "nested more than");
    assert_refused_briefly(
        &sandbox,
        &["check", "fine.toml", "--set", &format!("{}=1", vec!["a"; 50_000].join("."))],
        "parts",
    );
    let error = subspan::Method::with_options("pca", &format!("x = {nested}")).unwrap_err();
    assert_mentions(&error.to_string(), &["nested more than"]);
}

#[test]
fn long_lines_and_escape_characters_are_not_echoed() {
    let (sandbox, long) = (Sandbox::new(), "x".repeat(800_000));
    for (text, cause) in [
        (format!("title = \"{long}\" oops"), "line 1"),
        (format!("{long} = 1"), "unknown key"),
        ("\"\\u001b[2J\" = 1".to_owned(), "unknown key"),
        ("title = \"\u{1b}[2J\"".to_owned(), "line 1"),
        (format!("baseline = \"\\u001b]0;{long}\""), "unknown label"),
    ] {
        sandbox.write("e.toml", format!("{text}\n{EXPERIMENT}"));
        assert_refused_briefly(&sandbox, &["check", "e.toml"], cause);
    }
    sandbox.write("t.csv", format!("a,b\u{1b}[2J{long},y\n1,2,3\n4,5,6\n7,\u{1b}[31m{long},9\n1,1,1\n"));
    assert_refused_briefly(&sandbox, &["compare", "t.csv", "--target", "y"], "not a number");
    assert_refused_briefly(&sandbox, &["compare", "\u{1b}[2J.csv", "--target", "y"], "no such file");
    assert_refused_briefly(&sandbox, &["compare", "t.csv", "--missing", &long[..100_000]], "invalid value");
}

#[test]
fn a_title_cannot_drive_the_terminal() {
    let sandbox = Sandbox::new();
    sandbox.write("e.toml", format!("title = \"\\u001b[2Jhello\"\n{EXPERIMENT}"));
    let output = sandbox.succeeds(&["run", "e.toml"]);
    assert!(output.stdout.contains("hello") && !output.stdout.contains('\u{1b}'), "{:?}", output.stdout);
}
