//! The pictures in `docs/pictures` are figures of the committed experiments.

use std::collections::BTreeSet;

use crate::committed_experiments::run;
use crate::support::repository;

fn names_in(folder: &str) -> BTreeSet<String> {
    repository(folder).read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

fn shown_in(page: &str) -> BTreeSet<String> {
    let text = std::fs::read_to_string(repository(page)).unwrap();
    let targets = text.split("![").skip(1).map(|image| image.split_once("](").unwrap().1.split_once(')').unwrap().0);
    targets.filter_map(|target| target.split_once("pictures/")).map(|(_, name)| name.to_owned()).collect()
}

fn shown() -> BTreeSet<String> {
    let pages = names_in("docs").into_iter().filter(|name| name.ends_with(".md")).map(|name| format!("docs/{name}"));
    pages.chain(["README.md".to_owned()]).flat_map(|page| shown_in(&page)).collect()
}

/// The files that the experiments in a folder of `experiments/` write.
fn made_in(folder: &str) -> Vec<(&'static String, &'static Vec<u8>)> {
    let files = names_in(&format!("experiments/{folder}"));
    let stems = files.iter().filter_map(|name| name.strip_suffix(".toml"));
    stems.flat_map(|stem| &run(&format!("{folder}{stem}")).files).collect()
}

fn made_by_all() -> Vec<(&'static String, &'static Vec<u8>)> {
    ["", "studies/", "paper/"].map(made_in).concat()
}

/// A PNG's size and pixels. Its compressed bytes may depend on the processor.
fn decoded(png: &[u8]) -> ((u32, u32), Vec<u8>) {
    let mut reader = png::Decoder::new(std::io::Cursor::new(png)).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    reader.next_frame(&mut pixels).unwrap();
    (reader.info().size(), pixels)
}

fn is_same_picture(name: &str, committed: &[u8], drawn: &[u8]) -> bool {
    if name.ends_with(".png") {
        return decoded(committed) == decoded(drawn);
    }
    // By lines, since git may have changed the line ends.
    str::from_utf8(committed).unwrap().lines().eq(str::from_utf8(drawn).unwrap().lines())
}

#[test]
fn the_committed_pictures_are_those_that_the_docs_show() {
    assert_eq!(shown(), names_in("docs/pictures"));
}

#[test]
fn exactly_one_experiment_makes_each_picture() {
    let made = made_by_all();
    for picture in shown() {
        assert_eq!(made.iter().filter(|(name, _)| **name == picture).count(), 1, "{picture}");
    }
}

#[test]
fn each_picture_is_what_its_experiment_draws_now() {
    let (made, mut stale) = (made_by_all(), names_in("docs/pictures"));
    stale.retain(|picture| {
        let committed = std::fs::read(repository(&format!("docs/pictures/{picture}"))).unwrap();
        !made.iter().any(|(name, drawn)| *name == picture && is_same_picture(picture, &committed, drawn))
    });
    assert!(stale.is_empty(), "{stale:?} in docs/pictures are stale; run scripts/refresh-pictures.sh");
}

#[test]
fn the_papers_page_shows_just_the_figures_of_its_experiments() {
    let stem = |name: &String| name.rsplit_once('.').unwrap().0.to_owned();
    let names = made_in("paper/").into_iter().map(|(name, _)| name);
    let made: BTreeSet<String> = names.filter(|name| name.ends_with(".pdf")).map(stem).collect();
    assert_eq!(shown_in("docs/paper.md").iter().map(stem).collect::<BTreeSet<_>>(), made);
}
