//! The base configuration shared by all HTTP clients.

use std::time::Duration;

/// Trusts the system's certificates and honours the proxy variables. Redirects are off, since following one
/// would reach a host that nobody approved.
pub fn client_builder() -> reqwest::ClientBuilder {
    // Fails only when the provider is installed already.
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is small and quick to start")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder()
        .user_agent(concat!("otto/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(15))
        .redirect(reqwest::redirect::Policy::none())
}
