//! `list`: the projections, generators and metrics, with their options.

use subspan_engine::{OptionList, Registry};
use subspan_results::Metric;

fn describe(name: &str, kind: &OptionList) -> String {
    let mut text = format!("  {name}: {}\n", kind.description);
    for setting in &kind.options {
        let default = setting.default.as_ref().map_or(String::new(), |default| format!(" = {default}"));
        let words = if setting.words.len() > 1 { format!(" ({})", setting.words.join(", ")) } else { String::new() };
        text += &format!("      {:<26} {}{words}\n", format!("{}{default}", setting.key), setting.description);
    }
    text
}

pub fn catalogue(registry: &Registry) -> String {
    let mut text = String::from("Projections ([[projection]] kind), with their options and defaults\n");
    for entry in registry.projections.entries() {
        let origin = if entry.is_built_in { String::new() } else { format!(" (from {})", entry.owner) };
        text += &describe(&format!("{}{origin}", entry.kind), &OptionList::new(&entry.schema));
    }
    text += "\nGenerators ([data] kind)\n";
    for (kind, options) in registry.data_kinds().filter_map(|kind| Some((kind, registry.data_options(kind)?))) {
        let plugin = registry.generators.find(kind).filter(|entry| !entry.is_built_in);
        text += &describe(&plugin.map_or(kind.into(), |entry| format!("{kind} (from {})", entry.owner)), &options);
    }
    text += "\nMetrics\n";
    text.extend(Metric::ALL.iter().map(|metric| format!("  {metric:<24} {}\n", metric.description())));
    text
}
