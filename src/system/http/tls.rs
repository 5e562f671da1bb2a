//! Whom a connection trusts, and who it says it is.

use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig};

use crate::model::{Result, error};

/// All texts are PEM.
#[derive(Clone, Default)]
pub struct Tls {
    /// Authorities to trust beside the system's.
    pub authorities: Vec<u8>,
    /// Trust `authorities` alone, as a kubeconfig means it.
    pub only_these: bool,
    /// A client certificate with its chain, and its key.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
    pub skip_verification: bool,
}

impl Tls {
    pub(super) fn config(&self) -> Result<TlsConfig> {
        #[expect(deprecated, reason = "ring has no post-quantum key exchange, but aws-lc takes 32 ms to start")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let identity = match &self.identity {
            None => None,
            Some((chain, key)) => {
                let chain = certificates(chain, "the client certificate")?;
                let unreadable = || error!("the client certificate's key is not a PEM private key");
                // ureq panics on a pair that does not fit, so it is tried here first.
                let parsed = PrivateKeyDer::from_pem_slice(key).map_err(|_| unreadable())?;
                CertifiedKey::from_der(chain.clone(), parsed, &provider)
                    .map_err(|cause| error!("the client certificate cannot be used with its key: {cause}"))?;
                let key = PrivateKey::from_pem(key).map_err(|_| unreadable())?;
                Some(ClientCert::new_with_certs(&for_ureq(&chain), key))
            }
        };
        Ok(TlsConfig::builder()
            .unversioned_rustls_crypto_provider(provider)
            .root_certs(self.roots()?)
            .client_cert(identity)
            .disable_verification(self.skip_verification)
            .build())
    }

    /// The system's store, which `SSL_CERT_FILE` and `SSL_CERT_DIR` replace; without any, the bundled roots.
    fn roots(&self) -> Result<RootCerts> {
        let mut roots = if self.only_these { Vec::new() } else { rustls_native_certs::load_native_certs().certs };
        if !self.authorities.is_empty() {
            roots.extend(certificates(&self.authorities, "the certificate authority")?);
        }
        Ok(if roots.is_empty() { RootCerts::WebPki } else { RootCerts::new_with_certs(&for_ureq(&roots)) })
    }
}

fn certificates(pem: &[u8], what: &str) -> Result<Vec<CertificateDer<'static>>> {
    let found = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().ok();
    found.filter(|found| !found.is_empty()).ok_or_else(|| error!("{what} holds no PEM certificate"))
}

fn for_ureq(certificates: &[CertificateDer<'_>]) -> Vec<Certificate<'static>> {
    certificates.iter().map(|certificate| Certificate::from_der(certificate).to_owned()).collect()
}
