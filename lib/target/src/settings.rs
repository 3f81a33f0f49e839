//! A target as a user writes it: a profile's name, then any figures to change, as in `m1-max,cores=24`.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use serde_json::{Map, Value};

use crate::Target;
use crate::metal::GROUP;

/// Why a name or some figures are not a target.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidTarget(pub(crate) String);

/// The range of every count and size. Within it, no product that the cost models form overflows.
const COUNTS: RangeInclusive<i64> = 1..=1 << 20;
/// The range of every rate and time.
const AMOUNTS: RangeInclusive<f64> = 1e-6..=1e12;

impl Target {
    /// Every figure by the name of its field, without [`Target::name`].
    pub fn figures(&self) -> Map<String, Value> {
        let Ok(Value::Object(mut figures)) = serde_json::to_value(self) else { unreachable!("a target is a struct") };
        figures.remove("name");
        figures
    }

    /// The profile `name`, with `changes` to its figures.
    pub fn from_figures(name: &str, changes: impl IntoIterator<Item = (String, Value)>) -> Result<Self, InvalidTarget> {
        let mut target = Target::profile(name).ok_or_else(|| {
            let forms = "m1 to m5, each of those with -pro, -max or -ultra, and h100";
            InvalidTarget(format!("no target is named {name:?}; the profiles are {forms}"))
        })?;
        let mut figures = target.figures();
        for (field, value) in changes {
            let Some(old) = figures.get(&field) else {
                let fields = figures.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
                return Err(InvalidTarget(format!("a target has no figure {field:?}; it has {fields}")));
            };
            if *old != value {
                target = target.with(&field, value)?;
                figures = target.figures();
            }
        }
        target.validate()?;
        Ok(target)
    }

    fn with(&self, field: &str, value: Value) -> Result<Target, InvalidTarget> {
        let mut fields = self.figures();
        fields.insert("name".to_owned(), self.name.clone().into());
        fields.insert(field.to_owned(), value);
        serde_json::from_value(fields.into()).map_err(|cause| InvalidTarget(format!("the target's {field}: {cause}")))
    }

    /// Checks that the compiler can work with these figures. Whether a tile fits in threadgroup memory, it checks
    /// when it knows the factors' type.
    pub fn validate(&self) -> Result<(), InvalidTarget> {
        if Target::profile_names().all(|name| name != self.name) {
            return Err(InvalidTarget(format!("the target's name, {:?}, is not that of a profile", self.name)));
        }
        for (field, value) in self.figures() {
            check_numbers(&value).map_err(|range| InvalidTarget(format!("the target's {field} must {range}")))?;
        }
        if self.core_threads < GROUP || self.core_busy_threads < GROUP {
            return Err(InvalidTarget(format!("the target's cores must each hold and use at least {GROUP} threads")));
        }
        for (field, tiles) in [("word", &self.word_tiles), ("half", &self.half_tiles), ("wide", &self.wide_tiles)] {
            if tiles.iter().flat_map(|tile| tile.size.iter().chain(&tile.groups)).any(|side| side.count_ones() != 1) {
                return Err(InvalidTarget(format!("the sides of the target's {field}_tiles must be powers of two")));
            }
        }
        // Four SIMD groups divide the queries in whole fragments, and the scores must fit in threadgroup memory.
        if ![32, 64].contains(&self.attention_queries) || ![32, 64].contains(&self.attention_keys) {
            return Err(InvalidTarget("the target's attention_queries and attention_keys must be 32 or 64".into()));
        }
        Ok(())
    }
}

/// What the numbers in `value` must be, if one of them is not.
fn check_numbers(value: &Value) -> Result<(), String> {
    match value {
        Value::Bool(_) | Value::String(_) => Ok(()),
        Value::Array(items) if items.is_empty() => Err("not be empty".to_owned()),
        Value::Array(items) => items.iter().try_for_each(check_numbers),
        Value::Object(fields) => fields.values().try_for_each(check_numbers),
        Value::Number(count) if !count.is_f64() => match count.as_i64() {
            Some(count) if COUNTS.contains(&count) => Ok(()),
            _ => Err(format!("be from {} to {}", COUNTS.start(), COUNTS.end())),
        },
        // A float that is not finite has become null.
        Value::Number(_) | Value::Null => match value.as_f64() {
            Some(amount) if AMOUNTS.contains(&amount) => Ok(()),
            _ => Err(format!("be from {:e} to {:e}", AMOUNTS.start(), AMOUNTS.end())),
        },
    }
}

/// Reads a profile's name and any `figure=value` after it, with commas between them. Values are written as in JSON,
/// but a word needs no quotes.
impl FromStr for Target {
    type Err = InvalidTarget;

    fn from_str(text: &str) -> Result<Target, InvalidTarget> {
        let items = split_outside_brackets(text);
        let change = |item: &&str| {
            let (field, value) = item.split_once('=').ok_or_else(|| {
                InvalidTarget(format!("{item:?} changes no figure of the target; write as in m1-max,cores=24"))
            })?;
            Ok((field.trim().to_owned(), serde_json::from_str(value).unwrap_or_else(|_| value.trim().into())))
        };
        Target::from_figures(&items[0].to_lowercase(), items[1..].iter().map(change).collect::<Result<Vec<_>, _>>()?)
    }
}

/// The parts of `text` between those commas that are not inside a list. There is at least one.
fn split_outside_brackets(text: &str) -> Vec<&str> {
    let mut depth = 0_i64;
    let is_separator = |character: char| {
        depth += i64::from(character == '[') - i64::from(character == ']');
        character == ',' && depth == 0
    };
    text.split(is_separator).map(str::trim).collect()
}

/// The shortest text that parses to this target: its profile, and the figures that differ from that.
impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.name)?;
        let usual = Target::profile(&self.name).map(|profile| profile.figures()).unwrap_or_default();
        for (field, value) in self.figures().into_iter().filter(|(field, value)| usual.get(field) != Some(value)) {
            match value {
                Value::String(word) => write!(out, ",{field}={word}")?,
                value => write!(out, ",{field}={value}")?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use crate::{MatrixInstruction, Target};

    #[test]
    fn figures_change_a_profile() {
        let target: Target =
            "M2-Pro, bandwidth=150, volatile_counters=false, matrix_instruction=scalar".parse().unwrap();
        assert_eq!((target.cores, target.bandwidth, target.volatile_counters), (19, 150.0, false));
        assert_eq!(target.matrix_instruction, MatrixInstruction::Scalar);
    }

    #[test]
    fn what_is_printed_parses_to_the_same_target() {
        assert_eq!(Target::default().to_string(), "m1");
        let mut tuned = Target { bandwidth: 61.25, matrix_instruction: MatrixInstruction::Scalar, ..Target::default() };
        tuned.word_tiles[1].efficiency = 0.5;
        assert_eq!(tuned.to_string().parse(), Ok(tuned));
    }

    #[test]
    fn a_refusal_names_its_cause() {
        for (text, cause) in [
            ("", "no target is named \"\""),
            ("m9", "no target is named \"m9\""),
            ("m1,kores=3", "has no figure \"kores\""),
            ("m1,name=h100", "has no figure \"name\""),
            ("m1,cores", "changes no figure"),
            ("m1,cores=many", "the target's cores: invalid type"),
            ("m1,cores=0", "the target's cores must be from 1"),
            ("m1,bandwidth=-1", "the target's bandwidth must be from"),
            ("m1,word_tiles=[]", "the target's word_tiles must not be empty"),
            ("m1,core_threads=100", "at least 256 threads"),
            ("m1,attention_keys=7", "must be 32 or 64"),
        ] {
            let message = text.parse::<Target>().unwrap_err().to_string();
            assert!(message.contains(cause), "{text}: {message}");
        }
        assert!(Target { bandwidth: f64::NAN, ..Target::default() }.validate().is_err());
    }
}
