//! The scheduler's filters that depend on other pods: pod affinity and anti-affinity, spread, and host ports.

use std::cell::RefCell;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::view::EvictionView;
use crate::k8s::{Fit, Node, NodeShapes, Phase, Pod, PodClass, PodTerm, SchedulingSpec, Uid};

/// About how many nanoseconds it takes to look up a node's label and count it.
const LOOKUP: usize = 60;
/// Each takes 40 kB at 5,000 nodes, and 170 kB if every node is a domain.
const REMEMBERED_DOMAINS: usize = 32;

/// Where every pod is, or will be once the moves that were counted are over.
pub(super) struct Neighbours<'a> {
    view: EvictionView<'a>,
    /// The pods of each class, with their nodes by position.
    classes: Vec<Vec<(&'a Pod, Option<u32>)>>,
    by_namespace: HashMap<&'a str, Vec<usize>>,
    with_host_ports: Vec<usize>,
    /// The required anti-affinity of each class, under each namespace that it lists, or else under `None`.
    repelling: HashMap<Option<String>, Vec<(Rc<PodTerm>, usize)>>,
    shapes: Rc<NodeShapes<'a>>,
    /// By the id of a choice of nodes, and a topology key.
    domains: RefCell<HashMap<(u64, String), Rc<Domains<'a>>>>,
}

/// The values of a topology key on the nodes that count for a spread constraint.
struct Domains<'a> {
    values: Vec<&'a str>,
    /// For each node that counts, the position of its value. Empty if none has the key, since a pod may invent many.
    of_node: Vec<Option<u32>>,
}

/// The classes that bear on the replacements of one class.
#[derive(Default)]
pub(super) struct Relations<'a> {
    /// Each of the replacement's own terms, with the classes that it may select.
    anti_affinity: Vec<(PodTerm, Vec<usize>)>,
    affinity: Vec<(PodTerm, Vec<usize>)>,
    spread: Vec<(PodTerm, Vec<usize>)>,
    /// For each of the `spread`.
    domains: Vec<Rc<Domains<'a>>>,
    /// The terms of other classes that may select it.
    repelled_by: Vec<(Rc<PodTerm>, usize)>,
    same_ports: Vec<usize>,
}

/// What the other pods leave open to one replacement.
#[derive(Default)]
pub(super) struct OpenNodes<'r> {
    /// Topology keys, each with a value.
    closed: HashSet<(&'r str, &'r str)>,
    closed_keys: HashSet<&'r str>,
    /// A node must have each of these keys, and if values are given, one of those.
    needed: Vec<(&'r str, Option<HashSet<&'r str>>)>,
    ports_taken: HashSet<usize>,
}

/// The pod whose replacement is placed.
#[derive(Clone, Copy)]
pub(super) struct Replaced<'r> {
    pub pod: &'r Pod,
    /// It runs until its replacement is Ready.
    pub stays: bool,
    /// The pods that are being moved, with their new nodes.
    pub moved: &'r HashMap<Uid, usize>,
}

impl<'a> Neighbours<'a> {
    pub fn new(view: EvictionView<'a>, positions: &HashMap<&str, usize>, shapes: Rc<NodeShapes<'a>>) -> Self {
        let (classes, by_namespace, with_host_ports, repelling, domains) = Default::default();
        let mut all = Self { view, classes, by_namespace, with_host_ports, repelling, shapes, domains };
        let mut known = HashMap::<*const PodClass, usize>::default();
        for &pod in view.pods.iter().filter(|pod| pod.phase != Phase::Finished) {
            let class = *known.entry(&*pod.class).or_insert_with(|| all.add_class(pod));
            all.classes[class]
                .push((pod, pod.node.as_deref().and_then(|name| positions.get(name)).map(|&at| at as u32)));
        }
        all.classes.iter_mut().for_each(Vec::shrink_to_fit);
        all
    }

    fn add_class(&mut self, pod: &'a Pod) -> usize {
        let class = self.classes.len();
        self.classes.push(Vec::new());
        self.by_namespace.entry(&pod.class.namespace).or_default().push(class);
        self.with_host_ports.extend((!pod.class.host_ports.is_empty()).then_some(class));
        for term in PodTerm::binding(&pod.class.spec.affinity.pod_anti.required, pod).into_iter().map(Rc::new) {
            let listed = term.listed_namespaces().map(|names| names.iter().cloned().map(Some).collect());
            for namespace in listed.unwrap_or_else(|| vec![None]) {
                self.repelling.entry(namespace).or_default().push((term.clone(), class));
            }
        }
        class
    }

    pub fn relations(&self, pod: &Pod, admitted: &SchedulingSpec, work: &mut usize) -> Relations<'a> {
        let (namespaces, namespace) = (self.view.cluster.namespaces, &pod.class.namespace);
        let may_select = |term: &PodTerm, pod: &Pod| term.reads_identity() || term.selects(pod);
        let mut with_classes = |constraints| {
            let of = |term: PodTerm| {
                let reached = self.by_namespace.iter().filter(|(name, _)| term.reaches(name, namespaces));
                let reached = Vec::from_iter(reached.flat_map(|(_, classes)| classes).copied());
                *work += term.price * (self.by_namespace.len() + reached.len());
                let classes = reached.into_iter().filter(|&at| may_select(&term, self.classes[at][0].0)).collect();
                (term, classes)
            };
            PodTerm::binding(constraints, pod).into_iter().map(of).collect()
        };
        let anti_affinity = with_classes(&admitted.affinity.pod_anti.required);
        let (affinity, spread): (_, Vec<_>) =
            (with_classes(&admitted.affinity.pod.required), with_classes(&admitted.spread));
        let domains = spread.iter().map(|(term, _)| self.domains(term, admitted, work)).collect();

        let others = [Some(namespace.clone()), None].map(|key| self.repelling.get(&key));
        let others = others.into_iter().flatten().flatten().inspect(|(term, _)| *work += term.price);
        let repelled_by = others.filter(|(term, _)| term.reaches(namespace, namespaces) && may_select(term, pod));
        let ports = &pod.class.host_ports;
        let clashes = |at: &usize| self.classes[*at][0].0.class.host_ports.iter().any(|port| ports.contains(port));
        let same_ports =
            self.with_host_ports.iter().copied().take_while(|_| !ports.is_empty()).filter(clashes).collect();
        Relations { anti_affinity, affinity, spread, domains, repelled_by: repelled_by.cloned().collect(), same_ports }
    }

    fn domains(&self, term: &PodTerm, admitted: &SchedulingSpec, work: &mut usize) -> Rc<Domains<'a>> {
        let (nodes, shapes) = (self.view.cluster.nodes, self.shapes.for_specs([admitted]));
        let counted = shapes.choose(|node| counts_for_spread(term, admitted, node));
        *work += shapes.work + shapes.count() * 3 * LOOKUP;
        let (mut known, key) = (self.domains.borrow_mut(), (counted.id, term.topology_key.clone()));
        if known.len() >= REMEMBERED_DOMAINS && !known.contains_key(&key) {
            known.clear();
        }
        let find = || {
            *work += nodes.len() * 2 * LOOKUP;
            let (mut values, mut of_node, mut positions) = (Vec::new(), Vec::new(), HashMap::default());
            for (at, value) in counted.positions().filter_map(|at| Some((at, nodes[at].label(&term.topology_key)?))) {
                of_node.resize(nodes.len(), None);
                of_node[at] = Some(*positions.entry(value).or_insert_with(|| {
                    values.push(value);
                    values.len() as u32 - 1
                }));
            }
            Rc::new(Domains { values, of_node })
        };
        known.entry(key).or_insert_with(find).clone()
    }

    pub fn open_nodes<'r>(&'r self, relations: &'r Relations, it: Replaced<'r>, work: &mut usize) -> OpenNodes<'r> {
        let nodes = self.view.cluster.nodes;
        let mut placed = |classes: &[usize], price: usize| {
            let all = classes.iter().flat_map(|&class| &self.classes[class]).inspect(|_| *work += LOOKUP + price);
            let others = all.filter(|(other, _)| it.stays || other.uid != it.pod.uid);
            Vec::from_iter(others.filter_map(|&(other, at)| {
                Some((other, it.moved.get(&other.uid).copied().or(at.map(|at| at as usize))?))
            }))
        };
        let mut selected = |(term, classes): &'r (PodTerm, Vec<usize>), price: usize| {
            let pods = placed(classes, price + if term.reads_identity() { term.price } else { 0 }).into_iter();
            Vec::from_iter(pods.filter(|(other, _)| !term.reads_identity() || term.selects(other)))
        };
        let domain = |term: &'r PodTerm, at: usize| Some((&*term.topology_key, nodes[at].label(&term.topology_key)?));

        let mut open = OpenNodes::default();
        for own in &relations.anti_affinity {
            open.closed.extend(selected(own, 0).into_iter().filter_map(|(_, at)| domain(&own.0, at)));
        }
        for own @ (term, _) in &relations.affinity {
            let values: HashSet<_> =
                selected(own, 0).into_iter().filter_map(|(_, at)| Some(domain(term, at)?.1)).collect();
            // The first of a set of pods that attract each other may go anywhere.
            let is_first = values.is_empty() && term.selects(it.pod);
            open.needed.push((&term.topology_key, (!is_first).then_some(values)));
        }
        for (own @ (term, _), domains) in relations.spread.iter().zip(&relations.domains) {
            let pods = selected(own, LOOKUP).into_iter().filter(|(other, _)| other.is_active());
            open.closed.extend(
                skewed(term, it.pod, domains, pods.map(|(_, at)| at)).map(|value| (&*term.topology_key, value)),
            );
            open.needed.push((&term.topology_key, None));
        }
        for (term, class) in relations.repelled_by.iter().filter(|(term, _)| term.selects(it.pod)) {
            open.closed.extend(placed(&[*class], 0).into_iter().filter_map(|(_, at)| domain(term, at)));
        }
        open.ports_taken = placed(&relations.same_ports, 0).into_iter().map(|(_, at)| at).collect();
        open.closed_keys = open.closed.iter().map(|(key, _)| *key).collect();
        open
    }
}

fn counts_for_spread(term: &PodTerm, admitted: &SchedulingSpec, node: &Node) -> bool {
    (!term.honors_node_affinity || Fit::new(admitted).ignoring_taints(&|_| true).fits(node))
        && (!term.honors_taints || node.taints.iter().all(|taint| admitted.tolerates(taint)))
}

/// Those of the `domains` in which the pod would break a spread constraint. `others` are the nodes of the pods that it
/// selects. An empty domain is never among them, since `maxSkew` is 1 at least.
fn skewed<'r>(
    term: &PodTerm,
    pod: &Pod,
    domains: &'r Domains,
    others: impl Iterator<Item = usize>,
) -> impl Iterator<Item = &'r str> {
    let (mut counts, least) = (HashMap::<_, usize>::default(), domains.values.len().max(term.min_domains));
    others.filter_map(|at| *domains.of_node.get(at)?).for_each(|domain| *counts.entry(domain).or_default() += 1);
    let fewest = counts.values().copied().min().filter(|_| counts.len() >= least).unwrap_or(0);
    let (added, most) = (usize::from(term.selects(pod)), fewest + term.max_skew);
    counts.into_iter().filter(move |(_, count)| count + added > most).map(|(at, _)| domains.values[at as usize])
}

impl Relations<'_> {
    pub fn is_empty(&self) -> bool {
        [&self.anti_affinity, &self.affinity, &self.spread].iter().all(|terms| terms.is_empty())
            && self.repelled_by.is_empty()
            && self.same_ports.is_empty()
    }
}

impl OpenNodes<'_> {
    pub fn contains(&self, at: usize, node: &Node) -> bool {
        let has = |(key, values): &(&str, Option<HashSet<&str>>)| {
            node.label(key).is_some_and(|value| values.as_ref().is_none_or(|values| values.contains(value)))
        };
        let is_closed = |key: &&str| node.label(key).is_some_and(|value| self.closed.contains(&(*key, value)));
        !self.ports_taken.contains(&at) && self.needed.iter().all(has) && !self.closed_keys.iter().any(is_closed)
    }

    /// About how many nanoseconds [`Self::contains`] takes.
    pub fn price(&self) -> usize {
        LOOKUP * (1 + self.needed.len() + self.closed_keys.len())
    }
}
