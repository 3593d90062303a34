//! What the Secret should hold, given what it holds and the time. No I/O, no clock.

use std::{collections::BTreeMap, time::Duration};

use time::OffsetDateTime;

use crate::{
    error::Error,
    issue::{self, BACKDATE},
    pair::{Certificate, Pair},
};

const CA_CRT: &str = "ca.crt";
const CA_KEY: &str = "ca.key";
const TLS_CRT: &str = "tls.crt";
const TLS_KEY: &str = "tls.key";

/// An authority lives this many serving lifetimes.
const AUTHORITY_LIVES: u32 = 5;
/// Keeps the bundle small however often the Secret is deleted.
const MOST_AUTHORITIES: usize = 8;

pub(crate) type Data = BTreeMap<String, Vec<u8>>;

pub(crate) struct Material {
    /// The one that signs.
    pub(crate) authority: Pair,
    /// All that clients should trust, the signing authority first.
    pub(crate) trusted: Vec<Certificate>,
    pub(crate) serving: Pair,
}

impl Material {
    /// Keeps whatever in `stored` is sound and not yet due, and issues the rest.
    ///
    /// `in_use` are the authorities that clients trust now. They are carried
    /// over when the stored pair is lost, as some replica may still rely on one.
    pub(crate) fn renew(
        stored: &Data,
        in_use: &[Certificate],
        names: &[String],
        lifetime: Duration,
        now: OffsetDateTime,
    ) -> Result<Self, Error> {
        let field = |key| stored.get(key).map_or(&[][..], Vec::as_slice);
        let mut older = Certificate::salvage(field(CA_CRT));

        let new_authority = || issue::authority(now, lifetime * AUTHORITY_LIVES);
        let mut authority = (older.first())
            .and_then(|first| Pair::parse(first.pem.as_bytes(), field(CA_KEY)).ok())
            .filter(|ca| now + lifetime <= ca.certificate.not_after && issue::issuer(ca).is_ok())
            .map_or_else(new_authority, Ok)?;

        let issue = |names| issue::serving(&authority, names, now, lifetime);
        let serving = match Pair::parse(field(TLS_CRT), field(TLS_KEY)) {
            Ok(old) if old.is_trusted_by(&older, now) => {
                if is_half_spent(&old, now) {
                    // Replicas serve the old certificate or the new: other authorities are spent.
                    older.retain(|ca| old.is_trusted_by(std::slice::from_ref(ca), now));
                    let renewed = issue(names.to_vec())?;
                    // A successor is made just after a renewal, so that it has
                    // been trusted for a whole period before it signs anything.
                    if is_half_spent(&authority, now) {
                        older.insert(0, authority.certificate);
                        authority = new_authority()?;
                    }
                    renewed
                } else if names.iter().all(|name| old.passes(&older, name, now)) {
                    old
                } else {
                    // Old names stay, or replicas with different flags would undo each other.
                    let mut all = [names, &old.certificate.names].concat();
                    all.sort();
                    all.dedup();
                    issue(all)?
                }
            }
            _ => {
                older.extend_from_slice(in_use);
                issue(names.to_vec())?
            }
        };

        let mut trusted = vec![authority.certificate.clone()];
        for ca in older {
            if now < ca.not_after && trusted.iter().all(|known| known.der != ca.der) {
                trusted.push(ca);
            }
        }
        trusted.truncate(MOST_AUTHORITIES);
        Ok(Self { authority, trusted, serving })
    }

    pub(crate) fn bundle(&self) -> Vec<u8> {
        self.trusted.iter().flat_map(|ca| ca.pem.bytes()).collect()
    }

    pub(crate) fn data(&self) -> Data {
        Data::from([
            (CA_CRT.into(), self.bundle()),
            (CA_KEY.into(), self.authority.key_pem.clone().into()),
            (TLS_CRT.into(), self.serving.chain_pem.clone().into()),
            (TLS_KEY.into(), self.serving.key_pem.clone().into()),
        ])
    }
}

fn is_half_spent(pair: &Pair, now: OffsetDateTime) -> bool {
    let issued = pair.certificate.not_before + BACKDATE;
    now - issued >= pair.certificate.not_after - now
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIFE: Duration = Duration::from_secs(80 * 3600);
    const NAME: &str = "valet.example.svc";

    fn hour(hours: i64) -> OffsetDateTime {
        OffsetDateTime::UNIX_EPOCH + time::Duration::hours(500_000 + hours)
    }

    fn renew(stored: &Data, hours: i64) -> Material {
        Material::renew(stored, &[], &[NAME.into()], LIFE, hour(hours)).unwrap()
    }

    #[test]
    fn no_step_of_rotation_needs_a_client_and_a_server_to_change_together() {
        let mut before = renew(&Data::new(), 0);
        let (mut renewals, mut rotations) = (0, 0);
        for hours in (5..=800).step_by(5) {
            let after = renew(&before.data(), hours);
            for (server, client) in [(&before, &after), (&after, &before), (&after, &after)] {
                let passes = server.serving.passes(&client.trusted, NAME, hour(hours));
                assert!(passes, "at hour {hours}");
            }
            assert!(after.trusted.len() <= 2, "at hour {hours}");
            renewals += i32::from(after.serving.key_pem != before.serving.key_pem);
            rotations += i32::from(after.authority.key_pem != before.authority.key_pem);
            assert!(renew(&after.data(), hours).data() == after.data());
            before = after;
        }
        assert_eq!((renewals, rotations), (20, 4));
    }

    #[test]
    fn a_replaced_authority_leaves_the_bundle_before_it_expires() {
        let first = renew(&Data::new(), 0);
        let last = (20..=280).step_by(20).fold(first.data(), |data, hours| renew(&data, hours).data());
        assert!(hour(280) < first.authority.certificate.not_after);
        assert!(!Certificate::salvage(&last[CA_CRT]).contains(&first.authority.certificate));
    }

    #[test]
    fn damage_to_any_field_is_repaired_and_the_served_certificate_stays_trusted() {
        let sound = renew(&Data::new(), 0);
        let foreign = renew(&Data::new(), 0).data();
        for key in [CA_CRT, CA_KEY, TLS_CRT, TLS_KEY] {
            let half = sound.data()[key][..100].to_vec();
            for damage in [Vec::new(), vec![0xff; 9], half, foreign[key].clone()] {
                let mut data = sound.data();
                data.insert(key.into(), damage);
                let healed = Material::renew(&data, &sound.trusted, &[NAME.into()], LIFE, hour(1)).unwrap();
                assert!(healed.serving.passes(&healed.trusted, NAME, hour(1)));
                assert!(sound.serving.passes(&healed.trusted, NAME, hour(1)));
                assert!(renew(&healed.data(), 1).data() == healed.data());
            }
        }
    }

    #[test]
    fn a_cluster_that_slept_past_every_expiry_starts_afresh() {
        let woken = renew(&renew(&Data::new(), 0).data(), 5000);
        assert_eq!(woken.trusted.len(), 1);
        assert!(woken.serving.passes(&woken.trusted, NAME, hour(5000)));
    }

    #[test]
    fn replicas_with_different_flags_settle_on_one_certificate() {
        let names = ["::1".to_owned(), "127.0.0.1".to_owned()];
        let other = |data: &Data| Material::renew(data, &[], &names, LIFE * 3, hour(0)).unwrap();
        let settled = renew(&other(&renew(&Data::new(), 0).data()).data(), 0).data();
        let settled = other(&settled).data();
        assert!(renew(&settled, 0).data() == settled);
        assert!(other(&settled).data() == settled);
    }
}
