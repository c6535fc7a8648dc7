//! The model file.

use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};

use subspan_engine::{FitOptions, InputFile, MemoryTable, Model, Planner, ReadOptions, Size};
use subspan_message::Result;

use crate::support::*;

fn version_1() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/model-v1.npz")
}

fn predict(model: &Model, row: [f64; 2]) -> (f64, f64) {
    let input = InputFile::in_memory("row", MemoryTable::new(1, 2, |_, column| row[column]));
    let outcome = model.predict(&input, &ReadOptions::default(), &[]).unwrap().next_batch().unwrap()[0].unwrap();
    (outcome.mean, outcome.sd)
}

#[track_caller]
fn assert_refused(result: Result<Model>, words: &[&str]) {
    let error = result.unwrap_err();
    assert!(error.is_input() && words.iter().all(|word| error.to_string().contains(word)), "{error}");
}

/// An `.npy` file of little-endian doubles, laid out as NumPy's format description says.
fn npy(shape: &str, values: &[f64]) -> Vec<u8> {
    let header = format!("{:<117}\n", format!("{{'descr': '<f8', 'fortran_order': False, 'shape': ({shape}), }}"));
    let start = b"\x93NUMPY\x01\x00\x76\x00".iter().copied().chain(header.into_bytes());
    start.chain(values.iter().flat_map(|value| value.to_le_bytes())).collect()
}

#[test]
fn a_model_of_format_version_1_still_opens() {
    let model = Model::open(&version_1()).unwrap();
    assert_eq!(
        (
            model.projection(),
            model.targets()[0].weights(),
            model.targets()[0].sds().noise(),
            model.targets()[0].sds().prior()
        ),
        ("pca", &[1.2, 1.6][..], 0.5, 3.0)
    );
    assert_eq!(model.preparation().columns.feature_names().unwrap(), ["a", "b"]);
    // It standardises by these two columns, has the basis (0.6, 0.8) and the root 0.25, and its labels' mean is 11.1875.
    let [a, b] = [[1.5, -2.25, 0.1, 8.0], [1200.5, 7.0, -3.0, 4.125]].map(|column: [f64; 4]| {
        let mean = column.iter().sum::<f64>() / 4.0;
        (10.0 - mean) / (column.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / 4.0).sqrt()
    });
    let (mean, sd) = predict(&model, [10.0, 10.0]);
    assert_close(mean, 11.1875 + 1.2 * a + 1.6 * b);
    assert_close(sd, f64::hypot(0.5, 0.25 * (0.6 * a + 0.8 * b)));
}

#[test]
fn a_saved_model_returns_whole_and_saves_to_the_same_bytes() {
    for preprocess in ["standardize", "center", "none"] {
        let mut job = experiment(&format!(
            "k = 1\nprojection = [{{ kind = 'signs' }}]\n[data]\nkind = 'files'\ntrain = 't'\ntarget = 'y'\n\
             preprocess = '{preprocess}'\nmissing = 'mean'\nna = [-999, 'lost']"
        ));
        let table = MemoryTable::new(9, 3, |i, j| ((i * i + 1) as f64 * (j + 2) as f64).sin());
        job.root.tables.insert("t".into(), table.named(Some(&["größe 温度", "y", "b"].map(String::from))));
        let (model, folder) =
            (Planner::new(&registry()).fit(&job, Default::default()).unwrap().model, tempfile::tempdir().unwrap());
        let [first, second, plain] = ["new/a.npz", "new/b.npz", "plain"].map(|name| folder.path().join(name));
        model.save(&first).unwrap();
        let opened = Model::open(&first).unwrap();
        assert_eq!(opened, model);
        assert_eq!(predict(&opened, [-999.0, 1.0]), predict(&model, [f64::NAN, 1.0]));

        opened.save(&second).unwrap();
        assert_eq!(std::fs::read(&first).unwrap(), std::fs::read(&second).unwrap());
        assert_eq!(folder.path().join("new").read_dir().unwrap().count(), 2);
        std::fs::write(&plain, "").unwrap();
        assert_eq!(first.metadata().unwrap().permissions(), plain.metadata().unwrap().permissions());
    }
}

#[test]
fn unusable_model_files_are_explained() {
    let (folder, good) = (tempfile::tempdir().unwrap(), std::fs::read(version_1()).unwrap());
    let open = |bytes: &[u8]| {
        std::fs::write(folder.path().join("m.npz"), bytes).unwrap();
        Model::open(&folder.path().join("m.npz"))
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
    assert_refused(with("format_version", npy("", &[5.0])), &["version 5", "upgrade"]);
    assert_refused(with("weights", npy("3, 1", &[1.0; 3])), &["weights", "shape"]);
    assert_refused(with("weights", npy("2, 1", &[1.0, f64::NAN])), &["weights", "NaN"]);
    assert_refused(with("basis", npy("2, 1000000000000", &[1.0])), &["basis", "does not fit"]);
    assert_refused(with("feature_scale", npy("2,", &[1.0, 0.0])), &["feature_scale", "positive"]);
    assert_refused(with("feature_positions", npy("2,", &[0.0, 7.0])), &["positions"]);
    assert_refused(open(b"a,b\n1,2\n"), &["not a subspan model"]);
    let other = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/layer.npz");
    assert_refused(Model::open(&other), &["not a subspan model"]);
    let model = Model::open(&version_1()).unwrap();
    for place in (2..good.len()).step_by(23) {
        assert_refused(open(&good[..place]), &["cut off"]);
        let mut changed = good.clone();
        changed[place] ^= 0x55;
        assert!(open(&changed).map_or_else(|error| error.is_input(), |opened| opened == model), "byte {place}");
    }
}

#[test]
fn no_flipped_bit_of_the_directory_changes_a_model() {
    let mut job = experiment(
        "k = 1\nprojection = [{ kind = 'signs' }]\ndata = { kind = 'files', train = 't', target = '3', preprocess = 'none' }",
    );
    job.root.tables.insert("t".into(), MemoryTable::new(12, 3, |i, j| ((i * i + 1) as f64 * (j + 2) as f64).sin()));
    let options = FitOptions { size: Size::Given, ..FitOptions::default() };
    let model = Planner::new(&registry()).fit(&job, options).unwrap().model;
    let good = model.to_bytes().unwrap();
    // Each array has a CRC, and the directory has none.
    let directory = good.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap();
    for bit in 8 * directory..8 * good.len() {
        let mut changed = good.clone();
        changed[bit / 8] ^= 1 << (bit % 8);
        let opened = Model::from_bytes(changed);
        assert!(opened.map_or_else(|error| error.is_input(), |opened| opened == model), "bit {bit}");
    }
}

#[test]
fn saving_replaces_only_a_model_or_an_empty_file_and_never_an_input() {
    let (model, folder) = (Model::open(&version_1()).unwrap(), tempfile::tempdir().unwrap());
    let path = folder.path().join("m.npz");
    std::fs::write(&path, "a,b\n1,2\n").unwrap();
    assert!(model.save(&path).unwrap_err().is_input());
    assert_eq!(std::fs::read(&path).unwrap(), b"a,b\n1,2\n");
    std::fs::write(&path, "").unwrap();
    model.save(&path).unwrap();
    model.save(&path).unwrap();
    assert!(model.protecting(&[folder.path().into()]).save(&folder.path().join("new.npz")).unwrap_err().is_input());
}
