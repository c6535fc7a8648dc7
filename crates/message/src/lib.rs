//! What subspan tells its users, as data.
//!
//! A message may mention a setting, such as the columns to drop. Each front spells settings in its own [`Voice`]:
//!
//! ```
//! use subspan_message::{Voice, set, text};
//!
//! let remedy = text!("leave it out with {}", set("drop", "site"));
//! assert_eq!(remedy.worded(Voice::Flags), "leave it out with --drop site");
//! assert_eq!(remedy.worded(Voice::Keys), "leave it out with drop = \"site\"");
//! ```
//!
//! This crate is internal to subspan.

mod code;
mod error;
pub mod interrupt;
mod notices;
pub mod panics;
mod phrases;
mod setting;
mod suggest;
mod text;

pub use code::Code;
pub use error::{Error, ErrorKind, Place, Result};
pub use notices::{Notice, Notices};
pub use phrases::{counted, inert, listed, listed_by, printable, quoted, shell_word};
pub use setting::{Setting, Voice, key, set};
pub use suggest::{choices, choices_sentence, nearest};
pub use text::{Text, TextBuilder, by_front};
