//! NumPy's `.npy` arrays.
//!
//! npyz reads the header. It reads values only as a type that is known when compiling, so they have a table here.

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr};
use subspan_message::{Error, Result};

use crate::array::{Array, Decode, Element};
use crate::array_body::ArrayBody;
use crate::blob::{Blob, HeldBytes};
use crate::failure::{damaged, guarded, no_rows, reading};
use crate::layout::Layout;
use crate::table::Opened;

pub(crate) const MAGIC: &[u8] = b"\x93NUMPY";

/// A header whose shape is known to fit the bytes that follow it.
pub(crate) struct Header {
    pub parsed: NpyHeader,
    pub kind: TypeStr,
    pub shape: Vec<usize>,
    /// Where the values start.
    pub offset: u64,
}

pub(crate) fn read_header(blob: &Blob, file: &str) -> Result<Header> {
    let mut start = vec![0; blob.size().min(1 << 16) as usize];
    blob.read_exact_at(&mut start, 0).map_err(|cause| reading(file, cause))?;
    // npyz allocates whatever length is declared, and recurses into brackets, so both are checked first.
    let (text_start, length) = match *start.strip_prefix(MAGIC).unwrap_or_default() {
        [1, _, a, b, ..] => (10, u64::from(u16::from_le_bytes([a, b]))),
        [2 | 3, _, a, b, c, d, ..] => (12, u64::from(u32::from_le_bytes([a, b, c, d]))),
        _ => return Err(damaged(file, "it has no array header")),
    };
    let offset = text_start as u64 + length;
    let Some(text) = start.get_mut(text_start..offset as usize) else {
        return Err(damaged(file, "its header ends early"));
    };
    let not_plain =
        |holds: &str| Error::in_file(file, format!(" holds {holds}")).remedy("save a plain array of numbers");
    if text.iter().filter(|byte| b"([{".contains(byte)).count() > 4 {
        return Err(not_plain("records"));
    }
    forget_python_2(text);
    let unreadable = |_| damaged(file, "its header is unreadable");
    let parsed = guarded(file, || NpyHeader::from_reader(start.as_slice()).map_err(unreadable))?;
    let DType::Plain(kind) = parsed.dtype() else { return Err(not_plain("records")) };
    let size = kind.num_bytes().ok_or_else(|| not_plain("pickled Python objects"))?;
    let needed = parsed.shape().iter().try_fold(size.max(1) as u64, |bytes, &extent| bytes.checked_mul(extent));
    if needed.is_none_or(|needed| needed > blob.size() - offset) {
        let (shape, has) = (parsed.shape(), blob.size() - offset);
        return Err(damaged(file, format!("an array of shape {shape:?} does not fit in its {has} bytes")));
    }
    let shape = parsed.shape().iter().map(|&extent| extent as usize).collect();
    Ok(Header { parsed, kind, shape, offset })
}

/// Blanks what only Python 2 wrote: the `L` of `48L`, and the `u` of `u'descr'`.
fn forget_python_2(header: &mut [u8]) {
    for at in 1..header.len().saturating_sub(1) {
        match header[at - 1..=at + 1] {
            [b'0'..=b'9', b'L' | b'l', b',' | b')' | b' '] | [b'{' | b' ' | b',' | b':', b'u', b'\''] => {
                header[at] = b' '
            }
            _ => {}
        }
    }
}

impl Header {
    /// The values as `rows` × `width`, if they are real numbers.
    pub fn array(&self, blob: Blob, rows: usize, width: usize) -> Option<Array> {
        let column_major = self.parsed.order() == Order::Fortran && rows > 1 && width > 1;
        Some(Array { blob, offset: self.offset, rows, width, element: element(&self.kind)?, column_major })
    }
}

impl Array {
    /// A NumPy array's `bytes`, read where they lie. `None` unless they fit the shape and a real type, such as `<f4`.
    pub fn of_numpy(bytes: HeldBytes, kind: &str, (rows, width): (usize, usize), column_major: bool) -> Option<Array> {
        let (element, blob) = (element(&kind.parse().ok()?)?, Blob::of_bytes(bytes));
        let fits = rows.checked_mul(width)?.checked_mul(element.size)? as u64 == blob.size();
        let column_major = column_major && rows > 1 && width > 1;
        fits.then_some(Array { blob, offset: 0, rows, width, element, column_major })
    }
}

pub(super) fn float_bytes(kind: &TypeStr) -> usize {
    kind.num_bytes().filter(|_| kind.type_char() == TypeChar::Float).unwrap_or(8)
}

fn element(kind: &TypeStr) -> Option<Element> {
    let big = kind.endianness() == Endianness::Big;
    macro_rules! decoder {
        ($number:ty, $convert:expr) => {{
            fn decode<const BIG: bool>(bytes: &[u8], out: &mut [f64]) {
                for (out, bytes) in out.iter_mut().zip(bytes.as_chunks().0) {
                    *out =
                        $convert(if BIG { <$number>::from_be_bytes(*bytes) } else { <$number>::from_le_bytes(*bytes) });
                }
            }
            Some(if big { decode::<true> as Decode } else { decode::<false> })
        }};
    }
    let size = kind.num_bytes()?;
    let decode = match (kind.type_char(), size) {
        (TypeChar::Float, 8) if big == cfg!(target_endian = "big") => None,
        (TypeChar::Float, 8) => decoder!(f64, f64::from),
        (TypeChar::Float, 4) => decoder!(f32, f64::from),
        (TypeChar::Float, 2) => decoder!(half::f16, f64::from),
        (TypeChar::Int, 8) => decoder!(i64, |value| value as f64),
        (TypeChar::Int, 4) => decoder!(i32, f64::from),
        (TypeChar::Int, 2) => decoder!(i16, f64::from),
        (TypeChar::Int, 1) => decoder!(i8, f64::from),
        (TypeChar::Uint, 8) => decoder!(u64, |value| value as f64),
        (TypeChar::Uint, 4) => decoder!(u32, f64::from),
        (TypeChar::Uint, 2) => decoder!(u16, f64::from),
        (TypeChar::Uint | TypeChar::Bool, 1) => decoder!(u8, f64::from),
        _ => return None,
    };
    let exact: Option<fn([u8; 8]) -> i128> = match (kind.type_char(), size, big) {
        (TypeChar::Int, 8, false) => Some(|bytes| i64::from_le_bytes(bytes).into()),
        (TypeChar::Int, 8, true) => Some(|bytes| i64::from_be_bytes(bytes).into()),
        (TypeChar::Uint, 8, false) => Some(|bytes| u64::from_le_bytes(bytes).into()),
        (TypeChar::Uint, 8, true) => Some(|bytes| u64::from_be_bytes(bytes).into()),
        _ => None,
    };
    Some(Element { size, float_bytes: float_bytes(kind), decode, exact })
}

pub(crate) fn open(blob: Blob, file: &str) -> Result<Opened> {
    let header = read_header(&blob, file)?;
    let (rows, width) = match *header.shape {
        [rows] => (rows, 1),
        [rows, width] => (rows, width),
        ref shape => {
            return Err(Error::in_file(file, format!(" has shape {shape:?}"))
                .remedy("reshape it to rows × columns, and save it again"));
        }
    };
    let array = header.array(blob, rows, width).ok_or_else(|| {
        Error::in_file(file, format!(" has dtype {}", header.kind))
            .remedy("save it as floats of up to 64 bits, integers or booleans")
    })?;
    if rows == 0 {
        return Err(no_rows(file));
    }
    let layout = Layout::new(file, "row", width, None);
    Ok((layout, Box::new(ArrayBody::new(file, array))))
}
