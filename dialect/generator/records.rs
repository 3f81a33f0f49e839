//! TableGen's records, as `llvm-tblgen --dump-json` gives them.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::Result;

/// All the records of one file and of what it includes.
pub struct Records(Value);

/// One `def`.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub all: &'a Records,
    fields: &'a Value,
}

/// An entry of a `dag`, such as `I64Attr:$count`.
pub struct Entry<'a> {
    pub name: &'a str,
    /// The record before the colon. A parameter of an attribute may have just the name of a C++ type instead.
    pub kind: std::result::Result<Record<'a>, &'a str>,
}

impl Records {
    pub fn read(llvm: &Path, td: &Path, file: &Path) -> Result<Records> {
        let mut command = Command::new(llvm.join("bin/llvm-tblgen"));
        command.arg("--dump-json").arg(file).arg("-I").arg(td).arg("-I").arg(llvm.join("include"));
        let output = command.output().map_err(|error| format!("{command:?}: {error}; run tools/setup.sh"))?;
        if !output.status.success() {
            return Err(format!("{command:?} failed: {}", String::from_utf8_lossy(&output.stderr)).into());
        }
        Ok(Records(serde_json::from_slice(&output.stdout)?))
    }

    /// The records that derive from `class`.
    pub fn instances(&self, class: &str) -> Vec<Record<'_>> {
        let names = self.0["!instanceof"][class].as_array().into_iter().flatten();
        names.filter_map(|name| self.named(name)).collect()
    }

    fn named(&self, name: &Value) -> Option<Record<'_>> {
        Some(Record { all: self, fields: self.0.get(name.as_str()?)? })
    }
}

impl<'a> Record<'a> {
    pub fn name(self) -> &'a str {
        self.text("!name")
    }

    pub fn is_a(self, class: &str) -> bool {
        self.fields["!superclasses"].as_array().into_iter().flatten().any(|superclass| superclass == class)
    }

    /// A string field; empty if it is unset.
    pub fn text(self, field: &str) -> &'a str {
        self.fields[field].as_str().unwrap_or_default().trim()
    }

    pub fn texts(self, field: &str) -> Vec<&'a str> {
        self.list(field).filter_map(Value::as_str).collect()
    }

    /// An integer or bit field; 0 if it is unset.
    pub fn number(self, field: &str) -> i64 {
        self.fields[field].as_i64().unwrap_or_default()
    }

    pub fn record(self, field: &str) -> Option<Record<'a>> {
        self.all.named(&self.fields[field]["def"])
    }

    pub fn records(self, field: &str) -> Vec<Record<'a>> {
        self.list(field).filter_map(|item| self.all.named(&item["def"])).collect()
    }

    /// The entries of a `dag` field.
    pub fn entries(self, field: &str) -> Vec<Entry<'a>> {
        let entry = |pair: &'a Value| Entry {
            name: pair[1].as_str().unwrap_or_default(),
            kind: self.all.named(&pair[0]["def"]).ok_or(pair[0].as_str().unwrap_or_default()),
        };
        self.fields[field]["args"].as_array().into_iter().flatten().map(entry).collect()
    }

    fn list(self, field: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
        self.fields[field].as_array().into_iter().flatten()
    }
}
