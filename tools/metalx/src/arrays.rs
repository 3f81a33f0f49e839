//! NumPy's .npy and .npz files.

use std::io::{Cursor, Read, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use metalx_program::{Argument, Element, TensorType};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::{files, numbers};

const NPY_MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy itself refuses a header of more than 10,000 bytes.
const MAX_HEADER_BYTES: u64 = 10_000;

/// The types that NumPy knows. It saves each of the others as opaque bytes.
const DTYPES: &[(Element, TypeChar, &str)] = &[
    (Element::Bool, TypeChar::Bool, "bool"),
    (Element::I8, TypeChar::Int, "int8"),
    (Element::I16, TypeChar::Int, "int16"),
    (Element::I32, TypeChar::Int, "int32"),
    (Element::I64, TypeChar::Int, "int64"),
    (Element::U8, TypeChar::Uint, "uint8"),
    (Element::U16, TypeChar::Uint, "uint16"),
    (Element::U32, TypeChar::Uint, "uint32"),
    (Element::U64, TypeChar::Uint, "uint64"),
    (Element::F16, TypeChar::Float, "float16"),
    (Element::F32, TypeChar::Float, "float32"),
    (Element::F64, TypeChar::Float, "float64"),
    (Element::C64, TypeChar::Complex, "complex64"),
    (Element::C128, TypeChar::Complex, "complex128"),
];

fn kind_of(element: Element) -> TypeChar {
    DTYPES.iter().find(|dtype| dtype.0 == element).map_or(TypeChar::RawData, |dtype| dtype.1)
}

fn dtype_name(kind: TypeChar, bytes: u64) -> String {
    let known = DTYPES.iter().find(|dtype| dtype.1 == kind && dtype.0.bytes() == bytes);
    known.map_or_else(|| format!("{}{bytes}", kind.to_str()), |dtype| dtype.2.into())
}

/// A tensor on the host, laid out as on a device.
pub struct Array {
    pub ty: TensorType,
    pub data: Vec<u8>,
}

/// The files that hold a program's arguments, in order, one or several each: their names and their bytes.
pub struct Inputs(Vec<(String, Vec<u8>)>);

impl Inputs {
    pub fn open(paths: &[PathBuf]) -> Result<Inputs> {
        paths
            .iter()
            .map(|path| Ok((files::name(path), files::read(path, u64::MAX)?)))
            .collect::<Result<_>>()
            .map(Inputs)
    }

    fn for_each_array(&self, mut take: impl FnMut(&mut dyn Read) -> Result<()>) -> Result<()> {
        self.0.iter().try_for_each(|(name, bytes)| {
            let outcome = if bytes.starts_with(NPY_MAGIC) { take(&mut &bytes[..]) } else { read_npz(bytes, &mut take) };
            outcome.with_context(|| name.clone())
        })
    }

    /// The shape of each array, from its header alone.
    pub fn shapes(&self) -> Result<Vec<Vec<u64>>> {
        let mut shapes = Vec::new();
        self.for_each_array(|reader| {
            shapes.push(read_header(reader).context("cannot read its .npy header")?.shape().to_vec());
            Ok(())
        })?;
        Ok(shapes)
    }

    /// The arrays, which must have the types of `arguments`.
    pub fn read(self, arguments: &[Argument]) -> Result<Vec<Array>> {
        let (mut arrays, mut given) = (Vec::new(), 0);
        self.for_each_array(|reader| {
            if let Some(argument) = arguments.get(given) {
                arrays.push(read_npy(reader, given, &argument.ty)?);
            }
            given += 1;
            Ok(())
        })?;
        let types: Vec<_> = arguments.iter().map(|argument| argument.ty.to_string()).collect();
        ensure!(
            given == types.len(),
            "the program takes {} arguments ({}), but got {given}",
            types.len(),
            types.join(", ")
        );
        Ok(arrays)
    }
}

fn read_npz(bytes: &[u8], take: &mut impl FnMut(&mut dyn Read) -> Result<()>) -> Result<()> {
    let mut archive = ZipArchive::new(Cursor::new(bytes)).context("it is neither an .npy nor a whole .npz file")?;
    let names: Vec<_> = (0..archive.len()).map(|index| format!("arr_{index}.npy")).collect();
    if let Some(missing) = names.iter().find(|name| archive.index_for_name(name).is_none()) {
        let present = archive.file_names().take(8).collect::<Vec<_>>().join(", ");
        bail!("it holds {present} but no {missing}; save the arrays in order and unnamed: np.savez(file, a, b)");
    }
    names.iter().try_for_each(|name| take(&mut archive.by_name(name)?).with_context(|| name.clone()))
}

fn read_header(reader: &mut dyn Read) -> Result<NpyHeader> {
    let mut bytes = vec![0; NPY_MAGIC.len() + 2];
    reader.read_exact(&mut bytes)?;
    let mut length = [0; 4];
    let field = &mut length[..if bytes[NPY_MAGIC.len()] == 1 { 2 } else { 4 }];
    reader.read_exact(field)?;
    bytes.extend_from_slice(field);
    let length = u32::from_le_bytes(length).into();
    ensure!(length <= MAX_HEADER_BYTES, "it is longer than {MAX_HEADER_BYTES} bytes");
    let mut text = String::new();
    reader.take(length).read_to_string(&mut text)?;
    // npyz's parser takes time exponential in the nesting, and an array of numbers has only its dictionary and shape.
    ensure!(text.matches(['{', '[', '(']).count() <= 2, "it is not that of a plain array of numbers");
    // ml_dtypes calls float8_e5m2 a one-byte float, which is no type of NumPy's.
    bytes.extend(text.replace("'<f1'", "'|V1'").bytes());
    Ok(NpyHeader::from_reader(&bytes[..])?)
}

/// Reads the array for an argument. Its data is not touched unless its header has the argument's type.
fn read_npy(reader: &mut dyn Read, position: usize, ty: &TensorType) -> Result<Array> {
    let header = read_header(reader).context("cannot read its .npy header")?;
    let DType::Plain(dtype) = header.dtype() else { bail!("it is a structured array, not an array of numbers") };
    let (kind, size) = (kind_of(ty.element), ty.element.bytes());
    ensure!(
        (dtype.type_char(), dtype.size_field(), header.shape()) == (kind, size, &ty.shape[..]),
        "argument {position} is {ty}, which needs {} of shape {:?}, but this is {} of shape {:?}",
        dtype_name(kind, size),
        ty.shape,
        dtype_name(dtype.type_char(), dtype.size_field()),
        header.shape(),
    );
    // Reading to the end makes an archive test its checksum.
    let mut data = Vec::new();
    reader.take(ty.bytes().saturating_add(1)).read_to_end(&mut data)?;
    ensure!(data.len() as u64 >= ty.bytes(), "it is truncated: {} of {} bytes of data", data.len(), ty.bytes());
    ensure!(data.len() as u64 == ty.bytes(), "it has more than one array's data");

    if dtype.endianness() == Endianness::Big {
        data.chunks_mut(numbers::part_bytes(ty.element)).for_each(<[u8]>::reverse);
    }
    let array = Array { ty: ty.clone(), data };
    Ok(if header.order() == Order::Fortran { from_fortran_order(array, header.strides()) } else { array })
}

fn from_fortran_order(Array { ty, data: source }: Array, strides: &[u64]) -> Array {
    let size = ty.element.bytes() as usize;
    let mut data = Vec::with_capacity(source.len());
    for mut position in 0..ty.elements() {
        let mut offset = 0;
        for (extent, stride) in ty.shape.iter().zip(strides).rev() {
            offset += position % extent * stride;
            position /= extent;
        }
        data.extend_from_slice(&source[offset as usize * size..][..size]);
    }
    Array { ty, data }
}

fn write_npy(out: &mut impl Write, array: &Array) -> Result<()> {
    let size = array.ty.element.bytes();
    let kind = kind_of(array.ty.element);
    let order = if size == 1 || kind == TypeChar::RawData { '|' } else { '<' };
    let dtype = DType::Plain(format!("{order}{}{size}", kind.to_str()).parse()?);
    WriteOptions::new_header_only().dtype(dtype).shape(&array.ty.shape).writer(&mut *out).write_header_only()?;
    Ok(out.write_all(&array.data)?)
}

pub fn to_npy(arrays: &[Array]) -> Result<Vec<u8>> {
    let [array] = arrays else { bail!("an .npy file holds one array, but there are {}; use .npz", arrays.len()) };
    let mut bytes = Vec::new();
    write_npy(&mut bytes, array)?;
    Ok(bytes)
}

pub fn to_npz(arrays: &[Array]) -> Result<Vec<u8>> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
    for (index, array) in arrays.iter().enumerate() {
        archive.start_file(format!("arr_{index}.npy"), options)?;
        write_npy(&mut archive, array)?;
    }
    Ok(archive.finish()?.into_inner())
}
