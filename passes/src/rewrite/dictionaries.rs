//! Dictionaries of attributes.

use metalx_dialect::Attr;

/// A dictionary with the value that `edit` gives for each entry of another, and without those for which it gives none.
pub fn edit_entries(dictionary: Attr, edit: impl Fn(&str, Attr) -> Option<Attr>) -> Attr {
    let entries = dictionary.entries();
    let edited = entries.iter().filter_map(|(name, value)| Some((&name[..], edit(name, *value)?)));
    Attr::dictionary(&edited.collect::<Vec<_>>())
}
