//! Finds dependency loops.
//!
//! Which loop is found first decides how it is broken and so what the dump says. To agree with
//! `pg_dump`, the search starts from nodes in the order of reading and goes depth first.

use super::{Boundaries, repair};
use crate::framework::{Database, Id};

/// Breaks at least one loop among the `stuck` nodes, and as many more as share no node with it.
pub(super) fn break_loops(db: &mut Database, stuck: &[Id], boundaries: Boundaries) {
    let mut search =
        Search { components: components(db, stuck), reached_from: vec![None; db.ids().len()] };
    for &start in stuck {
        if let Some(members) = search.loop_through(db, start) {
            repair::repair(db, &members, boundaries);
            for member in members {
                search.components[member.index()] = None;
            }
        } else {
            search.components[start.index()] = None;
        }
    }
}

struct Search {
    /// Each node's strongly connected component, until this round is done with the node.
    components: Vec<Option<Id>>,
    /// The start of the last search that reached each node.
    reached_from: Vec<Option<Id>>,
}

impl Search {
    /// A path from `start` to a node that depends on `start`.
    fn loop_through(&mut self, db: &Database, start: Id) -> Option<Vec<Id>> {
        let component = self.components[start.index()]?;
        let mut path = Vec::new();
        let mut next = Some(start);
        loop {
            if let Some(node) = next {
                self.reached_from[node.index()] = Some(start);
                path.push((node, db[node].dependencies.iter().copied()));
                if db[node].dependencies.contains(&start) {
                    return Some(path.into_iter().map(|(node, _)| node).collect());
                }
            }
            next = path.last_mut()?.1.find(|candidate| {
                self.components[candidate.index()] == Some(component)
                    && self.reached_from[candidate.index()] != Some(start)
            });
            if next.is_none() {
                path.pop();
            }
        }
    }
}

/// Names the strongly connected component of each of `nodes`, by Tarjan's method.
///
/// A loop lies within one component, so no search has to wander over the rest of the graph.
fn components(db: &Database, nodes: &[Id]) -> Vec<Option<Id>> {
    const UNSEEN: usize = usize::MAX;
    let mut components = vec![None; db.ids().len()];
    // The lowest place on `open` that each node is known to reach.
    let mut lowest = vec![UNSEEN; db.ids().len()];
    let mut open = Vec::new();
    let mut path = Vec::new();
    for &root in nodes {
        let mut entering = (lowest[root.index()] == UNSEEN).then_some(root);
        loop {
            if let Some(node) = entering.take() {
                lowest[node.index()] = open.len();
                path.push((node, open.len(), 0));
                open.push(node);
            }
            let Some((node, place, edge)) = path.last_mut() else { break };
            match db[*node].dependencies.get(*edge) {
                Some(&next) if lowest[next.index()] == UNSEEN => entering = Some(next),
                Some(&next) => {
                    if components[next.index()].is_none() {
                        lowest[node.index()] = lowest[node.index()].min(lowest[next.index()]);
                    }
                    *edge += 1;
                }
                None => {
                    if lowest[node.index()] == *place {
                        open.drain(*place..).for_each(|id| components[id.index()] = Some(*node));
                    }
                    path.pop();
                }
            }
        }
    }
    components
}
