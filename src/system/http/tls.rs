//! Whom a connection trusts, and who it says it is.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, Error::InconsistentKeys};

use super::curves;
use super::verifier::Verifier;
use crate::model::{Result, bail, error};

/// The TLS settings of one client. Certificates and keys are PEM.
#[derive(Clone, Default)]
pub struct Tls {
    /// Authorities to trust beside the system's.
    pub authorities: Vec<u8>,
    /// Trust `authorities` alone, as a kubeconfig means it.
    pub only_these: bool,
    /// A client certificate with its chain, and its key.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
    pub skip_verification: bool,
    /// The name that the service's certificate must have, if that is not the host of its address.
    pub server_name: Option<String>,
}

impl Tls {
    /// The settings in the form that rustls takes.
    pub(super) fn config(&self) -> Result<Arc<ClientConfig>> {
        let provider = Arc::new(curves::provider());
        let verifier = Verifier::new(self.trusted()?, &provider, self.skip_verification);
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .expect("the provider has ciphers for TLS 1.2 and 1.3")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));

        let Some((chain, key)) = &self.identity else { return Ok(Arc::new(builder.with_no_client_auth())) };
        let identity = SingleCertAndKey::from(client_identity(chain, key, &provider)?);
        Ok(Arc::new(builder.with_client_cert_resolver(Arc::new(identity))))
    }

    /// The given authorities, and the system's store, which `SSL_CERT_FILE` and `SSL_CERT_DIR` replace.
    fn trusted(&self) -> Result<Vec<CertificateDer<'static>>> {
        let mut trusted = if self.only_these { Vec::new() } else { rustls_native_certs::load_native_certs().certs };
        if !self.authorities.is_empty() {
            trusted.extend(certificates(&self.authorities, "the certificate authority")?);
        }
        Ok(trusted)
    }
}

/// A host as the name that a certificate must have.
pub(super) fn server_name(host: &str) -> Result<ServerName<'static>> {
    ServerName::try_from(host.to_owned()).map_err(|_| error!("`{host}` cannot be the name in a certificate"))
}

fn client_identity(chain: &[u8], key: &[u8], provider: &CryptoProvider) -> Result<CertifiedKey> {
    let chain = certificates(chain, "the client certificate")?;
    let key = PrivateKeyDer::from_pem_slice(key);
    let key = key.map_err(|_| error!("the client certificate's key is not a PEM private key"))?;
    let signer = match curves::p521_signer(&key) {
        Some(signer) => signer,
        None => {
            let loaded = provider.key_provider.load_private_key(key);
            loaded.map_err(|cause| error!("the client certificate cannot be used with its key: {cause}"))?
        }
    };

    // The comparison cannot read a certificate of version 1, which `openssl x509 -req` makes. The server judges that.
    let identity = CertifiedKey::new(chain, signer);
    if identity.keys_match() == Err(InconsistentKeys(rustls::InconsistentKeys::KeyMismatch)) {
        bail!("the client certificate cannot be used with its key: it was made for another one");
    }
    Ok(identity)
}

fn certificates(pem: &[u8], what: &str) -> Result<Vec<CertificateDer<'static>>> {
    let found = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().ok();
    found.filter(|found| !found.is_empty()).ok_or_else(|| error!("{what} holds no PEM certificate"))
}
