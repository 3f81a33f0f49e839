//! The attributes with which StableHLO's ops slide a window over their input.

use metalx_dialect::Attr;
use metalx_dialect::ops::stablehlo::{Convolution, ReduceWindow, SelectAndScatter};

/// Each is absent, or has an entry for each axis.
pub struct WindowAttributes {
    pub strides: Option<Vec<i64>>,
    /// A matrix with a row for each axis: the amounts before and after it.
    pub padding: Option<Attr>,
    /// The spacing of the input's elements.
    pub base_dilations: Option<Vec<i64>>,
    /// The spacing of a window's taps.
    pub window_dilations: Option<Vec<i64>>,
}

impl From<Convolution> for WindowAttributes {
    fn from(op: Convolution) -> Self {
        WindowAttributes {
            strides: op.window_strides(),
            padding: op.padding(),
            base_dilations: op.lhs_dilation(),
            window_dilations: op.rhs_dilation(),
        }
    }
}

impl From<ReduceWindow> for WindowAttributes {
    fn from(op: ReduceWindow) -> Self {
        WindowAttributes {
            strides: op.window_strides(),
            padding: op.padding(),
            base_dilations: op.base_dilations(),
            window_dilations: op.window_dilations(),
        }
    }
}

impl From<SelectAndScatter> for WindowAttributes {
    fn from(op: SelectAndScatter) -> Self {
        WindowAttributes {
            strides: op.window_strides(),
            padding: op.padding(),
            base_dilations: None,
            window_dilations: None,
        }
    }
}
