//! Judges a server's certificate as Go's `crypto/x509` does.
//!
//! webpki builds and checks the chain. It refuses two things that Go accepts and that home-made certificates often
//! are: one that is itself among the trusted ones, and one that says `CA:TRUE`, as all from `openssl req -x509` do.
//! Those must still be in date, be meant for a server, and have the server's name.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::Certificate;
use x509_cert::der::oid::db::rfc5280::{ANY_EXTENDED_KEY_USAGE, ID_KP_SERVER_AUTH};
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, NameConstraints};
use x509_cert::spki::AlgorithmIdentifierOwned;

#[derive(Debug)]
pub(super) struct Verifier {
    trusted: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
    /// The user has turned verification off, as with a kubeconfig's `insecure-skip-tls-verify`.
    accepts_all: bool,
}

impl Verifier {
    /// With no certificate to trust, the roots in the program count.
    pub fn new(trusted: Vec<CertificateDer<'static>>, provider: &CryptoProvider, accepts_all: bool) -> Verifier {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().cloned());
        if trusted.is_empty() {
            roots.roots = webpki_roots::TLS_SERVER_ROOTS.to_vec();
        }
        Verifier { trusted, roots, algorithms: provider.signature_verification_algorithms, accepts_all }
    }

    /// The two cases that webpki refuses. `refusal` is its verdict, which stands for every other certificate.
    fn verify_home_made(&self, presented: &CertificateDer<'_>, now: UnixTime, refusal: Error) -> Result<(), Error> {
        let Ok(certificate) = Certificate::from_der(presented) else { return Err(refusal) };
        if !self.trusted.contains(presented) {
            if !is_authority(&certificate) {
                return Err(refusal);
            }
            let mut authorities = self.trusted.iter().filter_map(|trusted| Certificate::from_der(trusted).ok());
            if !authorities.any(|authority| self.has_issued(&authority, &certificate)) {
                return Err(CertificateError::UnknownIssuer.into());
            }
        }
        Ok(check_use(&certificate, now)?)
    }

    /// Whether a trusted certificate has signed this one directly. One with name constraints is left to webpki.
    fn has_issued(&self, authority: &Certificate, certificate: &Certificate) -> bool {
        let issuer = authority.tbs_certificate();
        let may_sign = is_authority(authority) || issuer.extensions().is_none();
        let is_unconstrained = matches!(issuer.get_extension::<NameConstraints>(), Ok(None));
        if issuer.subject() != certificate.tbs_certificate().issuer() || !may_sign || !is_unconstrained {
            return false;
        }

        let key = issuer.subject_public_key_info();
        let Ok(signed) = certificate.tbs_certificate().to_der() else { return false };
        self.algorithms.all.iter().any(|algorithm| {
            is_named(&key.algorithm, &algorithm.public_key_alg_id())
                && is_named(certificate.signature_algorithm(), &algorithm.signature_alg_id())
                && algorithm
                    .verify_signature(key.subject_public_key.raw_bytes(), &signed, certificate.signature().raw_bytes())
                    .is_ok()
        })
    }
}

/// Whether an algorithm is the one that rustls names by the content of its DER.
fn is_named(algorithm: &AlgorithmIdentifierOwned, content: &[u8]) -> bool {
    const HEADER_BYTES: usize = 2;
    algorithm.to_der().is_ok_and(|der| der.get(HEADER_BYTES..) == Some(content))
}

fn is_authority(certificate: &Certificate) -> bool {
    let constraints = certificate.tbs_certificate().get_extension::<BasicConstraints>();
    matches!(constraints, Ok(Some((_, BasicConstraints { ca: true, .. }))))
}

/// Fails unless a server may use the certificate now.
fn check_use(certificate: &Certificate, now: UnixTime) -> Result<(), CertificateError> {
    let content = certificate.tbs_certificate();
    if now.as_secs() < content.validity().not_before.to_unix_duration().as_secs() {
        return Err(CertificateError::NotValidYet);
    }
    if now.as_secs() > content.validity().not_after.to_unix_duration().as_secs() {
        return Err(CertificateError::Expired);
    }
    match content.get_extension::<ExtendedKeyUsage>() {
        Ok(None) => Ok(()),
        Ok(Some((_, uses))) if uses.0.contains(&ID_KP_SERVER_AUTH) || uses.0.contains(&ANY_EXTENDED_KEY_USAGE) => {
            Ok(())
        }
        _ => Err(CertificateError::InvalidPurpose),
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if !self.accepts_all {
            let parsed = ParsedCertificate::try_from(presented)?;
            verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, intermediates, now, self.algorithms.all)
                .or_else(|refusal| self.verify_home_made(presented, now, refusal))?;
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        presented: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        // A signature by a key that nobody vouches for proves nothing, and its certificate may be of version 1.
        if self.accepts_all {
            return Ok(HandshakeSignatureValid::assertion());
        }
        verify_tls12_signature(message, presented, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        presented: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.accepts_all {
            return Ok(HandshakeSignatureValid::assertion());
        }
        verify_tls13_signature(message, presented, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
