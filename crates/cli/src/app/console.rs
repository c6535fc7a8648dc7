//! Results go to standard output; progress and notices go to standard error.

use std::io::{self, ErrorKind, Write};

use anyhow::{Result, anyhow};
use subspan_message::{Code, Notice, Voice, inert, printable};

/// The reader of standard output, such as `head`, has closed it. The command then ends with success.
#[derive(Debug, thiserror::Error)]
#[error("standard output was closed")]
pub struct ClosedPipe;

/// Writes lines for a person to read, with any control characters in users' text spelt out.
pub fn print_text(text: &str) -> Result<()> {
    print_raw(&inert(text))
}

/// Writes lines for a program to read, as they are.
pub fn print_raw(text: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    writeln!(out, "{}", text.strip_suffix('\n').unwrap_or(text)).and_then(|()| out.flush()).map_err(|error| match error
        .kind()
    {
        ErrorKind::BrokenPipe => ClosedPipe.into(),
        _ => anyhow!("cannot write to standard output: {error}"),
    })
}

/// As [`print_text`], but a closed pipe is no error, for a command that still has files to write.
pub fn print_text_if_open(text: &str) -> Result<()> {
    print_text(text).or_else(|error| if error.is::<ClosedPipe>() { Ok(()) } else { Err(error) })
}

/// Writes `KIND: MESSAGE` to standard error.
pub fn print_tagged(kind: &str, message: &str) {
    // There is nowhere left to report that standard error failed.
    let _ = writeln!(io::stderr(), "{kind}: {message}");
}

pub fn note(message: &str) {
    print_tagged("note", &printable(message));
}

pub fn warn(message: &str) {
    print_tagged("warning", &printable(message));
}

pub fn print_notices(notices: &[Notice], voice: Voice) {
    for Notice { is_warning, text, .. } in notices {
        print_tagged(if *is_warning { "warning" } else { "note" }, &text.worded(voice));
    }
}

pub fn print_error(error: &anyhow::Error, voice: Voice) {
    let message = match error.downcast_ref::<subspan_message::Error>() {
        Some(error) if error.code() == Some(Code::FolderUnfit) => error.worded(voice) + " --out names the folder.",
        Some(error) => error.worded(voice),
        None => printable(&error.to_string()),
    };
    print_tagged("error", &message);
}

/// Exits as clap does, but shortens and escapes a long or unprintable argument, which clap would echo in full.
pub fn exit_on_usage(error: &clap::Error) -> ! {
    let message = error.render().to_string();
    let is_plain = |argument: &std::ffi::OsString| argument.to_str().is_some_and(|text| printable(text) == text);
    if !error.use_stderr() || super::launch::arguments().iter().all(is_plain) {
        error.exit();
    }
    let _ = write!(io::stderr(), "{}", printable(&message));
    std::process::exit(error.exit_code())
}

/// The name that this program was started by, which is not `subspan` for a plugin's binary.
pub fn program_name() -> String {
    let path = std::path::PathBuf::from(super::launch::arguments().first().cloned().unwrap_or_default());
    path.file_stem().map_or("subspan".into(), |stem| stem.to_string_lossy().into_owned())
}
