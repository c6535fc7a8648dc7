//! The format of saved work: a header line, then a line for each block, in any order.
//!
//! Each line is the JSON `{"blake3":"<16 hex digits>","record":<record>}`, where the digits start the hash of the
//! record's text. A line that fails its check is torn, and is passed over.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use subspan_engine::{Job, TrialBlock};

use super::Shard;
use crate::Program;

/// The version of this format. Every earlier one must stay readable.
pub(crate) const FORMAT_VERSION: u64 = 2;

const OPENING: &[u8] = b"{\"blake3\":\"";
const MIDDLE: &[u8] = b"\",\"record\":";
const CLOSING: &[u8] = b"}\n";
const DIGITS: usize = 16;

#[derive(Serialize, Deserialize)]
pub(crate) struct Header {
    pub format_version: u64,
    pub program_version: String,
    /// The hash of the program, plugins included.
    pub program_blake3: String,
    pub shard: Shard,
    pub job: Job,
}

impl Header {
    pub fn new(job: &Job, shard: Shard, program: &Program) -> io::Result<Header> {
        let (program_version, program_blake3) = (program.version.clone(), program.hash()?.into());
        Ok(Header { format_version: FORMAT_VERSION, program_version, program_blake3, shard, job: job.clone() })
    }
}

pub(crate) fn line(record: &impl Serialize) -> io::Result<Vec<u8>> {
    let text = serde_json::to_vec(record)?;
    Ok([OPENING, &blake3::hash(&text).to_hex().as_bytes()[..DIGITS], MIDDLE, &text, CLOSING].concat())
}

/// The record of a line that is whole.
fn record(line: &[u8]) -> Option<&[u8]> {
    let (digits, rest) = line.strip_prefix(OPENING)?.split_at_checked(DIGITS)?;
    let text = rest.strip_prefix(MIDDLE)?.strip_suffix(CLOSING)?;
    blake3::hash(text).to_hex().as_bytes().starts_with(digits).then_some(text)
}

/// What a file of saved work holds.
pub(crate) enum Contents {
    /// No whole header: it was never started, or is damaged.
    Nothing,
    /// Some other kind of file.
    Foreign,
    Newer(u64),
    Saved(Box<Saved>),
}

pub(crate) struct Saved {
    pub header: Header,
    /// Where each whole block starts. Of several attempts at one, the last counts.
    pub offsets: BTreeMap<u64, u64>,
    /// The blocks in which a sweep point failed. The cause may pass, so a run tries them again.
    pub failed: BTreeSet<u64>,
    /// Where the last whole line ends.
    pub end: u64,
}

/// Finds the whole blocks, without holding them.
pub(crate) fn scan(mut file: &File) -> io::Result<Contents> {
    #[derive(Deserialize)]
    struct Versioned {
        format_version: u64,
    }
    #[derive(Deserialize)]
    struct Indexed {
        index: u64,
        #[serde(default)]
        failures: Vec<IgnoredAny>,
    }
    file.rewind()?;
    let (mut reader, mut line) = (BufReader::new(file), Vec::new());
    let mut offset = reader.read_until(b'\n', &mut line)? as u64;
    let Some(text) = record(&line) else {
        // A crash can leave zeros where the file grew.
        let is_ours = line.iter().zip(OPENING).all(|(byte, expected)| byte == expected || *byte == 0);
        return Ok(if is_ours { Contents::Nothing } else { Contents::Foreign });
    };
    let header = match serde_json::from_slice(text) {
        Ok(Versioned { format_version }) if format_version > FORMAT_VERSION => {
            return Ok(Contents::Newer(format_version));
        }
        _ => serde_json::from_slice(text)
            .ok()
            .filter(|header: &Header| header.shard.is_valid() && header.job.is_consistent()),
    };
    let Some(header) = header else { return Ok(Contents::Nothing) };
    let mut saved = Saved { header, offsets: BTreeMap::new(), failed: BTreeSet::new(), end: offset };
    loop {
        line.clear();
        let length = reader.read_until(b'\n', &mut line)? as u64;
        if length == 0 {
            return Ok(Contents::Saved(Box::new(saved)));
        }
        if let Some(Ok(Indexed { index, failures })) = record(&line).map(serde_json::from_slice) {
            saved.offsets.insert(index, offset);
            if failures.is_empty() {
                saved.failed.remove(&index);
            } else {
                saved.failed.insert(index);
            }
            saved.end = offset + length;
        }
        offset += length;
    }
}

/// The block that [`scan`] found at an offset.
pub(crate) fn read_block(mut file: &File, offset: u64) -> io::Result<TrialBlock> {
    let mut line = Vec::new();
    file.seek(SeekFrom::Start(offset))?;
    BufReader::new(file).read_until(b'\n', &mut line)?;
    Ok(serde_json::from_slice(record(&line).ok_or(io::Error::other("it changed while it was being read"))?)?)
}
