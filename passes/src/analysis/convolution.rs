//! What each axis of a convolution's tensors stands for.

use metalx_dialect::ops::stablehlo::Convolution;

/// The roles of the axes of a convolution's input, kernel or output.
pub struct Roles {
    /// Batch, or the kernel's output feature.
    pub outer: usize,
    /// Feature, or the kernel's input feature.
    pub feature: usize,
    pub spatial: Vec<usize>,
}

impl Roles {
    /// Reads `#stablehlo.conv<[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]>`, if each role has an axis there.
    pub fn of(op: Convolution) -> Option<[Roles; 3]> {
        let text = op.dimension_numbers().to_string();
        let [input, kernel, output] = text.split(['[', ']']).skip(1).step_by(2).collect::<Vec<_>>()[..] else {
            return None;
        };
        Some([Roles::read(input, "b", "f")?, Roles::read(kernel, "o", "i")?, Roles::read(output, "b", "f")?])
    }

    fn read(layout: &str, outer: &str, feature: &str) -> Option<Roles> {
        let labels: Vec<&str> = layout.split(',').map(str::trim).collect();
        let axis = |label: &str| labels.iter().position(|&other| other == label);
        let (outer, feature) = (axis(outer)?, axis(feature)?);
        let spatial = (0..labels.len() - 2).map(|n| axis(&n.to_string())).collect::<Option<_>>()?;
        Some(Roles { outer, feature, spatial })
    }

    /// The outer axis, the feature, and then the spatial ones.
    pub fn axes(&self) -> Vec<usize> {
        [&[self.outer, self.feature][..], &self.spatial].concat()
    }
}
