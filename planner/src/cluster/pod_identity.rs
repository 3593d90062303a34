//! What a workload's controller makes different for each of its pods.

use valet_api::Labels;

use crate::k8s::Key;
use crate::k8s::controllers::POD_IDENTITY_LABELS;

const PIN: usize = POD_IDENTITY_LABELS.len();
const ABSENT: u32 = u32::MAX;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Identity {
    /// The values of those labels and the pin, one after another: an allocation for each would double the memory.
    text: Box<str>,
    lengths: [u32; PIN + 1],
    pub claims: Box<[Key]>,
}

impl Identity {
    /// Takes its labels out of the pod's. `None` if there is nothing to keep.
    pub fn take(labels: &mut Labels, pinned_to: Option<String>, claims: Box<[Key]>) -> Option<Box<Self>> {
        let [name, index, completion] = POD_IDENTITY_LABELS.map(|key| labels.remove(key));
        let values = [name, index, completion, pinned_to];
        let lengths = values.each_ref().map(|value| value.as_ref().map_or(ABSENT, |text| text.len() as u32));
        (values.iter().any(Option::is_some) || !claims.is_empty())
            .then(|| Box::new(Self { text: values.into_iter().flatten().collect(), lengths, claims }))
    }

    pub fn labels(&self) -> impl Iterator<Item = (&'static str, &str)> {
        POD_IDENTITY_LABELS.into_iter().enumerate().filter_map(|(at, key)| Some((key, self.value(at)?)))
    }

    /// The node to which a DaemonSet's pod is tied by its required affinity.
    pub fn pinned_to(&self) -> Option<&str> {
        self.value(PIN)
    }

    fn value(&self, at: usize) -> Option<&str> {
        let length = |length: &u32| (*length != ABSENT).then_some(*length as usize);
        let start: usize = self.lengths[..at].iter().filter_map(length).sum();
        self.text.get(start..start + length(&self.lengths[at])?)
    }
}
