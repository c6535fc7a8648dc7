//! Each conformance check, and each rule of the registry, against a plugin that breaks it on purpose.

use std::sync::atomic::{AtomicUsize, Ordering};

use subspan_projection::host::{Registration, Registry};
use subspan_projection::{Basis, Declaration, Error, Inputs, Projection, Random, Result, View, conformance, options};

type Body = fn(&View<'_>, usize, &mut Random) -> Result<Basis>;

struct Plugin(Declaration, Body);

impl Projection for Plugin {
    fn declaration(&self) -> Declaration {
        self.0
    }

    fn basis(&self, view: &View<'_>, k: usize, random: &mut Random) -> Result<Basis> {
        self.1(view, k, random)
    }
}

fn axes(view: &View<'_>, k: usize, length: f64) -> Result<Basis> {
    Ok(Basis::identity(view.features(), k) * length)
}

#[track_caller]
fn assert_fails(expected: &[&str], declaration: Declaration, body: Body) {
    let failures = conformance::check(&Plugin(declaration, body)).unwrap_err();
    assert_eq!(failures.names().collect::<Vec<_>>(), expected, "{failures}");
    assert!(failures.to_string().contains(&format!("`{}`", expected[0])));
}

#[test]
fn a_sound_plugin_passes() {
    conformance::check(&Plugin(Declaration::new().nested(), |view, k, _| axes(view, k, 1.0))).unwrap();
}

#[test]
fn shared_work_is_kept_by_name() {
    let body: Body = |view, k, _| {
        let kept = [("a", 1.0), ("b", 2.0), ("a", 3.0)].map(|(name, value)| *view.once(name, || Ok(value)).unwrap());
        assert_eq!(kept, [1.0, 2.0, 1.0]);
        axes(view, k, 1.0)
    };
    conformance::check(&Plugin(Declaration::new(), body)).unwrap();
}

#[test]
fn a_bad_basis_fails_by_name() {
    let plain = Declaration::new();
    assert_fails(&["runs"], plain, |_, _, _| Err(Error::new("no")));
    assert_fails(&["runs"], plain, |_, _, _| panic!("on purpose"));
    assert_fails(&["shape"], plain, |view, k, _| Ok(Basis::identity(k, view.features())));
    assert_fails(&["finite"], plain, |view, k, _| axes(view, k, f64::NAN));
}

#[test]
fn hidden_state_fails_same_seed() {
    static CALLS: AtomicUsize = AtomicUsize::new(1);
    assert_fails(&["same-seed"], Declaration::new().random(), |view, k, _| {
        axes(view, k, CALLS.fetch_add(1, Ordering::Relaxed) as f64)
    });
    assert_fails(&["same-seed"], Declaration::new(), |view, k, _| axes(view, k, *view.once("k", || Ok(k as f64))?));
    assert_fails(&["same-seed"], Declaration::new(), |view, k, _| axes(view, k, view.shape().largest_k() as f64));
}

#[test]
fn each_edge_size_fails_by_name() {
    let (plain, reading) = (Declaration::new(), Declaration::new().reads_train_inputs());
    assert_fails(&["k-one"], plain, |view, k, _| axes(view, k, 1.0 / (k - 1) as f64));
    assert_fails(&["k-equals-d"], plain, |view, k, _| axes(view, k.min(view.features() - 1), 1.0));
    assert_fails(&["wide"], plain, |view, k, _| axes(view, k.min(view.shape().train_rows()), 1.0));
    assert_fails(&["rank-deficient"], reading, |view, k, _| {
        let squares = view.gram_times(Inputs::Train, Basis::identity(view.features(), 2).as_ref())?;
        axes(view, k, 1.0 / squares[(1, 1)])
    });
}

#[test]
fn each_false_declaration_fails_by_name() {
    let plain = Declaration::new();
    assert_fails(&["nested"], plain.nested(), |view, k, _| axes(view, k, k as f64));
    assert_fails(&["deterministic"], plain, |view, k, random| axes(view, k, random.normal()));
    assert_fails(&["deterministic"], plain, |view, k, random| axes(view, k, random.clone().normal()));
    assert_fails(&["deterministic"], plain.random(), |view, k, _| axes(view, k, 1.0));
    assert_fails(&["reads"], plain, |view, k, _| view.principal_axes(k));
    assert_fails(&["reads"], plain, |view, k, _| axes(view, k, view.noise_sd().unwrap_or(1.0)));
    assert_fails(&["reads"], plain.reads_train_inputs(), |view, k, _| axes(view, k, view.cross_moment()?[0]));
    assert_fails(&["reads"], plain.reads_test_inputs(), |view, k, _| axes(view, k, 1.0));
}

#[test]
fn test_labels_are_out_of_reach() {
    assert_fails(&["runs"], Declaration::new().reads_test_inputs().reads_labels().reads_rows(), |view, k, _| {
        view.for_each_block(Inputs::Test, |block| block.labels().map(drop))?;
        axes(view, k, 1.0)
    });
}

macro_rules! idle_projection {
    ($name:ident { $($fields:tt)* }) => {
        options! { struct $name { $($fields)* } }

        impl Projection for $name {
            fn declaration(&self) -> Declaration {
                Declaration::new()
            }

            fn basis(&self, view: &View<'_>, k: usize, _: &mut Random) -> Result<Basis> {
                axes(view, k, 1.0)
            }
        }
    };
}

idle_projection!(Plain {});
idle_projection!(Clashing { label: f64 = 1.0 });

fn registry(registrations: Vec<Registration>) -> Result<Registry, String> {
    Registry::new(&registrations, &["inside"])
}

#[test]
fn an_outside_plugin_replaces_a_built_in_with_a_notice() {
    let registry =
        registry(vec![Registration::new::<Plain>("pca", "inside"), Registration::new::<Plain>("pca", "mine::a")])
            .unwrap();
    assert_eq!(registry.find("pca").unwrap().owner, "mine");
    assert_eq!(registry.notices, ["mine replaces the built-in projection \"pca\""]);
}

#[test]
fn clashing_registrations_are_refused() {
    let rivals = ["one", "inside", "two"].map(|owner| Registration::new::<Plain>("pca", owner));
    assert!(registry(rivals.into()).unwrap_err().contains("one and two both register"));
    assert!(registry(vec![Registration::new::<Plain>("a b", "one")]).unwrap_err().contains("a kind is a letter"));
    assert!(registry(vec![Registration::new::<Clashing>("a", "one")]).unwrap_err().contains("`label`"));
}
