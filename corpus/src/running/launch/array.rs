//! Buffers as NumPy's `.npy` files hold them.

use super::MAX_BYTES;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

const MAX_HEADER_BYTES: usize = 4096;
/// An array of numbers needs two.
const MAX_BRACKETS: usize = 8;

/// The crate allocates whatever length a header claims, and takes exponential time over nesting.
fn has_small_header(file: &[u8]) -> bool {
    let (length, rest) = match file.strip_prefix(b"\x93NUMPY") {
        Some([1, _, a, b, rest @ ..]) => (u32::from_le_bytes([*a, *b, 0, 0]) as usize, rest),
        Some([_, _, a, b, c, d, rest @ ..]) => {
            (u32::from_le_bytes([*a, *b, *c, *d]) as usize, rest)
        }
        _ => return true,
    };
    let brackets = rest.iter().take(length).filter(|byte| b"([{".contains(byte));
    length <= MAX_HEADER_BYTES && brackets.count() <= MAX_BRACKETS
}

/// The type and shape of a buffer.
#[derive(Clone, Debug)]
pub struct Layout {
    dtype: DType,
    shape: Vec<u64>,
}

impl Layout {
    /// `code` is NumPy's, without a byte order: `f4`, `u1` and so on.
    pub fn new(code: &str, shape: Vec<u64>) -> Option<Layout> {
        let order = if code.ends_with('1') { '|' } else { '<' };
        let layout = Layout { dtype: DType::Plain(format!("{order}{code}").parse().ok()?), shape };
        layout.bytes().map(|_| layout)
    }

    /// Unless they are too many.
    pub fn bytes(&self) -> Option<usize> {
        let bytes = self
            .shape
            .iter()
            .try_fold(self.dtype.num_bytes()? as u64, |bytes, &size| bytes.checked_mul(size))?;
        usize::try_from(bytes).ok().filter(|_| bytes <= MAX_BYTES)
    }

    /// The layout of a `.npy` file, and its elements.
    pub fn read(mut file: &[u8]) -> Result<(Layout, &[u8]), String> {
        if !has_small_header(file) {
            return Err(format!(
                "its header is past the limit of {MAX_HEADER_BYTES} bytes or {MAX_BRACKETS} brackets"
            ));
        }
        let header = NpyHeader::from_reader(&mut file)
            .map_err(|error| format!("not a .npy file: {error}"))?;
        let layout = Layout { dtype: header.dtype(), shape: header.shape().to_vec() };
        match &layout.dtype {
            DType::Plain(ty)
                if ty.endianness() != Endianness::Big && ty.type_char() != TypeChar::Object => {}
            other => {
                return Err(format!(
                    "its elements are {}, not little-endian numbers",
                    other.descr()
                ));
            }
        }
        if header.order() == Order::Fortran {
            return Err("it is in Fortran order; save numpy.ascontiguousarray of it".into());
        }
        if layout.bytes() != Some(file.len()) {
            return Err(format!(
                "its {} bytes of data do not fit the shape {:?}",
                file.len(),
                layout.shape
            ));
        }
        Ok((layout, file))
    }

    /// A `.npy` file of `elements`. The crate's writer would need a Rust type for each of NumPy's.
    pub fn write(&self, elements: &[u8]) -> Vec<u8> {
        const MAGIC: &[u8] = b"\x93NUMPY\x01\x00";
        let shape: String = self.shape.iter().map(|size| format!("{size},")).collect();
        let header = format!(
            "{{'descr': {}, 'fortran_order': False, 'shape': ({shape})}}",
            self.dtype.descr()
        );
        let width = (MAGIC.len() + 3 + header.len()).next_multiple_of(64) - MAGIC.len() - 3;
        let header = format!("{header:width$}\n");
        [MAGIC, &(header.len() as u16).to_le_bytes(), header.as_bytes(), elements].concat()
    }
}
