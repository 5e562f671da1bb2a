//! Gives rustls the elliptic curves and hashes that Go has and `ring` lacks: all of P-521, and SHA-512 with the two
//! smaller curves. The arithmetic is that of the crates `p256`, `p384` and `p521`.

use std::sync::{Arc, LazyLock};

use p521::ecdh::EphemeralSecret;
use p521::ecdsa::signature::Signer as _;
use p521::ecdsa::signature::hazmat::PrehashVerifier;
use p521::elliptic_curve::Generate;
use p521::elliptic_curve::sec1::ToSec1Point;
use p521::pkcs8::DecodePrivateKey;
use rustls::crypto::{ActiveKeyExchange, CryptoProvider, SharedSecret, SupportedKxGroup, WebPkiSupportedAlgorithms};
use rustls::pki_types::{AlgorithmIdentifier, InvalidSignature, PrivateKeyDer, SignatureVerificationAlgorithm, alg_id};
use rustls::sign::{Signer, SigningKey};
use rustls::{NamedGroup, PeerMisbehaved, SignatureAlgorithm, SignatureScheme};
use sha2::{Digest, Sha256, Sha384, Sha512};

type Algorithm = &'static dyn SignatureVerificationAlgorithm;

const P521_SHA512: Algorithm = &Ecdsa(Curve::P521, Hash::Sha512);
/// Each with the scheme that names it in a handshake. TLS 1.3 takes only a scheme's first algorithm.
const ADDED: [(SignatureScheme, Algorithm); 5] = [
    (SignatureScheme::ECDSA_NISTP521_SHA512, P521_SHA512),
    (SignatureScheme::ECDSA_NISTP521_SHA512, &Ecdsa(Curve::P384, Hash::Sha512)),
    (SignatureScheme::ECDSA_NISTP521_SHA512, &Ecdsa(Curve::P256, Hash::Sha512)),
    (SignatureScheme::ECDSA_NISTP384_SHA384, &Ecdsa(Curve::P521, Hash::Sha384)),
    (SignatureScheme::ECDSA_NISTP256_SHA256, &Ecdsa(Curve::P521, Hash::Sha256)),
];

/// rustls wants these tables for the life of the process.
static ALGORITHMS: LazyLock<WebPkiSupportedAlgorithms> = LazyLock::new(|| {
    let usual = ring_provider().signature_verification_algorithms;
    let schemes = usual.mapping.iter().copied().chain([(SignatureScheme::ECDSA_NISTP521_SHA512, &[][..])]);
    let with_added = |(scheme, own): (SignatureScheme, &[Algorithm])| {
        let added = ADDED.iter().filter(|(name, _)| *name == scheme).map(|(_, algorithm)| *algorithm);
        (scheme, &*own.iter().copied().chain(added).collect::<Vec<_>>().leak())
    };
    WebPkiSupportedAlgorithms {
        all: usual.all.iter().copied().chain(ADDED.map(|(_, algorithm)| algorithm)).collect::<Vec<_>>().leak(),
        mapping: schemes.map(with_added).collect::<Vec<_>>().leak(),
    }
});

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but aws-lc takes 32 ms to start")]
fn ring_provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// All the cryptography of our TLS.
pub(super) fn provider() -> CryptoProvider {
    let mut provider = ring_provider();
    provider.signature_verification_algorithms = *ALGORITHMS;
    // In TLS 1.2 a server shows a P-521 certificate only to a client that also exchanges keys on that curve.
    provider.kx_groups.push(&P521Group);
    provider
}

#[derive(Clone, Copy, Debug)]
enum Curve {
    P256,
    P384,
    P521,
}

#[derive(Clone, Copy, Debug)]
enum Hash {
    Sha256,
    Sha384,
    Sha512,
}

#[derive(Debug)]
struct Ecdsa(Curve, Hash);

impl SignatureVerificationAlgorithm for Ecdsa {
    fn verify_signature(&self, key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        let digest = match self.1 {
            Hash::Sha256 => Sha256::digest(message).to_vec(),
            Hash::Sha384 => Sha384::digest(message).to_vec(),
            Hash::Sha512 => Sha512::digest(message).to_vec(),
        };
        macro_rules! verify_on {
            ($curve:ident) => {
                $curve::ecdsa::VerifyingKey::from_sec1_bytes(key)
                    .and_then(|key| key.verify_prehash(&digest, &$curve::ecdsa::Signature::from_der(signature)?))
            };
        }
        let verdict = match self.0 {
            Curve::P256 => verify_on!(p256),
            Curve::P384 => verify_on!(p384),
            Curve::P521 => verify_on!(p521),
        };
        verdict.map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        match self.0 {
            Curve::P256 => alg_id::ECDSA_P256,
            Curve::P384 => alg_id::ECDSA_P384,
            Curve::P521 => alg_id::ECDSA_P521,
        }
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        match self.1 {
            Hash::Sha256 => alg_id::ECDSA_SHA256,
            Hash::Sha384 => alg_id::ECDSA_SHA384,
            Hash::Sha512 => alg_id::ECDSA_SHA512,
        }
    }
}

#[derive(Debug)]
struct P521Group;

impl SupportedKxGroup for P521Group {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, rustls::Error> {
        let secret = EphemeralSecret::try_generate().map_err(|_| rustls::Error::FailedToGetRandomBytes)?;
        let public_key = secret.public_key().to_sec1_point(false).as_bytes().to_vec();
        Ok(Box::new(P521Exchange { secret, public_key }))
    }

    fn name(&self) -> NamedGroup {
        NamedGroup::secp521r1
    }
}

struct P521Exchange {
    secret: EphemeralSecret,
    public_key: Vec<u8>,
}

impl ActiveKeyExchange for P521Exchange {
    fn complete(self: Box<Self>, peer: &[u8]) -> Result<SharedSecret, rustls::Error> {
        let peer = p521::PublicKey::from_sec1_bytes(peer).map_err(|_| PeerMisbehaved::InvalidKeyShare)?;
        Ok(SharedSecret::from(&self.secret.diffie_hellman(&peer).raw_secret_bytes()[..]))
    }

    fn pub_key(&self) -> &[u8] {
        &self.public_key
    }

    fn group(&self) -> NamedGroup {
        NamedGroup::secp521r1
    }
}

/// The key of a client certificate, if it is on P-521.
pub(super) fn p521_signer(key: &PrivateKeyDer<'_>) -> Option<Arc<dyn SigningKey>> {
    let secret = match key {
        PrivateKeyDer::Sec1(key) => p521::SecretKey::from_sec1_der(key.secret_sec1_der()).ok()?,
        other => p521::SecretKey::from_pkcs8_der(other.secret_der()).ok()?,
    };
    Some(Arc::new(P521Key(secret.into())))
}

#[derive(Clone, Debug)]
struct P521Key(p521::ecdsa::SigningKey);

impl SigningKey for P521Key {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        if offered.contains(&self.scheme()) { Some(Box::new(self.clone())) } else { None }
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        SignatureAlgorithm::ECDSA
    }
}

impl Signer for P521Key {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rustls::Error> {
        let signature: p521::ecdsa::Signature = self.0.sign(message);
        Ok(signature.to_der().as_bytes().to_vec())
    }

    fn scheme(&self) -> SignatureScheme {
        SignatureScheme::ECDSA_NISTP521_SHA512
    }
}
