//! The pictures in `docs/pictures` are figures of the committed experiments.

use std::collections::BTreeSet;

use crate::committed::run;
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
fn made_in(folder: &str) -> Vec<String> {
    let files = names_in(&format!("experiments/{folder}"));
    let stems = files.iter().filter_map(|name| name.strip_suffix(".toml"));
    stems.flat_map(|stem| run(&format!("{folder}{stem}")).files.clone()).collect()
}

#[test]
fn the_committed_pictures_are_those_that_the_docs_show() {
    assert_eq!(shown(), names_in("docs/pictures"));
}

#[test]
fn exactly_one_experiment_makes_each_picture() {
    let made = ["", "studies/", "paper/"].map(made_in).concat();
    for picture in shown() {
        assert_eq!(made.iter().filter(|name| **name == picture).count(), 1, "{picture}");
    }
}

#[test]
fn the_papers_page_shows_just_the_figures_of_its_experiments() {
    let stem = |name: &String| name.rsplit_once('.').unwrap().0.to_owned();
    let made: BTreeSet<String> = made_in("paper/").iter().filter(|name| name.ends_with(".pdf")).map(stem).collect();
    assert_eq!(shown_in("docs/paper.md").iter().map(stem).collect::<BTreeSet<_>>(), made);
}
