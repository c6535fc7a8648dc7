//! The model file, and new rows for it.

use std::io::{Cursor, Write};

use subspan_data::{FeatureStream, Loaded, ReadOptions, SavedModel};
use subspan_message::Result;

use crate::support::*;

fn model_of(loaded: &Loaded) -> SavedModel {
    SavedModel {
        projection: "pca".into(),
        columns: loaded.columns.clone(),
        preprocessing: loaded.preprocessing.clone(),
        k: 1,
        basis: vec![0.6, 0.8],
        posterior_mean: vec![2.0],
        covariance_root: vec![0.25],
        weights: vec![1.2, 1.6],
        noise_sd: 0.5,
        prior_sd: 3.0,
    }
}

fn clean_model(keys: &str) -> SavedModel {
    model_of(&Folder::with(&[("t.csv", CLEAN)]).load(&format!("train = 't.csv', target = 'y', {keys}")).unwrap())
}

fn stream(model: &SavedModel, text: &str, options: &str) -> Result<(Vec<f64>, Notices)> {
    let folder = Folder::with(&[("new.csv", text)]);
    let (path, options): (_, ReadOptions) = (folder.path().join("new.csv"), toml::from_str(options).unwrap());
    let mut stream = FeatureStream::open(path.to_str().unwrap(), &options, &model.columns, &model.preprocessing)?;
    let (mut all, mut block) = (Vec::new(), Vec::new());
    while stream.read(3, &mut block)? > 0 {
        all.extend(&block);
    }
    Ok((all, stream.notices().clone()))
}

#[test]
fn a_saved_model_returns_whole_and_preprocesses_as_training_did() {
    for text in [CLEAN.replace('a', "größe 温度"), CLEAN.replace("a,b,y\n", "")] {
        let folder = Folder::with(&[("t.csv", &text)]);
        let loaded = folder.load("train = 't.csv', target = 3").unwrap();
        let (first, second) = (folder.path().join("new/a.npz"), folder.path().join("new/b.npz"));
        model_of(&loaded).save(&first).unwrap();
        let opened = SavedModel::open(&first).unwrap();
        assert_eq!(opened, model_of(&loaded));
        assert_eq!(stream(&opened, &text, "").unwrap().0, contents(&loaded.train).0);

        opened.save(&second).unwrap();
        assert_eq!(std::fs::read(&first).unwrap(), std::fs::read(&second).unwrap());
        assert_eq!(std::fs::read_dir(folder.path().join("new")).unwrap().count(), 2);
        assert_eq!(
            first.metadata().unwrap().permissions(),
            folder.path().join("t.csv").metadata().unwrap().permissions()
        );
    }
}

#[test]
fn a_model_of_format_version_1_still_opens() {
    assert_eq!(SavedModel::open(&fixtures().join("model-v1.npz")).unwrap(), clean_model(""));
}

#[test]
fn unusable_model_files_are_explained() {
    let (folder, good) = (Folder::with(&[]), std::fs::read(fixtures().join("model-v1.npz")).unwrap());
    let open = |bytes: &[u8]| {
        folder.write("m.npz", bytes);
        SavedModel::open(&folder.path().join("m.npz"))
    };
    let with = |name: &str, array: Vec<u8>| {
        let mut archive = zip::ZipArchive::new(Cursor::new(&good)).unwrap();
        let (mut writer, name) = (zip::ZipWriter::new(Cursor::new(Vec::new())), format!("{name}.npy"));
        let replaced = archive.index_for_name(&name);
        for index in (0..archive.len()).filter(|&index| Some(index) != replaced) {
            writer.raw_copy_file(archive.by_index(index).unwrap()).unwrap();
        }
        writer.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        writer.write_all(&array).unwrap();
        open(&writer.finish().unwrap().into_inner())
    };
    assert_refused(with("format_version", npy("", false, &[2.0])), &["version 2", "upgrade"]);
    assert_refused(with("weights", npy("3, 1", false, &[1.0; 3])), &["weights", "shape"]);
    assert_refused(with("weights", npy("2, 1", false, &[1.0, f64::NAN])), &["weights", "NaN"]);
    assert_refused(with("basis", npy("2, 1000000000000", false, &[1.0])), &["basis", "does not fit"]);
    assert_refused(with("feature_scale", npy("2,", false, &[1.0, 0.0])), &["feature_scale", "positive"]);
    assert_refused(with("feature_positions", npy("2,", false, &[0.0, 7.0])), &["positions"]);
    assert_refused(open(CLEAN.as_bytes()), &["not a subspan model"]);
    assert_refused(SavedModel::open(&fixtures().join("arrays.npz")), &["not a subspan model"]);
    let model = clean_model("");
    for place in (2..good.len()).step_by(23) {
        assert_refused(open(&good[..place]), &["cut off"]);
        let mut changed = good.clone();
        changed[place] ^= 0x55;
        assert!(open(&changed).map_or_else(|error| error.is_input(), |opened| opened == model), "byte {place}");
    }
}

#[test]
fn new_rows_are_matched_by_name() {
    let model = clean_model("preprocess = 'none'");
    let (values, notices) = stream(&model, "note,B,a\nx,2,1\nz,4,3\n", "").unwrap();
    assert_eq!(values, [1.0, 2.0, 3.0, 4.0]);
    assert_noticed(&notices, "\"note\"");
    assert_refused(stream(&model, "c,y\n1,2\n", ""), &["\"a\", \"b\""]);
    assert_refused(stream(&model, "a,b\n", ""), &["no data rows"]);
}

#[test]
fn an_incomplete_new_row_keeps_its_place() {
    let (text, plain) = ("a,b\n,2\n3,4\n", clean_model("preprocess = 'none'"));
    assert_refused(stream(&plain, text, ""), &["line 2, column \"a\"", "--missing"]);
    assert_refused(stream(&plain, text, "missing = 'mean'"), &["training means"]);
    let dropped = stream(&plain, text, "missing = 'drop-rows'").unwrap().0;
    assert!(dropped[0].is_nan() && dropped[1].is_nan() && dropped[2..] == [3.0, 4.0]);
    let filling = clean_model("preprocess = 'none', missing = 'mean'");
    assert_close(&stream(&filling, text, "").unwrap().0, &[7.35 / 4.0, 2.0, 3.0, 4.0]);
    assert_eq!(stream(&clean_model(""), text, "missing = 'mean'").unwrap().0[0], 0.0);
}

#[test]
fn a_saved_model_keeps_the_spellings_of_missing_values() {
    let folder = Folder::with(&[]);
    let path = folder.path().join("m.npz");
    clean_model("missing = 'mean', na = [-999, 'lost']").save(&path).unwrap();
    let model = SavedModel::open(&path).unwrap();
    let (values, notices) = stream(&model, "a,b\n-999,lost\ngone,-999.0\n", "na = 'gone'").unwrap();
    assert_eq!(values, [0.0; 4]);
    assert_noticed(&notices, "2 rows with missing values");
    assert_refused(stream(&model, "a,b\n-999,1\n", "missing = 'error'"), &["line 2", "missing"]);
}

#[test]
fn a_row_of_totals_among_new_rows_is_reported() {
    assert_noticed(
        &stream(&clean_model(""), "n,a,b\np,1,2\nq,1,2\nTotal,2,4\n", "").unwrap().1,
        "line 4: the last row",
    );
}
