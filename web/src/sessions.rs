//! Who has signed in. A cookie holds only a random name for the token, so it is worthless once its session has ended.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const LIFETIME: Duration = Duration::from_hours(12);
const MOST_SESSIONS: usize = 1000;

/// By their names.
#[derive(Default)]
pub struct Sessions(Mutex<HashMap<String, Session>>);

struct Session {
    token: String,
    user: String,
    began: Instant,
}

impl Sessions {
    /// Returns its name. If there are too many, whoever has the most loses the oldest, so nobody can push out another's.
    pub fn begin(&self, token: &str, user: &str) -> String {
        let (name, mut all) = (format!("{:032x}", rand::random::<u128>()), self.all());
        all.retain(|_, session| session.began.elapsed() < LIFETIME);
        if all.len() >= MOST_SESSIONS {
            let mut counts = HashMap::<_, usize>::new();
            all.values().for_each(|session| *counts.entry(&session.user).or_default() += 1);
            let spare = all.iter().max_by_key(|(_, it)| (counts[&it.user], std::cmp::Reverse(it.began)));
            spare.map(|(name, _)| name.clone()).into_iter().for_each(|name| drop(all.remove(&name)));
        }
        all.insert(name.clone(), Session { token: token.to_owned(), user: user.to_owned(), began: Instant::now() });
        name
    }

    pub fn token_of(&self, name: &str) -> Option<String> {
        self.all().get(name).filter(|session| session.began.elapsed() < LIFETIME).map(|session| session.token.clone())
    }

    pub fn end(&self, name: &str) {
        self.all().remove(name);
    }

    fn all(&self) -> MutexGuard<'_, HashMap<String, Session>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_user_who_signs_in_without_end_pushes_out_only_their_own_sessions() {
        let sessions = Sessions::default();
        let (quiet, first) = (sessions.begin("quiet's", "quiet"), sessions.begin("busy's", "busy"));
        let last = (0..MOST_SESSIONS).map(|_| sessions.begin("busy's", "busy")).collect::<Vec<_>>().pop().unwrap();
        let tokens = [quiet, first, last].map(|name| sessions.token_of(&name));
        assert_eq!(tokens, [Some("quiet's".into()), None, Some("busy's".into())]);
        assert_eq!(sessions.all().len(), MOST_SESSIONS);
    }
}
