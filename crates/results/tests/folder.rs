//! Writing and opening results folders.

mod common;

use std::fs;
use std::path::Path;

use common::{axis, outline, seeded, words};
use proptest::prelude::*;
use subspan_results::{
    Axis, Figure, Fit, Metric, Results, Row, Timings, Value, check_folder, write_drawn, write_folder,
};
use tempfile::tempdir;

fn results(axes: Vec<Axis>, mean: f64) -> Results {
    let outline = outline(axes, &[2], &["pca"], &[Metric::Kl]);
    let row = |point| Row {
        trials: Vec::new(),
        point,
        k: 2,
        projection: "pca".into(),
        metric: Metric::Kl,
        mean,
        se: (point == 0).then_some(0.0),
        groups: vec![mean, 1e-9],
    };
    Results {
        failures: Vec::new(),
        rows: (0..outline.points()).map(row).collect(),
        outline,
        experiment: "k = 2\n[[figure]]\nname = 'kl'\nx = 'k'\n".into(),
        program_version: "0.1.0".into(),
        plugins: Vec::new(),
        inputs: Vec::new(),
        fits: Vec::new(),
        warnings: vec!["take care".into()],
        verdict: None,
        timings: Timings::default(),
    }
}

fn small() -> Results {
    results(vec![axis("data.delta", &[-1.0, 0.25])], 1.5)
}

fn drawn(names: &[&str]) -> Vec<(String, Vec<u8>)> {
    names.iter().map(|&name| (name.to_owned(), b"drawn".to_vec())).collect()
}

fn listing(dir: &Path) -> String {
    let mut names: Vec<_> =
        fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names.join(" ")
}

fn edit(path: &Path, from: &str, to: &str) {
    let text = fs::read_to_string(path).unwrap();
    assert!(text.contains(from), "{text}");
    fs::write(path, text.replace(from, to)).unwrap();
}

#[test]
fn tables_have_the_documented_text() {
    let files = small().files();
    let text = |index: usize| str::from_utf8(&files[index].1).unwrap();
    assert_eq!(text(0), "data.delta,k,projection,metric,mean,se,trials\n-1,2,pca,kl,1.5,0,5\n0.25,2,pca,kl,1.5,,5\n");
    assert!(
        text(1).starts_with(
            "data.delta,k,projection,metric,group,mean,trials\n-1,2,pca,kl,0,1.5,3\n-1,2,pca,kl,1,1e-9,2\n"
        )
    );
}

#[test]
fn a_folder_of_format_1_opens() {
    let stored = Results::open(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-1")).unwrap();
    assert_eq!(stored, small());
    assert_eq!(stored.figures().unwrap()[0].name, "kl");
    assert_eq!(stored.find(1, 2, "pca", Metric::Kl).unwrap().se, None);
    assert_eq!(stored.find(1, 3, "pca", Metric::Kl), None);
}

fn assert_refused<T: std::fmt::Debug>(outcome: subspan_message::Result<T>, words: &str) {
    let error = outcome.unwrap_err();
    assert!(error.is_input() && error.to_string().contains(words), "{error}");
}

#[test]
fn a_rerun_replaces_its_own_files_and_no_others() {
    let dir = tempdir().unwrap();
    let dir = dir.path();
    write_folder(dir, &small(), &drawn(&["old.png", "report.html"])).unwrap();
    write_drawn(dir, &drawn(&["later.svg"])).unwrap();
    fs::write(dir.join("mine.png"), "mine").unwrap();
    fs::write(dir.join("experiment.toml"), "edited").unwrap();
    assert_refused(write_drawn(dir, &drawn(&["mine.png"])), "is in the way");

    write_folder(dir, &small(), &drawn(&["new.png", "report.html"])).unwrap();
    assert_eq!(listing(dir), "experiment.toml groups.csv mine.png new.png report.html results.csv run.json");
    assert_eq!(fs::read(dir.join("mine.png")).unwrap(), b"mine");
    assert_eq!(Results::open(dir).unwrap(), small());
}

#[test]
fn foreign_files_are_refused_before_a_run() {
    let figures = [Figure { name: "kl".into(), ..Figure::default() }];
    for name in ["results.csv", "kl.png", "experiment.toml", "run.json", "report.html"] {
        let dir = tempdir().unwrap();
        fs::write(dir.path().join(name), "{}").unwrap();
        let error = check_folder(dir.path(), &small().outline, &figures, &[]).unwrap_err();
        assert!(
            error.is_input() && error.to_string().contains(name) && error.to_string().contains("another folder"),
            "{error}"
        );
        assert!(write_folder(dir.path(), &small(), &drawn(&["kl.png", "report.html"])).is_err());
        assert!(
            check_folder(&dir.path().join(name).join("below"), &small().outline, &figures, &[]).unwrap_err().is_input()
        );
        check_folder(&dir.path().join("new/deep"), &small().outline, &figures, &[]).unwrap();
        assert_eq!(listing(dir.path()), name);
    }
}

#[test]
fn a_stopped_write_is_noticed_and_can_be_finished() {
    let dir = tempdir().unwrap();
    let dir = dir.path();
    let unfinished = r#"{"program":"subspan","format_version":1,"complete":false,"files":["results.csv","old.png"]}"#;
    fs::create_dir(dir.join(".subspan-staging")).unwrap();
    for (name, text) in [("run.json", unfinished), ("results.csv", ""), ("old.png", ""), (".subspan-staging/x.png", "")]
    {
        fs::write(dir.join(name), text).unwrap();
    }
    assert_refused(Results::open(dir), "is unfinished");
    check_folder(dir, &small().outline, &[], &[]).unwrap();
    write_folder(dir, &small(), &[]).unwrap();
    assert_eq!(listing(dir), "experiment.toml groups.csv results.csv run.json");
}

#[test]
fn names_never_lead_outside_the_folder() {
    let root = tempdir().unwrap();
    let dir = root.path().join("out");
    fs::write(root.path().join("outside.png"), "mine").unwrap();
    write_folder(&dir, &small(), &drawn(&["kl.png"])).unwrap();
    edit(&dir.join("run.json"), "kl.png", "../outside.png");
    write_folder(&dir, &small(), &[]).unwrap();
    assert_refused(write_drawn(&dir, &drawn(&["../outside.png"])), "cannot be a file of a results folder");
    assert_eq!(fs::read(root.path().join("outside.png")).unwrap(), b"mine");
}

#[test]
fn open_takes_unknown_keys_and_refuses_mixtures_and_newer_formats() {
    let dir = tempdir().unwrap();
    let dir = dir.path();
    assert_refused(Results::open(dir), "is not a results folder");
    write_folder(dir, &small(), &[]).unwrap();
    edit(&dir.join("run.json"), "\"complete\"", "\"later\": 1, \"complete\"");
    edit(&dir.join("groups.csv"), "\n", "\r\n");
    write_drawn(dir, &drawn(&["kl.svg"])).unwrap();
    assert!(fs::read_to_string(dir.join("run.json")).unwrap().contains("later"));
    assert_eq!(Results::open(dir).unwrap(), small());

    edit(&dir.join("results.csv"), "1.5", "2.5");
    assert_refused(Results::open(dir), "is damaged");
    edit(&dir.join("run.json"), "\"format_version\": 3", "\"format_version\": 4");
    assert_refused(Results::open(dir), "has format version 4");
    assert_refused(check_folder(dir, &small().outline, &[], &[]), "has format version 4");
}

#[test]
fn sds_are_at_the_top_only_when_all_points_share_them() {
    for (second, expected) in [(0.5, Some(0.5)), (0.6, None)] {
        let dir = tempdir().unwrap();
        let fits =
            vec![Fit { point: 0, noise_sd: 0.5, prior_sd: 2.0 }, Fit { point: 1, noise_sd: second, prior_sd: 2.0 }];
        write_folder(dir.path(), &Results { fits, ..small() }, &[]).unwrap();
        let run: serde_json::Value = serde_json::from_slice(&fs::read(dir.path().join("run.json")).unwrap()).unwrap();
        assert_eq!(run["noise_sd"].as_f64(), expected);
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_word_and_number_round_trips_and_starts_no_formula(
        word in "[=+@'\t\r\n\",;1δ -]{0,4}",
        mean in any::<u64>().prop_map(f64::from_bits).prop_filter("comparable", |mean| !mean.is_nan()),
    ) {
        let mut mixed = words("=key", &[&word]);
        mixed.values.extend([Value::Number(1.0), Value::Flag(true), Value::Word("true".into())]);
        let results = results(vec![mixed, axis("data.delta", &[-1e-300, 1e21])], mean);
        let dir = tempdir().unwrap();
        write_folder(dir.path(), &results, &[]).unwrap();
        prop_assert_eq!(&Results::open(dir.path()).unwrap(), &results);
        for (_, bytes) in &results.files()[..2] {
            for line in csv::ReaderBuilder::new().has_headers(false).from_reader(&bytes[..]).records() {
                for cell in &line.unwrap() {
                    prop_assert!(!cell.starts_with(['=', '+', '-', '@', '\t', '\r']) || cell.parse::<f64>().is_ok());
                }
            }
        }
    }
}
