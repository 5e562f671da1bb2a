//! Keys and certificates.
//!
//! Many charts call `genCA` and then use a Secret that exists, or no TLS at all. So a call only checks its
//! arguments and draws its seeds; the RSA key, which costs more than the rest of a render, is made when it is read.
//! Where nobody will see or deploy it, an Ed25519 key takes its place, which is made a thousand times sooner.

mod key;
mod pem;
mod x509;

use std::cell::OnceCell;
use std::rc::Rc;

use key::{Key, Seed};
use x509::{Issuer, Request};

use super::signature::FromVal;
use super::{Function, Int, functions, random};
use crate::formats::radix::decode_base64;
use crate::formats::time::Duration;
use crate::model::{Result, Text, bail, error};
use crate::templating::Machine;
use crate::templating::cells::{Field, List, ListKind, Object, Val};

pub const FUNCTIONS: &[Function] = functions! {
    "genPrivateKey" => private_key,
    "buildCustomCert" => custom,
    "genCA" => |machine: &mut Machine, name: Text, days: Int| authority(machine, name, days, None),
    "genCAWithKey" => |machine: &mut Machine, name: Text, days: Int, key: Text| authority(machine, name, days, Some(key)),
    "genSelfSignedCert" => |machine: &mut Machine, name: Text, addresses: Names, hosts: Names, days: Int| {
        leaf(machine, name, [addresses, hosts], days, None, None)
    },
    "genSelfSignedCertWithKey" => |machine: &mut Machine, name: Text, addresses: Names, hosts: Names, days: Int, key: Text| {
        leaf(machine, name, [addresses, hosts], days, None, Some(key))
    },
    "genSignedCert" => |machine: &mut Machine, name: Text, addresses: Names, hosts: Names, days: Int, by: Rc<Certificate>| {
        leaf(machine, name, [addresses, hosts], days, Some(by), None)
    },
    "genSignedCertWithKey" =>
        |machine: &mut Machine, name: Text, addresses: Names, hosts: Names, days: Int, by: Rc<Certificate>, key: Text| {
            leaf(machine, name, [addresses, hosts], days, Some(by), Some(key))
        },
};

const CERTIFICATE_KEY_BITS: u32 = 2048;
/// A seeded certificate must stay the same from run to run, and yet never expire. So its start moves on this many
/// times in its lifetime, and its key stays.
const RENEWALS: i64 = 4;
/// For a key of that size, read or not.
const KEY_STEPS: usize = 200_000;
/// For reading a key, or signing with one.
const SIGNATURE_STEPS: usize = 20_000;

fn private_key(machine: &mut Machine, kind: Text) -> Result<Text> {
    let (steps, make): (usize, fn(Seed) -> Key) = match &*kind {
        b"" | b"rsa" if !machine.world.makes_real_keys() => (10 * KEY_STEPS, Key::new_ed25519),
        b"" | b"rsa" => (10 * KEY_STEPS, |seed| Key::new_rsa(&[seed], 4096).remove(0)),
        b"dsa" => (25 * KEY_STEPS, Key::new_dsa),
        b"ecdsa" => (SIGNATURE_STEPS, Key::new_ecdsa),
        b"ed25519" => (SIGNATURE_STEPS, Key::new_ed25519),
        _ => return Ok([b"Unknown type ", &*kind].concat().into()),
    };
    machine.budget.spend(steps)?;
    Ok(make(random::bytes(machine)?).to_pem())
}

/// Go's `[]any`, which refuses the `[]string` of `splitList`.
struct Names(List);

impl FromVal for Names {
    const WANTED: &'static str = "a list made by `list` or given in the values, or `nil`,";

    fn from_val(value: Val, _: bool) -> Result<Self, Val> {
        match value {
            Val::List(list) if list.kind() == ListKind::Any => Ok(Names(list)),
            Val::Missing => Ok(Names(List::nil(ListKind::Any))),
            _ => Err(value),
        }
    }
}

enum Origin {
    Given(Box<Issuer>),
    Requested(Box<Request>, Option<Rc<Certificate>>),
}

struct Certificate {
    origin: Origin,
    /// What makes the key if none was given.
    seed: Seed,
    key: OnceCell<Key>,
    key_text: OnceCell<Text>,
    text: OnceCell<Text>,
}

fn custom(machine: &mut Machine, certificate: Text, key: Text) -> Result<Val> {
    machine.budget.spend(SIGNATURE_STEPS)?;
    let text = decode_base64(&certificate).map_err(|_| error!("unable to decode base64 certificate"))?;
    let key_text = decode_base64(&key).map_err(|_| error!("unable to decode base64 private key"))?;
    Ok(Val::object(Certificate {
        origin: Origin::Given(Box::new(Issuer::from_pem(&text)?)),
        seed: Seed::default(),
        key: Key::from_pem(&key_text)?.into(),
        key_text: Text::from(key_text).into(),
        text: Text::from(text).into(),
    }))
}

fn request(machine: &mut Machine, name: &[u8], days: Int) -> Result<Request> {
    let now = machine.world.now().as_second();
    let lifetime = days.0.wrapping_mul(24 * Duration::HOUR.0) / Duration::SECOND.0;
    let step = if machine.world.is_seeded() { (lifetime / RENEWALS).max(1) } else { 1 };
    let start = now - now.rem_euclid(step);
    Request::new(name, random::bytes(machine)?, [start, start + lifetime])
}

fn authority(machine: &mut Machine, name: Text, days: Int, key: Option<Text>) -> Result<Val> {
    let request = request(machine, &name, days)?.for_authority();
    Certificate::requested(machine, request, None, key)
}

fn leaf(
    machine: &mut Machine,
    name: Text,
    [addresses, hosts]: [Names; 2],
    days: Int,
    signer: Option<Rc<Certificate>>,
    key: Option<Text>,
) -> Result<Val> {
    let mut request = request(machine, &name, days)?;
    for (names, add) in [(hosts, Request::add_host as fn(&mut Request, &Text) -> _), (addresses, Request::add_address)]
    {
        for name in names.0.items().iter() {
            let Val::Str(name) = name else {
                bail!("a certificate's name or address is {}, not a string", name.describe())
            };
            machine.budget.allocated(name.len() + size_of::<Val>())?;
            add(&mut request, name)?;
        }
    }
    Certificate::requested(machine, request, signer, key)
}

impl Certificate {
    fn requested(machine: &mut Machine, request: Request, signer: Option<Rc<Self>>, key: Option<Text>) -> Result<Val> {
        machine.budget.spend(if key.is_some() { SIGNATURE_STEPS } else { KEY_STEPS })?;
        if let Some(signer) = &signer
            && let Origin::Given(issuer) = &signer.origin
        {
            issuer.check_key(signer.key())?;
        }
        let key = key.map(|text| Key::from_pem(&text)).transpose()?;
        if let Some(Key::Dsa(_)) = key {
            bail!("error creating certificate: a DSA key cannot be certified");
        }

        let seed = random::bytes(machine)?;
        let key = key.or_else(|| (!machine.world.makes_real_keys()).then(|| Key::new_ed25519(seed)));
        Ok(Val::object(Certificate {
            origin: Origin::Requested(Box::new(request), signer),
            seed,
            key: key.map_or_else(OnceCell::new, OnceCell::from),
            key_text: OnceCell::new(),
            text: OnceCell::new(),
        }))
    }

    fn make_keys<'a>(certificates: impl IntoIterator<Item = &'a Certificate>) {
        let lacking: Vec<_> = certificates.into_iter().filter(|certificate| certificate.key.get().is_none()).collect();
        let seeds: Vec<Seed> = lacking.iter().map(|certificate| certificate.seed).collect();
        for (certificate, key) in lacking.into_iter().zip(Key::new_rsa(&seeds, CERTIFICATE_KEY_BITS)) {
            certificate.key.get_or_init(|| key);
        }
    }

    fn key(&self) -> &Key {
        Certificate::make_keys([self]);
        self.key.get().expect("it was just made")
    }

    fn key_text(&self) -> Text {
        self.key_text.get_or_init(|| self.key().to_pem()).clone()
    }

    fn issuer(&self) -> Result<Issuer> {
        match &self.origin {
            Origin::Given(issuer) => Ok((**issuer).clone()),
            Origin::Requested(request, _) => request.as_issuer(self.key()),
        }
    }

    fn signed_text(&self) -> Result<Text> {
        if let (None, Origin::Requested(request, signer)) = (self.text.get(), &self.origin) {
            Certificate::make_keys(signer.as_deref().into_iter().chain([self]));
            let text = match signer {
                Some(signer) => request.issue(self.key(), Some((&signer.issuer()?, signer.key())))?,
                None => request.issue(self.key(), None)?,
            };
            self.text.get_or_init(|| text);
        }
        Ok(self.text.get().expect("it was given or just made").clone())
    }
}

impl Object for Certificate {
    fn type_name(&self) -> &'static str {
        "sprig.certificate"
    }

    fn fields(&self) -> Result<Vec<Field>> {
        Ok(vec![Field::new("Cert", self.signed_text()?), Field::new("Key", self.key_text())])
    }

    fn field(&self, name: &[u8]) -> Result<Option<Val>> {
        Ok(match name {
            b"Cert" => Some(self.signed_text()?.into()),
            b"Key" => Some(self.key_text().into()),
            _ => None,
        })
    }
}
