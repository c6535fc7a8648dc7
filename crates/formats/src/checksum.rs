//! A file's BLAKE3 hash, on every thread. On one, it would take longer than checking the file's numbers.

use std::io::{self, BufReader, Read};

use blake3::hazmat::{ChainingValue, HasherExt, Mode, left_subtree_len, merge_subtrees_non_root, merge_subtrees_root};
use blake3::{Hash, Hasher};

use crate::blob::Blob;

/// The most bytes that one thread hashes in a row.
const PIECE_BYTES: u64 = 4 << 20;

pub(crate) fn hash(blob: &Blob) -> io::Result<Hash> {
    if blob.size() <= PIECE_BYTES {
        return Ok(piece(blob, 0, blob.size())?.finalize());
    }
    let (left, right) = halves(blob, 0, blob.size())?;
    Ok(merge_subtrees_root(&left, &right, Mode::Hash))
}

fn piece(blob: &Blob, start: u64, length: u64) -> io::Result<Hasher> {
    let mut hasher = Hasher::new();
    let mut reader = BufReader::with_capacity(1 << 17, blob.reader_at(start).take(length));
    if io::copy(&mut reader, hasher.set_input_offset(start))? < length {
        return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "it ends early"));
    }
    Ok(hasher)
}

/// The two subtrees of the hash's own tree, so that the result is the usual one.
fn halves(blob: &Blob, start: u64, length: u64) -> io::Result<(ChainingValue, ChainingValue)> {
    let subtree = |start, length| -> io::Result<ChainingValue> {
        if length <= PIECE_BYTES {
            return Ok(piece(blob, start, length)?.finalize_non_root());
        }
        halves(blob, start, length).map(|(left, right)| merge_subtrees_non_root(&left, &right, Mode::Hash))
    };
    let first = left_subtree_len(length);
    let (left, right) = rayon::join(|| subtree(start, first), || subtree(start + first, length - first));
    Ok((left?, right?))
}

#[test]
fn pieces_give_the_hash_of_the_whole() {
    for size in [0, 1, PIECE_BYTES, PIECE_BYTES + 1, 2 * PIECE_BYTES, 3 * PIECE_BYTES + 1500] {
        let bytes: Vec<u8> = (0..size).map(|place| (place % 251) as u8).collect();
        let blob = Blob::copy_of(&bytes[..], "bytes").unwrap();
        assert_eq!(hash(&blob).unwrap(), blake3::hash(&bytes), "{size}");
    }
}
