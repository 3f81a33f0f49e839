use super::*;

fn profile(name: &str) -> Target {
    Target::profile(name).unwrap()
}

fn assert_near(value: f64, expected: f64, tolerance: f64) {
    assert!((value / expected - 1.0).abs() <= tolerance, "{value} is not within {tolerance} of {expected}");
}

const MAP: OpWork = OpWork { points: 1024.0, instructions_per_point: 10.0, serial_points: 1.0, reduction: None };

fn sum_of(length: i64) -> OpWork {
    let reduction = Some(ReductionWork { length, elements: 1.0, tensors: 1.0 });
    OpWork { points: length as f64, reduction, ..MAP }
}

#[test]
fn the_greatest_bound_hides_most_of_the_others() {
    assert_near(Bounds { latency: 100.0, arithmetic: 0.0, traffic: 0.0 }.overlapped(), 100.0, 1e-12);
    assert_near(Bounds { latency: 20.0, arithmetic: 100.0, traffic: 80.0 }.overlapped(), 115.0, 1e-12);
}

#[test]
fn a_lone_thread_takes_every_point_and_no_barrier() {
    assert_eq!(MAP.latency(&profile("h100"), 1), 1024.0 * 10.0 * 1.5);
}

#[test]
fn threads_shorten_an_op_until_they_crowd_the_core() {
    let h100 = profile("h100");
    // 4 steps of 10 instructions, and a barrier.
    assert_eq!(MAP.latency(&h100, 256), 60.0 + 50.0);
    // 2 steps that take twice as long each, and a slower barrier.
    assert_eq!(MAP.latency(&h100, 512), 60.0 + 75.0);
}

#[test]
fn colliding_updates_do_not_gain_from_threads() {
    let scatter = OpWork { serial_points: 1024.0, ..MAP };
    assert!(scatter.latency(&profile("m1"), 256) > scatter.latency(&profile("m1"), 1));
}

#[test]
fn a_reduction_pays_for_shuffles_and_beyond_a_simd_group_for_a_barrier() {
    let h100 = profile("h100");
    let (step, shuffle) = (15.0, 20.0);
    assert_eq!(sum_of(1024).latency(&h100, 32), 32.0 * step + 5.0 * shuffle + barrier_nanos(&h100, 32));
    assert_eq!(sum_of(1024).latency(&h100, 256), 4.0 * step + 8.0 * shuffle + 2.0 * 50.0);
    // One thread takes a short one.
    assert_eq!(sum_of(16).latency(&h100, 256), 16.0 * step + 50.0);
}

#[test]
fn idle_lanes_of_a_simd_group_are_paid_for() {
    let tiny = OpWork { points: 3.0, ..MAP };
    assert_eq!((tiny.lane_steps(1), tiny.lane_steps(32), tiny.lane_steps(256)), (3.0, 32.0, 32.0));
}

#[test]
fn a_large_copy_runs_at_the_bandwidth_of_its_target() {
    let copy = GridWork { threads: 1e8, instructions: 4e8, bytes: 8e8 };
    assert_near(copy.nanos(&profile("m1")), 8e8 / 68.0, 0.02);
    assert_near(copy.nanos(&profile("h100")), 8e8 / 2400.0, 0.02);
}

#[test]
fn heavy_arithmetic_scales_with_the_cores_that_it_can_use() {
    let (small, large) = (profile("m1"), profile("m1-ultra"));
    let wide = GridWork { threads: 1e6, instructions: 1e10, bytes: 0.0 };
    assert_near(wide.nanos(&small) / wide.nanos(&large), 8.0, 0.01);
    let one_group = GridWork { threads: 256.0, ..wide };
    assert_eq!(one_group.nanos(&small), one_group.nanos(&large));
}

const ROWS: TeamsWork = TeamsWork {
    teams: 3200,
    size: 256,
    group_threads: 256,
    team_bytes: 0,
    latency: 1000.0,
    instructions: 0.0,
    bytes: 0.0,
    has_loop: false,
};

#[test]
fn threadgroup_memory_limits_how_many_teams_run_at_once() {
    let m1 = profile("m1");
    // 8 cores hold 4 teams each by their threads, but only 3 of 20 KB.
    assert_near(ROWS.nanos(&m1), 1000.0 * 3200.0 / 32.0, 1e-9);
    assert_near(TeamsWork { team_bytes: 20 * 1024, ..ROWS }.nanos(&m1), 1000.0 * 3200.0 / 24.0, 1e-9);
}

#[test]
fn few_threads_cannot_draw_the_bandwidth() {
    let lone = TeamsWork { teams: 1, size: 32, group_threads: 32, latency: 0.0, bytes: 3200.0, ..ROWS };
    assert_near(lone.nanos(&profile("m1")), 3200.0 / 32.0 * 10.0, 1e-9);
    assert_near(TeamsWork { has_loop: true, ..lone }.nanos(&profile("m1")), 3200.0 / 32.0 * 4.0, 1e-9);
}

#[test]
fn a_prologue_that_saves_a_dispatch_on_an_h100_does_not_on_an_m1() {
    let norm = PrologueWork { groups: 512.0, latency: 400.0, instructions: 20_000.0, bytes: 16_384.0 };
    let pays = |target: Target| norm.nanos(&target) < target.dispatch_nanos;
    assert!(pays(profile("h100")) && !pays(profile("m1")));
}
