//! The order in which objects are sent and deleted.

use std::collections::{BTreeSet, HashMap};

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use radii_platform::{NativeObject, ObjectKey};

use crate::state::{needed, referenced};

/// What one object waits for, as positions in the list.
#[derive(Default)]
pub(crate) struct Waits {
    /// Must have been sent, for their outputs.
    pub sent: Vec<usize>,
    pub ready: Vec<usize>,
    pub preferred: Vec<usize>,
}

struct Index<'a>(HashMap<&'a ObjectKey, Vec<usize>>);

impl<'a> Index<'a> {
    fn new(objects: impl Iterator<Item = &'a NativeObject>) -> Self {
        let mut positions: HashMap<_, Vec<_>> = HashMap::new();
        objects
            .enumerate()
            .for_each(|(index, object)| positions.entry(&object.key).or_default().push(index));
        Self(positions)
    }

    fn find<'k>(&self, keys: impl IntoIterator<Item = &'k ObjectKey>) -> Vec<usize> {
        keys.into_iter().filter_map(|key| self.0.get(key)).flatten().copied().collect()
    }
}

/// Groups that reach each other, dependencies first.
fn groups(edges: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut graph = DiGraphMap::<usize, ()>::new();
    for from in (0..edges.len()).rev() {
        graph.add_node(from);
    }
    for (from, targets) in edges.iter().enumerate() {
        graph.extend(targets.iter().map(|to| (from, *to)));
    }
    kosaraju_scc(&graph)
}

fn group_numbers(edges: &[Vec<usize>]) -> HashMap<usize, usize> {
    let numbered = groups(edges).into_iter().enumerate();
    numbered
        .flat_map(|(number, group)| group.into_iter().map(move |index| (index, number)))
        .collect()
}

fn hard_edges(objects: &[NativeObject]) -> Vec<Vec<usize>> {
    let index = Index::new(objects.iter());
    objects.iter().map(|object| index.find(&needed(object))).collect()
}

/// Objects that need each other, if there are any.
pub(crate) fn cycle(objects: &[NativeObject]) -> Option<Vec<&NativeObject>> {
    let edges = hard_edges(objects);
    let group = groups(&edges)
        .into_iter()
        .find(|group| group.len() > 1 || edges[group[0]].contains(&group[0]))?;
    Some(group.into_iter().map(|index| &objects[index]).collect())
}

/// Each object after those that it needs.
pub(crate) fn sorted(objects: &[NativeObject]) -> Vec<&NativeObject> {
    groups(&hard_edges(objects)).into_iter().flatten().map(|index| &objects[index]).collect()
}

/// Preferences that form a cycle are dropped.
pub(crate) fn waits(objects: &[NativeObject]) -> Vec<Waits> {
    let index = Index::new(objects.iter());
    let mut waits: Vec<_> = objects
        .iter()
        .map(|it| Waits {
            sent: index.find(&referenced(it)),
            ready: index.find(&it.after),
            preferred: Vec::new(),
        })
        .collect();
    let mut edges: Vec<_> = waits.iter().map(|it| [&it.sent[..], &it.ready].concat()).collect();
    let preferred = preferences(objects);
    for ((from, to), fits) in preferred.iter().zip(admit(&mut edges, &preferred)) {
        waits[*from].preferred.extend(fits.then_some(to));
    }
    waits
}

/// That one object wait for another, as positions in the list.
pub(crate) struct Wish {
    pub from: usize,
    pub to: usize,
    pub yields_to_traffic: bool,
}

/// Adds the wishes that form no cycle to the objects' preferences, and drops the preferences that
/// stand against them. Says of each wish whether it was granted.
pub(crate) fn grant(objects: &mut [NativeObject], wishes: &[Wish]) -> Vec<bool> {
    let mut edges = hard_edges(objects);
    let mut granted = vec![false; wishes.len()];
    let mut consider = |edges: &mut Vec<Vec<usize>>, yielding: bool| {
        let turn = || wishes.iter().enumerate().filter(|(_, it)| it.yields_to_traffic == yielding);
        let fits = admit(edges, &Vec::from_iter(turn().map(|(_, it)| (it.from, it.to))));
        turn().zip(fits).for_each(|((number, _), fits)| granted[number] = fits);
    };
    consider(&mut edges, false);
    let traffic = preferences(objects);
    let fitting = admit(&mut edges, &traffic);
    consider(&mut edges, true);

    let wished = wishes.iter().map(|it| (it.from, it.to)).zip(granted.iter().copied());
    let mut preferred = vec![BTreeSet::new(); objects.len()];
    for ((from, to), fits) in traffic.into_iter().zip(fitting).chain(wished) {
        preferred[from].extend(fits.then(|| objects[to].key.clone()));
    }
    for (object, keys) in objects.iter_mut().zip(preferred) {
        object.preferably_after = Vec::from_iter(keys);
    }
    granted
}

fn preferences(objects: &[NativeObject]) -> Vec<(usize, usize)> {
    let index = Index::new(objects.iter());
    let of = |(from, object): (usize, &NativeObject)| {
        index.find(&object.preferably_after).into_iter().map(move |to| (from, to))
    };
    objects.iter().enumerate().flat_map(of).collect()
}

/// Adds the candidates that are part of no cycle, and says of each whether it is one of those.
fn admit(edges: &mut [Vec<usize>], candidates: &[(usize, usize)]) -> Vec<bool> {
    let mut all = edges.to_vec();
    candidates.iter().for_each(|(from, to)| all[*from].push(*to));
    let group = group_numbers(&all);
    let admit_one = |&(from, to): &(usize, usize)| {
        let fits = group[&from] != group[&to];
        edges[from].extend(fits.then_some(to));
        fits
    };
    candidates.iter().map(admit_one).collect()
}

/// For each object, those that must be deleted before it. Instances of several revisions may
/// disagree about the order; where they form a cycle there is none.
pub(crate) fn users(objects: &[&NativeObject]) -> Vec<Vec<usize>> {
    let index = Index::new(objects.iter().copied());
    let edges: Vec<_> = objects.iter().map(|object| index.find(&needed(object))).collect();
    let group = group_numbers(&edges);
    let mut users = vec![Vec::new(); objects.len()];
    for (from, targets) in edges.iter().enumerate() {
        targets.iter().filter(|to| group[*to] != group[&from]).for_each(|to| users[*to].push(from));
    }
    users
}
