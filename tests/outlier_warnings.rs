//! Warnings of training rows that lie far from the rest, and of new rows that lie outside a model's range.

use subspan::{Data, Method, Model, Settings};

use crate::support::*;

/// A line of the example of sensors, with each of some cells multiplied by a factor.
fn scaled(line: &str, columns: std::ops::Range<usize>, factor: f64) -> String {
    let cell = |(at, cell): (usize, &str)| match columns.contains(&at) {
        true => (factor * cell.parse::<f64>().unwrap()).to_string(),
        false => cell.to_owned(),
    };
    Vec::from_iter(line.split(',').enumerate().map(cell)).join(",")
}

fn sensors() -> Vec<String> {
    std::fs::read_to_string(repository("examples/sensors-train.csv")).unwrap().lines().map(String::from).collect()
}

#[test]
fn a_far_row_or_label_is_named_by_its_line_whatever_was_left_out_above_it() {
    let (sandbox, mut lines) = (Sandbox::new(), sensors());
    (lines[30], lines[200]) = (scaled(&lines[30], 0..20, 100.0), scaled(&lines[200], 20..21, 100.0));
    lines.insert(10, "# recalibrated".into());
    lines.insert(100, String::new());
    sandbox.write("t.csv", lines.join("\n"));
    for command in
        ["fit t.csv --out m.npz", "fit t.csv --train-rows 5.. --k 3 --out m.npz", "compare t.csv --k 2 --cv 3"]
    {
        let said = sandbox.does(&format!("{command} --target strength")).stderr;
        assert_mentions(
            &said,
            &["warning: t.csv, line 32: the value", "warning: t.csv, line 203: the label", "\"strength\""],
        );
        assert_eq!(said.matches("can spoil").count(), 2, "{said}");
    }
}

#[test]
fn a_label_in_a_file_of_its_own_is_named_there() {
    let (sandbox, mut lines) = (Sandbox::new(), sensors());
    lines[7] = scaled(&lines[7], 20..21, 100.0);
    let (inputs, labels): (Vec<&str>, Vec<&str>) = lines.iter().map(|line| line.rsplit_once(',').unwrap()).unzip();
    sandbox.write("x.csv", inputs.join("\n"));
    sandbox.write("y.csv", labels[1..].join("\n"));
    assert_mentions(&sandbox.does("fit x.csv --train-labels y.csv --out m.npz").stderr, &["y.csv, line 7: the label"]);
}

#[test]
fn predict_warns_of_rows_from_another_instrument_and_not_of_usual_ones() {
    let (sandbox, lines) = (Sandbox::new(), sensors());
    let shifted = Vec::from_iter(lines[201..].iter().map(|line| scaled(line, 0..10, 1.5)));
    for (name, rows) in [("train.csv", &lines[1..201]), ("usual.csv", &lines[201..]), ("other.csv", &shifted)] {
        sandbox.write(name, format!("{}\n{}", lines[0], rows.join("\n")));
    }
    let data = Data::file(sandbox.path("train.csv"), "strength");
    let model = Model::fit_best(&data, &Method::named("pls").unwrap(), &Settings::new()).unwrap();
    model.save(sandbox.path("m.npz")).unwrap();
    for (file, warns) in [("usual.csv", false), ("other.csv", true)] {
        let said = sandbox.does(&format!("predict m.npz {file}")).stderr;
        assert_eq!(said.contains("warning: other.csv: 100 of 100 rows lie outside"), warns, "{said}");
        assert_eq!(said.contains("warning"), warns, "{said}");
        assert_eq!(model.predict_file(sandbox.path(file)).unwrap().warnings().len(), usize::from(warns));
    }
}
