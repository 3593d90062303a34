//! The planner against a search through every layout of a small cluster.

use rand::{SeedableRng, rngs::StdRng};

use crate::model::{Layout, Model, layout};
use crate::points::{self, Pool};

/// Whether a layout in which exactly `moves` nodes from `from` on differ from `before` is `good`.
fn exists(
    model: &Model,
    before: &Layout,
    after: &mut [Option<&'static str>],
    from: usize,
    moves: usize,
    good: &dyn Fn(&Layout) -> bool,
) -> bool {
    if moves == 0 {
        return good(after);
    }
    for at in from..after.len() {
        let machine = &model.machines[at];
        let pools = model.wishes.iter().filter(|_| machine.selected && machine.is_available());
        let kept = after[at];
        for label in pools.map(|wish| Some(wish.name)).chain([model.leftover(machine)]).filter(|&it| it != before[at]) {
            after[at] = label;
            if exists(model, before, after, at + 1, moves - 1, good) {
                return true;
            }
        }
        after[at] = kept;
    }
    false
}

#[test]
fn count_sized_pools_move_no_more_nodes_than_any_layout_that_keeps_the_points() {
    let mut searched = 0;
    for seed in 0..3_000 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let (mut model, mut before) = Model::random(rng, 4 + seed as usize % 3, 1 + seed as usize / 3 % 3);
        model.wishes.iter_mut().for_each(|wish| wish.capacity = [0, 0]);
        // Nodes that must get the default anyway would only slow the search.
        for (label, machine) in before.iter_mut().zip(&model.machines).filter(|(it, _)| **it != Some("s")) {
            *label = model.rank(*label).and(*label).or(model.leftover(machine));
        }
        let mut cluster = model.cluster(&before);
        cluster.step(0);
        let planned = layout(&cluster);
        let moved = before.iter().zip(&planned).filter(|(was, is)| was != is).count();

        // The earlier points win: a rival may not save moves by leaving a pool smaller or worse spread.
        let flaws = |layout: &Layout| -> Vec<_> {
            model.wishes.iter().flat_map(|wish| Pool::of(&model, layout, wish, false).flaws()).collect()
        };
        let ours = flaws(&planned);
        let good = |rival: &Layout| {
            points::hold(&model, &before, rival).is_ok()
                && flaws(rival).iter().zip(&ours).all(|(its, ours)| its <= ours)
        };
        let mut rival = before.clone();
        for fewer in 0..moved {
            let found = exists(&model, &before, &mut rival, 0, fewer, &good);
            assert!(!found, "{rival:?} is cheaper than\n{}", points::describe(&model, &before, &planned));
        }
        assert!(
            exists(&model, &before, &mut before.clone(), 0, moved, &good),
            "the search misses the planner's layout"
        );
        searched += usize::from(moved > 1);
    }
    assert!(searched > 1_000, "only {searched} cases had a choice");
}
