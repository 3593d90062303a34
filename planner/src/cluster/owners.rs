//! The owners of pods, by name and by UID.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::class_store::ClassStore;
use super::kind::Kind;
use super::owner::Owner;
use super::pod::PodClass;
use super::table::{Change, Store};
use crate::k8s::{Key, OwnerReference, Uid};

#[derive(Clone, Debug, Default)]
pub struct Owners(BTreeMap<Kind, OwnersOfKind>);

#[derive(Clone, Debug)]
pub(super) struct OwnersOfKind {
    kind: Kind,
    by_name: BTreeMap<Key, Arc<Owner>>,
    by_uid: HashMap<Uid, Arc<Owner>>,
    /// Of the templates.
    classes: ClassStore,
}

impl Owners {
    pub(super) fn of_kind(&mut self, kind: Kind) -> &mut OwnersOfKind {
        let (by_name, by_uid, classes) = Default::default();
        self.0.entry(kind).or_insert(OwnersOfKind { kind, by_name, by_uid, classes })
    }

    /// Anyone can write a reference to an owner in another namespace, which Kubernetes does not follow.
    pub(crate) fn get(&self, namespace: &str, uid: Uid) -> Option<&Arc<Owner>> {
        self.0.values().find_map(|owners| owners.by_uid.get(&uid)).filter(|owner| *owner.namespace == *namespace)
    }

    /// The controlling owner of such pods.
    pub(crate) fn of(&self, class: &PodClass) -> Option<&Arc<Owner>> {
        self.get(&class.namespace, Uid::new(&class.owner.as_ref()?.uid))
    }

    /// What keeps up the number of such pods: their Deployment, or else their owner.
    pub(crate) fn controller_of<'a>(&'a self, class: &'a PodClass) -> Option<&'a OwnerReference> {
        let above = self.of(class).and_then(|owner| owner.controller.as_deref());
        above.filter(|above| above.api_version == "apps/v1" && above.kind == "Deployment").or(class.owner.as_ref())
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Arc<Owner>> {
        self.0.values().flat_map(|owners| owners.by_name.values())
    }

    pub(crate) fn daemon_sets(&self) -> impl Iterator<Item = &Arc<Owner>> {
        self.0.get(&Kind::DaemonSet).into_iter().flat_map(|owners| owners.by_name.values())
    }
}

impl Store for OwnersOfKind {
    fn set(&mut self, key: &Key, json: Option<&str>) -> serde_json::Result<Change> {
        let mut new = json.map(|json| Owner::decode(self.kind, json)).transpose()?;
        new.iter_mut()
            .flat_map(|owner| &mut owner.template)
            .for_each(|template| self.classes.add(&mut template.pod.class));
        let old = self.by_name.remove(key);
        if let Some(old) = &old {
            self.by_uid.remove(&old.uid);
            old.template.iter().for_each(|template| self.classes.remove(&template.pod.class));
        }
        let change = match self.kind {
            _ if old.as_deref() == new.as_ref() => Change::Nothing,
            Kind::DaemonSet => Change::Placement,
            _ => Change::Detail,
        };
        if let Some(new) = new.map(Arc::new) {
            self.by_uid.insert(new.uid, new.clone());
            self.by_name.insert(key.clone(), new);
        }
        Ok(change)
    }

    fn keys(&self) -> Vec<Key> {
        self.by_name.keys().cloned().collect()
    }
}
