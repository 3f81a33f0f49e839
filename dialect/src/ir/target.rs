//! `#metalx.target`. Many passes read it and it is long, so unlike a struct it is not read from its printed form.

use mlir_sys::{MlirAttribute, mlirAttributeIsADictionary};

use super::Attr;

unsafe extern "C" {
    fn metalxTargetGet(profile: MlirAttribute, figures: MlirAttribute) -> MlirAttribute;
    fn metalxTargetParts(target: MlirAttribute, profile: *mut MlirAttribute, figures: *mut MlirAttribute) -> bool;
}

impl Attr {
    /// The `#metalx.target` of a profile and a dictionary of figures; nothing if the context lacks the dialect.
    pub fn target(profile: &str, figures: Attr) -> Option<Attr> {
        assert!(figures.is_dictionary(), "the figures of a target are a dictionary");
        Attr::from_raw(ffi!(metalxTargetGet(Attr::string(profile).0, figures.0)))
    }

    /// The profile and the dictionary of figures of a `#metalx.target`.
    pub fn as_target(self) -> Option<(String, Attr)> {
        let (mut profile, mut figures) = (self.0, self.0);
        let is_target = ffi!(metalxTargetParts(self.0, &raw mut profile, &raw mut figures));
        is_target.then(|| Some((Attr(profile).as_str()?, Attr(figures)))).flatten()
    }

    /// Whether it is a dictionary.
    pub fn is_dictionary(self) -> bool {
        ffi!(mlirAttributeIsADictionary(self.0))
    }
}
