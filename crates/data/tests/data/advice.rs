//! The settings that an error advises must work when they are followed.

use crate::support::*;

#[test]
fn advice_works_when_it_is_followed() {
    let many = |row: &dyn Fn(usize) -> String| Vec::from_iter((0..60).map(row)).join(",");
    let wide =
        format!("{},y\n{},1\n", many(&|at| format!("c{at}")), many(&|at| if at % 7 == 0 { "1" } else { "x" }.into()));
    for (text, settings) in [
        ("a,a,b,a,b,y\n1,2,3,4,5,6\n".to_owned(), 1),
        ("n,n,a,y\nx,1,2,3\nz,2,3,4\n".to_owned(), 1),
        ("\"p,q\",1,a,y\nx,1,2,3\nz,2,3,5\n".to_owned(), 1),
        (wide, 1),
        (CLEAN.replace(",7,", ",it's,"), 2),
        (CLEAN.replace(",7,", ",-inf,"), 2),
    ] {
        let error = raw(&text, "target = 'y'").unwrap_err();
        let advice: Vec<String> =
            error.advice().settings().take(settings).map(|setting| setting.worded(Voice::Keys)).collect();
        raw(&text, &format!("target = 'y', {}", advice.join(", "))).unwrap_or_else(|next| panic!("{error}\n{next}"));
    }
    let only_feature = raw("a,y\nx,1\nz,2\n", "target = 'y'").unwrap_err();
    assert_eq!(Vec::from_iter(only_feature.advice().settings().map(|setting| setting.key)), ["categorical"]);
}
