//! `metalx explain`.

use std::path::Path;

use anyhow::Result;
use clap::Args;

use crate::files;
use crate::options::{OptionalDevice, Source};

/// Show a program's kernels, what each fused, its memory, and why anything stayed apart
#[derive(Args)]
pub struct Explain {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    device: OptionalDevice,
}

impl Explain {
    pub fn execute(self) -> Result<()> {
        let runtime = self.device.open()?;
        let text = self
            .source
            .with(|compiler, source| Ok(self.source.targeted(compiler, runtime.as_ref()).explain(source)?))?;
        files::write(Path::new("-"), text.as_bytes())
    }
}
