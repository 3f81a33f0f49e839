//! What `metalx tune` prints: each finding beside the profile's figure.

use anyhow::Error;
use metalx_compiler::target::Target;

use super::attention::Outcomes;
use super::tiles::{Candidate, Table, name};

/// The figures that are measured, each with its unit.
const FIGURES: [(&str, &str); 11] = [
    ("cores", ""),
    ("core_instructions", "a ns"),
    ("bandwidth", "GB/s"),
    ("core_bandwidth", "GB/s"),
    ("scattered_access_bytes", "bytes"),
    ("instruction_nanos", "ns"),
    ("shuffle_nanos", "ns"),
    ("barrier_nanos", "ns"),
    ("tile_step_nanos", "ns"),
    ("dispatch_nanos", "ns"),
    ("readback_nanos", "ns"),
];

fn row(label: &str, measured: &str, built_in: &str, remark: &str) -> String {
    format!("{label:<28}{measured:>12}{built_in:>12}  {remark}").trim_end().to_owned() + "\n"
}

fn refusal(error: &Error) -> String {
    format!("left out: {}", format!("{error:#}").lines().next().unwrap_or_default())
}

pub fn rates(tuned: &Target, profile: &Target) -> String {
    let (measured, built_in) = (tuned.figures(), profile.figures());
    let mut text = row("Rates", "measured", &profile.name, "");
    for (figure, unit) in FIGURES {
        let [measured, built_in] =
            [&measured, &built_in].map(|all| all[figure].as_f64().unwrap_or_default().to_string());
        text += &row(&format!("  {figure}"), &measured, &built_in, unit);
    }
    text
}

pub fn tiles(table: Table, candidates: &[Candidate], tuned: &Target, profile: &Target) -> String {
    // A multiply-add is two operations.
    let rate = |target: &Target, efficiency: f64| {
        super::trial::rounded(2.0 * efficiency * target.cores as f64 * target.core_instructions).to_string()
    };
    let mut text = row(&format!("Tiles for {}", table.title()), "measured", &profile.name, "");
    for &Candidate { size, groups, ref outcome } in candidates {
        let known = table.of(profile).iter().find(|tile| (tile.size, tile.groups) == (size, groups));
        let built_in = known.map_or("-".into(), |tile| rate(profile, tile.efficiency));
        let label = format!("  {}", name(size, groups));
        text += &match outcome {
            Ok(efficiency) => row(&label, &rate(tuned, *efficiency), &built_in, "GFLOP/s"),
            Err(error) => row(&label, "-", &built_in, &refusal(error)),
        };
    }
    text
}

pub fn attention(outcomes: &Outcomes, profile: &Target) -> String {
    let mut text = row("Tiles for attention", "measured", &profile.name, "");
    for ([queries, keys], outcome) in outcomes {
        let label = format!("  {queries} queries by {keys} keys");
        let built_in =
            if [*queries, *keys] == [profile.attention_queries, profile.attention_keys] { "uses" } else { "-" };
        text += &match outcome {
            Ok(nanos) => row(&label, &format!("{:.3} ms", nanos / 1e6), built_in, ""),
            Err(error) => row(&label, "-", built_in, &refusal(error)),
        };
    }
    text
}
