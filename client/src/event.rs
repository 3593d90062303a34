//! What a watch tells its caller.

pub use valet_planner::k8s::Key;

#[derive(Clone, Debug, PartialEq)]
pub enum Event<T> {
    /// A list begins: the first, a relist, or a list that failed half-way starting over.
    Listing,
    /// The object exists, and looks like this.
    Applied(Key, T),
    /// The object is gone, has left the selection, or cannot be decoded (which
    /// is logged and counted). The caller may never have heard of it.
    Deleted(Key),
    /// The list is complete. Whatever was not applied since the last `Listing` is gone.
    Listed,
}

impl<T> Event<T> {
    /// Turns the object into a smaller record. `None` counts as deleted.
    pub fn filter_map<U>(self, record: impl FnOnce(T) -> Option<U>) -> Event<U> {
        match self {
            Self::Listing => Event::Listing,
            Self::Applied(key, object) => match record(object) {
                Some(record) => Event::Applied(key, record),
                None => Event::Deleted(key),
            },
            Self::Deleted(key) => Event::Deleted(key),
            Self::Listed => Event::Listed,
        }
    }
}
