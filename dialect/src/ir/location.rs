//! Source locations.

use std::ffi::CString;

use mlir_sys::*;

use super::{context_name, session::context};

handle! {
    /// Where an op came from.
    Location(MlirLocation)
}
display!(Location as melior::ir::Location);

impl Location {
    /// This location, reached through a call at `caller`.
    pub fn called_from(self, caller: Location) -> Location {
        Location(ffi!(mlirLocationCallSiteGet(self.0, caller.0)))
    }

    /// This location under a name.
    pub fn named(self, name: &str) -> Location {
        Location(ffi!(mlirLocationNameGet(context(), super::string_ref(name), self.0)))
    }

    /// The outermost name, if this is a named location.
    pub fn name(self) -> Option<String> {
        ffi!(mlirLocationIsAName(self.0)).then(|| context_name(ffi!(mlirLocationNameGetName(self.0))))
    }

    /// The scopes that the op lies in, outermost first: `["block", "attention"]`.
    ///
    /// JAX names a location with a path whose last part is the op itself, and the path of a function's op continues that
    /// of the call. Other names, such as those of Python's frames, have no slash.
    pub fn scopes(self) -> Vec<String> {
        let raw = self.0;
        if ffi!(mlirLocationIsACallSite(raw)) {
            let caller = Location(ffi!(mlirLocationCallSiteGetCaller(raw)));
            return [caller.scopes(), Location(ffi!(mlirLocationCallSiteGetCallee(raw))).scopes()].concat();
        }
        let Some(name) = self.name() else { return Vec::new() };
        match name.rsplit_once('/') {
            Some((path, _op)) => path.split('/').map(str::to_owned).collect(),
            None => Location(ffi!(mlirLocationNameGetChildLoc(raw))).scopes(),
        }
    }

    /// The innermost file and line: the user's Python line, where JAX recorded one.
    pub fn line(self) -> Option<(String, usize)> {
        let raw = self.0;
        if ffi!(mlirLocationIsAFileLineColRange(raw)) {
            let file = context_name(ffi!(mlirLocationFileLineColRangeGetFilename(raw)));
            Some((file, ffi!(mlirLocationFileLineColRangeGetStartLine(raw)) as usize))
        } else if ffi!(mlirLocationIsAName(raw)) {
            Location(ffi!(mlirLocationNameGetChildLoc(raw))).line()
        } else if ffi!(mlirLocationIsACallSite(raw)) {
            let callee = Location(ffi!(mlirLocationCallSiteGetCallee(raw)));
            callee.line().or_else(|| Location(ffi!(mlirLocationCallSiteGetCaller(raw))).line())
        } else if ffi!(mlirLocationIsAFused(raw)) {
            let mut parts = vec![raw; ffi!(mlirLocationFusedGetNumLocations(raw)) as usize];
            ffi!(mlirLocationFusedGetLocations(raw, parts.as_mut_ptr()));
            parts.into_iter().find_map(|part| Location(part).line())
        } else {
            None
        }
    }

    pub(crate) fn emit_error(self, message: &str) {
        let message = CString::new(message.replace('\0', "\\0")).expect("no NUL is left");
        ffi!(mlirEmitError(self.0, message.as_ptr()));
    }
}
