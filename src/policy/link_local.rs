//! Detects link-local addresses and the other cloud metadata endpoints, which serve credentials.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use reqwest::Url;

const AWS_METADATA_ADDRESS: Ipv6Addr = Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254);
const ALIBABA_METADATA_ADDRESS: Ipv4Addr = Ipv4Addr::new(100, 100, 100, 200);
const METADATA_HOST_NAMES: [&str; 3] = ["metadata", "metadata.google.internal", "instance-data"];

/// Whether the host of `url` is a link-local address or a metadata endpoint. Names are not resolved.
pub fn is_link_local(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']', '.']);
    host.parse().map_or_else(|_| METADATA_HOST_NAMES.contains(&host), is_link_local_address)
}

/// Whether `address` is link-local or a metadata endpoint, also in IPv4-mapped form.
pub fn is_link_local_address(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => address.is_link_local() || address == ALIBABA_METADATA_ADDRESS,
        IpAddr::V6(address) => address.is_unicast_link_local() || address == AWS_METADATA_ADDRESS,
    }
}
