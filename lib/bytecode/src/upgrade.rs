//! From the attributes of a VHLO op, which are flat and all present, to those of the StableHLO op.

use crate::attributes::Attribute;
use crate::container::Container;
use crate::{CONSTANT_NUMBER, Error, Result, commas, quote};

/// A constant with more data than this is left out of the text.
const LARGE_BYTES: usize = 1024;

/// What VHLO holds as a tensor and StableHLO as an `array<i64>`.
#[rustfmt::skip]
const LISTS: &[&str] = &[
    "base_dilations", "broadcast_dimensions", "broadcast_sizes", "dimensions", "edge_padding_high", "edge_padding_low",
    "fft_length", "interior_padding", "known_expanding_dimensions", "known_nonexpanding_dimensions", "lhs_dilation",
    "limit_indices", "permutation", "rhs_dilation", "slice_sizes", "start_indices", "strides", "window_dilations",
    "window_dimensions", "window_strides",
];

#[rustfmt::skip]
const GATHER: &[&str] =
    &["offset_dims", "collapsed_slice_dims", "operand_batching_dims", "start_indices_batching_dims", "start_index_map"];
#[rustfmt::skip]
const SCATTER: &[&str] = &[
    "update_window_dims", "inserted_window_dims", "input_batching_dims", "scatter_indices_batching_dims",
    "scatter_dims_to_operand_dims",
];
const DOT: &[&str] =
    &["lhs_batching_dimensions", "rhs_batching_dimensions", "lhs_contracting_dimensions", "rhs_contracting_dimensions"];
#[rustfmt::skip]
const DOT_ALGORITHM: &[&str] = &[
    "lhs_precision_type", "rhs_precision_type", "accumulation_type", "lhs_component_count", "rhs_component_count",
    "num_primitive_operations", "allow_imprecise_accumulation",
];

/// The fields of `block_scaling_config` and `sparsity_config`, which VHLO holds as dictionaries.
#[rustfmt::skip]
const DOT_PACKING: &[&str] = &[
    "lhs", "rhs", "scale_idx", "zero_idx", "strides", "steps", "block_sizes", "num_non_zero", "block_size", "dimension",
    "stride", "idx",
];

/// One op's attributes on their way to text.
pub struct Upgrade<'a, 'b> {
    container: &'b Container<'a>,
    /// What has not been written, by name.
    pending: Vec<(&'a [u8], usize)>,
    written: Vec<String>,
}

impl<'a, 'b> Upgrade<'a, 'b> {
    pub fn new(container: &'b Container<'a>, attributes: Vec<(&'a [u8], usize)>) -> Self {
        Upgrade { container, pending: attributes, written: Vec::new() }
    }

    /// The entries of the dictionary of `op`, a name without its dialect or version. Large data goes to `constants`.
    pub fn entries(mut self, op: &str, constants: &mut Vec<&'a [u8]>) -> Result<String> {
        match op {
            "constant" => self.large_constant(constants)?,
            "convolution" => self.convolution()?,
            "dynamic_conv" => {
                self.take("padding");
                self.convolution()?;
            }
            "dot_general" => {
                self.structure("dot_dimension_numbers", "dot", DOT)?;
                self.dot_algorithm()?;
                self.dot_packing()?;
            }
            "gather" | "dynamic_gather" => self.structure("dimension_numbers", "gather", GATHER)?,
            "scatter" => self.structure("scatter_dimension_numbers", "scatter", SCATTER)?,
            _ => {}
        }
        self.channel(matches!(op, "send" | "recv"))?;
        for (name, index) in std::mem::take(&mut self.pending) {
            if let Some(value) = self.value(str::from_utf8(name).unwrap_or_default(), index)? {
                self.written.push(format!("{} = {value}", quote(name)));
            }
        }
        Ok(self.written.join(", "))
    }

    /// The text of an attribute that keeps its name, unless it only stands for being absent.
    fn value(&self, name: &str, index: usize) -> Result<Option<String>> {
        let container = self.container;
        let array = |element: &str, items: Vec<String>| {
            format!("array<{element}{}{}>", if items.is_empty() { "" } else { ": " }, items.join(", "))
        };
        let symbol = |index| Ok(format!("@{}", container.quoted(index, 0)?));
        let text = match (name, container.attribute(index, 0)?) {
            (_, Attribute::Tensor(_)) if LISTS.contains(&name) => {
                array("i64", container.integers(index)?.iter().map(i64::to_string).collect())
            }
            ("window_reversal", _) => {
                array("i1", container.integers(index)?.iter().map(|&flag| (flag != 0).to_string()).collect())
            }
            ("callee" | "decomposition", Attribute::String(_)) => symbol(index)?,
            ("called_computations", Attribute::Array(names)) => {
                format!("[{}]", commas(names.into_iter().map(symbol).collect::<Result<Vec<_>>>()?))
            }
            ("version", Attribute::Integer(version, _)) => format!("{version} : i32"),
            ("replica_groups", Attribute::Dropped) => "unit".into(),
            _ => container.attribute_text(index, 0)?.unwrap_or_default(),
        };
        Ok(match (name, text.as_str()) {
            (_, "")
            | ("sym_visibility", "\"\"")
            | ("compare_type", "#stablehlo<comparison_type NOTYPE>")
            | ("use_global_device_ids" | "has_dynamic_root", "false")
            | ("arg_attrs" | "res_attrs" | "called_computations" | "output_operand_aliases", "[]")
            | ("operand_layouts" | "result_layouts" | "result_tilings" | "precision_config", "[]") => None,
            ("use_global_device_ids" | "has_dynamic_root", _) => Some("unit".into()),
            _ => Some(text),
        })
    }

    fn take(&mut self, name: &str) -> Option<usize> {
        let position = self.pending.iter().position(|entry| entry.0 == name.as_bytes())?;
        Some(self.pending.remove(position).1)
    }

    fn require(&mut self, name: &str) -> Result<usize> {
        self.take(name).ok_or(Error::Damaged("an op lacks one of its attributes"))
    }

    fn large_constant(&mut self, constants: &mut Vec<&'a [u8]>) -> Result {
        let index = self.require("value")?;
        match self.container.attribute(index, 0)? {
            Attribute::Tensor(tensor) if tensor.data.len() > LARGE_BYTES && tensor.is_whole() && tensor.ty.bits > 1 => {
                self.container.spend(tensor.data.len() / 16)?;
                let stand_in = tensor.literal(&tensor.data[..tensor.element_bytes()]);
                self.written.push(format!("value = {stand_in}, {CONSTANT_NUMBER} = {}", constants.len()));
                constants.push(tensor.data);
            }
            _ => self.pending.push((b"value", index)),
        }
        Ok(())
    }

    /// Gathers lists of axes, and any `index_vector_dim`, into one attribute. Older versions lack some of the lists.
    fn structure(&mut self, name: &str, mnemonic: &str, lists: &[&str]) -> Result {
        let mut fields = Vec::new();
        for list in lists {
            if let Some(index) = self.take(list) {
                fields.push(format!("{list} = [{}]", commas(self.container.integers(index)?)));
            }
        }
        if let Some(index) = self.take("index_vector_dim") {
            fields.push(format!("index_vector_dim = {}", self.container.integer(index)?));
        }
        self.written.push(format!("{name} = #stablehlo.{mnemonic}<{}>", fields.join(", ")));
        Ok(())
    }

    fn dot_algorithm(&mut self) -> Result {
        let mut fields = Vec::new();
        for name in DOT_ALGORITHM {
            match self.take(name).map(|index| self.container.attribute(index, 0)).transpose()? {
                Some(Attribute::Integer(count, _)) => fields.push(format!("{name} = {count}")),
                Some(Attribute::Text(text)) if text != "none" => fields.push(format!("{name} = {text}")),
                _ => {}
            }
        }
        if !fields.is_empty() {
            self.written.push(format!("algorithm = #stablehlo.dot_algorithm<{}>", fields.join(", ")));
        }
        Ok(())
    }

    fn dot_packing(&mut self) -> Result {
        for name in ["block_scaling_config", "sparsity_config"] {
            let Some(index) = self.take(name) else { continue };
            if !matches!(self.container.attribute(index, 0)?, Attribute::Text(text) if text == "none") {
                self.written.push(format!("{name} = #stablehlo.{name}{}", self.packing_field(index, 0)?));
            }
        }
        Ok(())
    }

    fn packing_field(&self, index: usize, depth: usize) -> Result<String> {
        let container = self.container;
        let field = |(name, value)| {
            let name = container.string(name, depth)?;
            let known = DOT_PACKING.iter().find(|known| known.as_bytes() == name);
            let name = known.ok_or_else(|| Error::Unsupported(format!("the field {} on dot_general", quote(name))))?;
            Ok(format!("{name} = {}", self.packing_field(value, depth + 1)?))
        };
        container.spent(match container.attribute(index, depth)? {
            Attribute::Integer(value, _) => value.to_string(),
            Attribute::Array(items) => {
                format!(
                    "[{}]",
                    commas(items.into_iter().map(|item| container.integer(item)).collect::<Result<Vec<_>>>()?)
                )
            }
            Attribute::Dictionary(pairs) => {
                format!("<{}>", commas(pairs.into_iter().map(field).collect::<Result<Vec<_>>>()?))
            }
            _ => return Err(Error::Damaged("the scaling or sparsity of a product is not made of integers")),
        })
    }

    fn channel(&mut self, required: bool) -> Result {
        let mut number = |name| self.take(name).map_or(Ok(0), |index| self.container.integer(index));
        let (handle, kind) = (number("channel_id")?, number("channel_type")?);
        if required || handle != 0 {
            self.written.push(format!("channel_handle = #stablehlo.channel_handle<handle = {handle}, type = {kind}>"));
        }
        Ok(())
    }

    fn convolution(&mut self) -> Result {
        let input = self.layout("input", [("b", "batch"), ("f", "feature")])?;
        let kernel = self.layout("kernel", [("i", "input_feature"), ("o", "output_feature")])?;
        let output = self.layout("output", [("b", "batch"), ("f", "feature")])?;
        self.written.push(format!("dimension_numbers = #stablehlo.conv<[{input}]x[{kernel}]->[{output}]>"));
        Ok(())
    }

    /// `b, 0, 1, f`: what each axis of one of a convolution's tensors is.
    fn layout(&mut self, tensor: &str, roles: [(&str, &str); 2]) -> Result<String> {
        let spatial = self.container.integers(self.require(&format!("{tensor}_spatial_dimensions"))?)?;
        let mut axes: Vec<_> = spatial.into_iter().zip((0..).map(|number: u32| number.to_string())).collect();
        for (letter, role) in roles {
            axes.push((self.container.integer(self.require(&format!("{tensor}_{role}_dimension"))?)?, letter.into()));
        }
        axes.sort();
        if !axes.iter().map(|axis| axis.0).eq(0..axes.len() as i64) {
            return Err(Error::Damaged("a convolution does not name each axis once"));
        }
        Ok(commas(axes.into_iter().map(|axis| axis.1)))
    }
}
