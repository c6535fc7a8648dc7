//! Public data sets, as they are downloaded. They are not part of the repository.

use std::path::Path;

use crate::support::*;

#[test]
#[ignore = "reads the public data sets in ../shared/data"]
fn public_data_sets_read_as_they_are() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data");

    let corn = "train = 'corn_m5spec.csv', test = 'corn_mp5spec.csv', train_labels = 'corn_propvals.csv', \
                test_labels = 'corn_propvals.csv', target = 'Protein', train_rows = '1..50', test_rows = '51..80'";
    // Training rows, test rows, features, and the first row's first feature and label.
    let sets = [
        (
            "train = 'winequality-white.csv', test = 'winequality-red.csv', target = 'quality'",
            (4898, 1599, 11, 7.0, 6.0),
        ),
        ("train = 'meats.csv', target = 'fat', drop = 'water,protein', split = '173..'", (172, 43, 100, 2.61776, 22.5)),
        ("train = 'gasoline.csv', target = 'octane', split = '51..'", (50, 10, 401, -0.050193, 85.3)),
        (corn, (50, 30, 700, 0.0444948, 8.746)),
        ("train = 'Concrete_Data.csv', target = 9, split = 'Age (day) > 28'", (749, 281, 8, 540.0, 79.99)),
        (
            "train = 'auto-mpg.data', target = 1, drop = 9, missing = 'drop-rows', split = '301..'",
            (298, 94, 7, 8.0, 18.0),
        ),
        ("train = 'bike-day.csv', target = 'cnt', drop = 'dteday', split = 'yr == 1'", (365, 366, 14, 1.0, 985.0)),
    ];
    for (keys, expected) in sets {
        let loaded = load_from(&folder, &format!("preprocess = 'none', {keys}")).unwrap();
        let (train, (inputs, labels)) = (&loaded.train, contents(&loaded.train));
        assert_eq!(
            (train.count(), loaded.test.unwrap().count(), train.width(), inputs[0], labels[0]),
            expected,
            "{keys}"
        );
    }
}
