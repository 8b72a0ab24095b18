//! TLS 1.3 with raw Ed25519 keys. This proves a key; whether the key is welcome is the dialler's
//! pins on one side and the coordinator's answer to hello on the other.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use quinn::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, Error, SignatureScheme,
    client::{
        AlwaysResolvesClientRawPublicKeys,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    crypto::{CryptoProvider, verify_tls13_signature_with_raw_key},
    pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, UnixTime},
    server::{
        AlwaysResolvesServerRawPublicKeys,
        danger::{ClientCertVerified, ClientCertVerifier},
    },
    sign::CertifiedKey,
    version::TLS13,
};

use crate::{
    Code, Context, Failure, Result,
    identity::{Identity, Pin},
};

const ALPN: &[u8] = b"muster";

pub fn provider() -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "the other provider is a large C build")]
    Arc::new(rustls::crypto::ring::default_provider())
}

fn certified(identity: &Identity, provider: &CryptoProvider) -> Result<Arc<CertifiedKey>> {
    let private = PrivatePkcs8KeyDer::from(identity.private_der()).into();
    let key = provider.key_provider.load_private_key(private).attempting("load the key")?;
    Ok(Arc::new(CertifiedKey::new(vec![identity.public_der().into()], key)))
}

pub(super) fn server_config(identity: &Identity) -> Result<Arc<QuicServerConfig>> {
    let provider = provider();
    let key = AlwaysResolvesServerRawPublicKeys::new(certified(identity, &provider)?);
    let mut config = rustls::ServerConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(&[&TLS13])
        .attempting("set up TLS")?
        .with_client_cert_verifier(Verifier::new(provider, &[]))
        .with_cert_resolver(Arc::new(key));
    config.alpn_protocols = vec![ALPN.to_vec()];
    config.send_tls13_tickets = 0;
    QuicServerConfig::try_from(config).map(Arc::new).attempting("set up QUIC")
}

pub(super) fn client_config(
    identity: &Identity,
    pins: &[Pin],
) -> Result<(Arc<QuicClientConfig>, Arc<Verifier>)> {
    let provider = provider();
    let key = AlwaysResolvesClientRawPublicKeys::new(certified(identity, &provider)?);
    let verifier = Verifier::new(provider.clone(), pins);
    let mut config = rustls::ClientConfig::builder_with_provider(provider)
        .with_protocol_versions(&[&TLS13])
        .attempting("set up TLS")?
        .dangerous()
        .with_custom_certificate_verifier(verifier.clone())
        .with_client_cert_resolver(Arc::new(key));
    config.alpn_protocols = vec![ALPN.to_vec()];
    Ok((Arc::new(QuicClientConfig::try_from(config).attempting("set up QUIC")?), verifier))
}

pub(super) fn peer_pin(connection: &quinn::Connection) -> Result<Pin> {
    let keys = connection.peer_identity().and_then(|k| k.downcast::<Vec<CertificateDer>>().ok());
    keys.and_then(|keys| keys.first().map(|key| Pin::of(key)))
        .ok_or_else(|| Failure::new(Code::Forbidden, "the peer showed no key"))
}

#[derive(Debug)]
pub(super) struct Verifier {
    provider: Arc<CryptoProvider>,
    server_pins: Vec<Pin>,
    saw_other_key: AtomicBool,
}

impl Verifier {
    fn new(provider: Arc<CryptoProvider>, server_pins: &[Pin]) -> Arc<Self> {
        Arc::new(Self { provider, server_pins: server_pins.into(), saw_other_key: false.into() })
    }

    pub(super) fn saw_other_key(&self) -> bool {
        self.saw_other_key.load(Ordering::Relaxed)
    }
}

/// The part of verification that is the same for either side.
macro_rules! verify_signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer<'_>,
            _: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            Err(Error::General("TLS 1.2 is not offered".into()))
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            key: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            let algorithms = &self.provider.signature_verification_algorithms;
            verify_tls13_signature_with_raw_key(message, &key[..].into(), signature, algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            vec![SignatureScheme::ED25519]
        }

        fn requires_raw_public_keys(&self) -> bool {
            true
        }
    };
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        key: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.server_pins.contains(&Pin::of(key)) {
            return Ok(ServerCertVerified::assertion());
        }
        self.saw_other_key.store(true, Ordering::Relaxed);
        Err(CertificateError::ApplicationVerificationFailure.into())
    }

    verify_signatures!();
}

impl ClientCertVerifier for Verifier {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    /// Any proven key may say hello, since an invited one is not yet known.
    fn verify_client_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        Ok(ClientCertVerified::assertion())
    }

    verify_signatures!();
}
