//! Parquet: one file, or a folder of part files.

mod arrays;
mod body;
mod decode;
mod pages;
mod part;
mod partitions;
mod schema;

use subspan_message::{Notices, Result, counted, listed, quoted, set, text};

use self::body::{Field, ParquetBody, Store};
use self::part::{Part, PartList};
use self::schema::{Holds, Leaf};
use crate::folder::Parts;
use crate::layout::{Group, Layout, MAX_COLUMNS};
use crate::options::{Choice, ReadOptions};
use crate::table::Opened;

pub(crate) fn open(file: &str, parts: Parts, options: &ReadOptions, notices: &mut Notices) -> Result<Opened> {
    let parts = PartList { table: file.to_owned(), content: parts };
    let first = parts.first_with_rows()?;
    if first.has_unreadable_schema {
        notices.warn(format!(
            "{file}: its Arrow schema cannot be read, so categories of numbers and durations count as plain numbers, \
             and time zones as UTC"
        ));
    }
    let kept = without_row_names(&first.leaves, options.row_names, file, notices);
    let mut table = Columns { layout: Layout::new(file, "row", 0, Some(Vec::new())), fields: Vec::new() };
    for nest in kept.chunk_by(|&a, &b| first.leaves[a].top == first.leaves[b].top) {
        table.add_nest(&first, nest, notices);
    }
    let mut keys = partitions::keys(&parts.names(), file)?;
    keys.retain(|key| first.leaves.iter().all(|leaf| leaf.name != key.name));
    if parts.is_folder() {
        let names = listed(keys.iter().map(|key| quoted(&key.name)));
        let added =
            if keys.is_empty() { String::new() } else { format!(", and took {names} from their folders' names") };
        notices.note(format!("{file}: read {} as one table{added}", counted(parts.count(), "part file")));
    }
    let missing = options.missing_spellings();
    for key in keys {
        let holds = key.word(&missing).map(|word| format!("such as {}", quoted(word)));
        table.add([key.name], holds, Store::Key(key.values));
    }
    let Columns { layout, fields } = table;
    Ok((layout, Box::new(ParquetBody::new(parts, &first, fields, missing))))
}

/// The leaves that are columns of the table.
fn without_row_names(leaves: &[Leaf], choice: Choice, file: &str, notices: &mut Notices) -> Vec<usize> {
    let by_position = choice == Choice::Yes && leaves.len() > 1 && !leaves.iter().any(|leaf| leaf.is_index);
    let (row_names, kept): (Vec<usize>, Vec<usize>) = (0..leaves.len())
        .partition(|&leaf| if by_position { leaf == 0 } else { choice != Choice::No && leaves[leaf].is_index });
    if choice == Choice::Auto && !row_names.is_empty() {
        let index = listed(row_names.iter().map(|&leaf| quoted(&leaves[leaf].name)));
        notices.note(text!("{file}: left out pandas' index {index} as row names; {} keeps it", set("row_names", "no")));
    }
    kept
}

/// The table's columns so far, and where each is stored.
struct Columns {
    layout: Layout,
    fields: Vec<Field>,
}

impl Columns {
    fn add(&mut self, names: impl IntoIterator<Item = String>, holds: Option<String>, store: Store) {
        let (start, all) = (self.layout.width, self.layout.names.get_or_insert_default());
        all.extend(names);
        self.layout.width = all.len();
        self.layout.text_columns.extend(holds.map(|holds| (start, holds)));
        self.fields.push(Field { columns: start..self.layout.width, store });
    }

    /// Adds the leaves that lie under one top-level name.
    fn add_nest(&mut self, part: &Part, nest: &[usize], notices: &mut Notices) {
        let start = self.layout.width;
        for namesakes in nest.chunk_by(|&a, &b| part.leaves[a].name == part.leaves[b].name) {
            let first = self.layout.width;
            let mut is_list = false;
            for &index in namesakes {
                is_list = self.add_leaf(part, index, namesakes.len() == 1);
            }
            let (name, columns) = (part.leaves[namesakes[0]].name.clone(), first..self.layout.width);
            if is_list {
                let (file, count) = (&self.layout.file, counted(columns.len(), "column"));
                notices.note(format!("{file}: read the lists in {} as {count}", quoted(&name)));
            }
            if part.leaves[namesakes[0]].is_repeated {
                self.layout.groups.push(Group { name, columns, is_list });
            }
        }
        let leaf = &part.leaves[nest[0]];
        if leaf.top != leaf.name {
            self.layout.groups.push(Group {
                name: leaf.top.clone(),
                columns: start..self.layout.width,
                is_list: false,
            });
        }
    }

    /// Returns whether the leaf holds equally long lists of numbers, and so became a column for each item.
    fn add_leaf(&mut self, part: &Part, index: usize, is_alone: bool) -> bool {
        let leaf = &part.leaves[index];
        let holds = match leaf.holds {
            Holds::Numbers if leaf.is_repeated && is_alone => match decode::list_length(part, index) {
                Ok(Some(length)) if self.layout.width + length <= MAX_COLUMNS => {
                    self.add((0..length).map(|item| format!("{}[{item}]", leaf.name)), None, Store::Leaf(index));
                    return true;
                }
                Ok(_) => Some("lists of unequal lengths".to_owned()),
                // The user may be dropping this column, so it does not stop the others.
                Err(error) => Some(format!("lists that cannot be read: {error}")),
            },
            _ if leaf.is_repeated => Some("lists".to_owned()),
            holds => holds.other_than_numbers().map(str::to_owned),
        };
        if leaf.is_repeated || leaf.holds == Holds::Durations {
            self.layout.unspelt.push(self.layout.width);
        } else if leaf.is_dictionary && holds.is_none() {
            self.layout.written_as_categories.push(self.layout.width);
        }
        self.add([leaf.name.clone()], holds, Store::Leaf(index));
        false
    }
}
