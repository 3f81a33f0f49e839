//! Lists that have one item for each axis.

/// The items at `positions`.
pub fn pick<T: Clone>(items: &[T], positions: &[usize]) -> Vec<T> {
    positions.iter().map(|&position| items[position].clone()).collect()
}

/// The axes below `rank` that are not among `axes`.
pub fn other_axes(rank: usize, axes: &[usize]) -> Vec<usize> {
    (0..rank).filter(|axis| !axes.contains(axis)).collect()
}

/// One list from several, each of which gives the items at its own positions.
pub fn interleave<T: Clone + Default>(parts: &[(&[usize], &[T])]) -> Vec<T> {
    let mut items = vec![T::default(); parts.iter().map(|part| part.0.len()).sum()];
    for (positions, values) in parts {
        positions.iter().zip(*values).for_each(|(&position, value)| items[position] = value.clone());
    }
    items
}
