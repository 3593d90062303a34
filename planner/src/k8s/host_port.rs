//! A port of its node that a pod binds.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostPort {
    number: u16,
    protocol: &'static str,
    /// `None` for every address.
    address: Option<IpAddr>,
}

impl HostPort {
    pub(crate) fn new(number: u16, protocol: Option<&str>, address: Option<&str>) -> Self {
        let protocol = ["UDP", "SCTP"].into_iter().find(|known| Some(*known) == protocol).unwrap_or("TCP");
        let address = address.and_then(|text| text.parse().ok()).filter(|address| *address != Ipv4Addr::UNSPECIFIED);
        Self { number, protocol, address }
    }

    pub(crate) fn conflicts_with(&self, other: &Self) -> bool {
        (self.number, self.protocol) == (other.number, other.protocol)
            && self.address.zip(other.address).is_none_or(|(own, others)| own == others)
    }
}

impl fmt::Display for HostPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.protocol)
    }
}
