//! Private keys: made from a seed, read from and written to PEM as Sprig does, and used to sign.

use std::num::NonZeroU32;

use crypto_primes::hazmat::{SetBits, SmallFactorsSieve, random_odd_integer};
use crypto_primes::{Flavor, is_prime};
use dashu_int::UBig;
use dashu_int::monty::MontgomeryRepr;
use p256::elliptic_curve::Generate;
use rand_chacha::ChaCha20Rng;
use rand_core::{Rng, SeedableRng};
use rsa::BoxedUint;
use rsa::pkcs1::{DecodeRsaPrivateKey, EncodeRsaPrivateKey};
use rsa::pkcs8::{DecodePrivateKey, EncodePrivateKey};
use rsa::signature::{Keypair, SignatureEncoding, Signer};
use sha2::Sha256;
use x509_cert::der::asn1::{Any, Uint};
use x509_cert::der::oid::db::{rfc5912, rfc8410};
use x509_cert::der::{Decode, Document, Encode};
use x509_cert::spki::{self, AlgorithmIdentifierOwned, DynSignatureAlgorithmIdentifier, EncodePublicKey};

use super::pem;
use crate::model::{Result, Text, bail, error, parallel};

pub type Seed = [u8; 32];

const RSA_EXPONENT: u32 = 65_537;
const CANDIDATES_AT_ONCE: usize = 32;

#[derive(Clone)]
pub enum Key {
    Rsa(rsa::PrivateKey),
    P256(p256::SecretKey),
    P384(p384::SecretKey),
    P521(p521::SecretKey),
    Ed25519(Box<ed25519_dalek::SigningKey>),
    /// The version, then p, q, g, y and x. Go certifies no DSA key, so these are only carried.
    Dsa(Vec<Uint>),
}

/// A prime for RSA that depends only on the seed.
///
/// The search is that of `rsa::PrivateKey::new`, taken apart so that every core can help. Nearly all its
/// time goes into rejecting composites, which dashu's arithmetic does sooner; crypto-primes has the last word.
fn rsa_prime(seed: Seed, bits: u32) -> BoxedUint {
    let passes_fermat_test = |candidate: &BoxedUint| {
        let candidate = UBig::from_be_bytes(&candidate.to_be_bytes());
        let ring = MontgomeryRepr::new(candidate.clone());
        &candidate % RSA_EXPONENT != 1 && ring.reduce(2u8).pow(&(candidate - UBig::ONE)).residue().is_one()
    };
    let (mut random, bits) = (ChaCha20Rng::from_seed(seed), NonZeroU32::new(bits).expect("a key has bits"));
    loop {
        let start = random_odd_integer::<BoxedUint, _>(&mut random, bits, SetBits::TwoMsb).expect("any size fits");
        let mut sieve = SmallFactorsSieve::new(start.get(), bits, false).expect("the start has that size");
        let next_batch =
            || Some(sieve.by_ref().take(CANDIDATES_AT_ONCE).collect::<Vec<_>>()).filter(|batch| !batch.is_empty());
        let prime = std::iter::from_fn(next_batch).find_map(|batch| {
            parallel::find(&batch, |candidate| passes_fermat_test(candidate) && is_prime(Flavor::Any, candidate))
                .cloned()
        });
        if let Some(prime) = prime {
            return prime;
        }
    }
}

impl Key {
    /// A key for each seed, with all primes sought side by side.
    pub fn new_rsa(seeds: &[Seed], bits: u32) -> Vec<Key> {
        let split = |seed: &Seed| {
            let mut halves = [Seed::default(); 2];
            ChaCha20Rng::from_seed(*seed).fill_bytes(halves.as_flattened_mut());
            halves
        };
        let primes =
            parallel::map(&seeds.iter().flat_map(split).collect::<Vec<_>>(), |seed| rsa_prime(*seed, bits / 2));
        let key = |pair: &[BoxedUint]| rsa::PrivateKey::from_primes(pair.to_vec(), RSA_EXPONENT.into());
        primes.chunks(2).map(|pair| Key::Rsa(key(pair).expect("two primes that suit the exponent"))).collect()
    }

    pub fn new_ecdsa(seed: Seed) -> Key {
        Key::P256(p256::SecretKey::generate_from_rng(&mut ChaCha20Rng::from_seed(seed)))
    }

    pub fn new_ed25519(seed: Seed) -> Key {
        Key::Ed25519(Box::new(ed25519_dalek::SigningKey::from_bytes(&seed)))
    }

    pub fn new_dsa(seed: Seed) -> Key {
        let mut random = ChaCha20Rng::from_seed(seed);
        let Ok(group) = dsa::Components::try_generate_from_rng_with_key_size(&mut random, dsa::KeySize::DSA_2048_256);
        let Ok(key) = dsa::SigningKey::try_generate_from_rng_with_components(&mut random, group.clone());
        let parts: [&BoxedUint; 6] =
            [&BoxedUint::zero(), group.p(), group.q(), group.g(), key.verifying_key().y(), key.x()];
        Key::Dsa(parts.map(|part| Uint::new(&part.to_be_bytes()).expect("a few hundred bytes")).into())
    }

    pub fn from_pem(text: &[u8]) -> Result<Key> {
        let Some((label, der)) = pem::decode(text) else { bail!("parsing private key: no PEM data in input") };
        let on_a_curve = || {
            (p256::SecretKey::from_der(&der).map(Key::P256))
                .or_else(|_| p384::SecretKey::from_der(&der).map(Key::P384))
                .or_else(|_| p521::SecretKey::from_der(&der).map(Key::P521))
                .ok()
        };
        let key = match label {
            b"RSA PRIVATE KEY" => rsa::PrivateKey::from_pkcs1_der(&der).map(Key::Rsa).ok(),
            b"EC PRIVATE KEY" => on_a_curve(),
            b"DSA PRIVATE KEY" => Vec::from_der(&der).ok().filter(|parts| parts.len() == 6).map(Key::Dsa),
            b"PRIVATE KEY" => (rsa::PrivateKey::from_pkcs8_der(&der).map(Key::Rsa))
                .or_else(|_| ed25519_dalek::SigningKey::from_pkcs8_der(&der).map(Box::new).map(Key::Ed25519))
                .ok()
                .or_else(on_a_curve),
            _ => bail!("parsing private key: no private key in a PEM block of type `{}`", Text::from(label)),
        };
        key.ok_or_else(|| {
            error!("parsing private key: it is damaged, or not of a supported type")
                .note("RSA, P-256, P-384, P-521, Ed25519 and DSA keys without a passphrase are supported")
        })
    }

    pub fn to_pem(&self) -> Text {
        const VALID: &str = "a valid key can be encoded";
        match self {
            Key::Rsa(key) => pem::encode("RSA PRIVATE KEY", key.to_pkcs1_der().expect(VALID).as_bytes()),
            Key::P256(key) => pem::encode("EC PRIVATE KEY", &key.to_sec1_der().expect(VALID)),
            Key::P384(key) => pem::encode("EC PRIVATE KEY", &key.to_sec1_der().expect(VALID)),
            Key::P521(key) => pem::encode("EC PRIVATE KEY", &key.to_sec1_der().expect(VALID)),
            Key::Ed25519(key) => {
                // With the public key it would be PKCS #8 version 2, which OpenSSL does not read.
                let bare = ed25519_dalek::pkcs8::KeypairBytes { secret_key: key.to_bytes(), public_key: None };
                pem::encode("PRIVATE KEY", bare.to_pkcs8_der().expect(VALID).as_bytes())
            }
            Key::Dsa(parts) => pem::encode("DSA PRIVATE KEY", &parts.to_der().expect(VALID)),
        }
    }

    /// Deterministic for every type of key.
    pub fn sign(&self, message: &[u8]) -> Result<Vec<u8>> {
        let signature = match self {
            Key::Rsa(key) => {
                rsa::pkcs1v15::SigningKey::<Sha256>::new(key.clone()).try_sign(message).map(|s| s.to_vec())
            }
            Key::P256(key) => {
                p256::ecdsa::SigningKey::from(key).try_sign(message).map(|s: p256::ecdsa::DerSignature| s.to_vec())
            }
            Key::P384(key) => {
                p384::ecdsa::SigningKey::from(key).try_sign(message).map(|s: p384::ecdsa::DerSignature| s.to_vec())
            }
            Key::P521(key) => {
                p521::ecdsa::SigningKey::from(key).try_sign(message).map(|s: p521::ecdsa::DerSignature| s.to_vec())
            }
            Key::Ed25519(key) => key.try_sign(message).map(|s| s.to_vec()),
            Key::Dsa(_) => bail!("a DSA key cannot sign a certificate"),
        };
        signature.map_err(|fault| error!("cannot sign the certificate: {fault}"))
    }
}

impl EncodePublicKey for Key {
    fn to_public_key_der(&self) -> spki::Result<Document> {
        match self {
            Key::Rsa(key) => key.to_public_key().to_public_key_der(),
            Key::P256(key) => key.public_key().to_public_key_der(),
            Key::P384(key) => key.public_key().to_public_key_der(),
            Key::P521(key) => key.public_key().to_public_key_der(),
            Key::Ed25519(key) => key.verifying_key().to_public_key_der(),
            Key::Dsa(_) => Err(spki::Error::OidUnknown { oid: rfc5912::ID_DSA }),
        }
    }
}

/// The certificate builder only asks a verifying key for its encoding, which the key itself can give.
impl Keypair for Key {
    type VerifyingKey = Key;

    fn verifying_key(&self) -> Key {
        self.clone()
    }
}

impl DynSignatureAlgorithmIdentifier for Key {
    fn signature_algorithm_identifier(&self) -> spki::Result<AlgorithmIdentifierOwned> {
        let oid = match self {
            Key::Rsa(_) => rfc5912::SHA_256_WITH_RSA_ENCRYPTION,
            Key::P256(_) => rfc5912::ECDSA_WITH_SHA_256,
            Key::P384(_) => rfc5912::ECDSA_WITH_SHA_384,
            Key::P521(_) => rfc5912::ECDSA_WITH_SHA_512,
            Key::Ed25519(_) => rfc8410::ID_ED_25519,
            Key::Dsa(_) => return Err(spki::Error::OidUnknown { oid: rfc5912::ID_DSA }),
        };
        Ok(AlgorithmIdentifierOwned { oid, parameters: matches!(self, Key::Rsa(_)).then(Any::null) })
    }
}
