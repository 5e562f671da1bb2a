//! Password hashes, derived passwords and AES. Like Sprig, some of these give a failure's text as their result.

use std::sync::LazyLock;

use aes::Aes256;
use cbc::cipher::block_padding::{NoPadding, Pkcs7};
use cbc::cipher::{BlockModeDecrypt, BlockModeEncrypt, KeyIvInit};
use data_encoding::BASE64;
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

use super::signature::FromVal;
use super::{Function, Int, functions, random};
use crate::formats::radix::decode_base64;
use crate::model::{Memo, Result, Text, bail, error};
use crate::templating::Machine;
use crate::templating::cells::Val;

pub const FUNCTIONS: &[Function] = functions! {
    "bcrypt" => hash,
    "htpasswd" => htpasswd,
    "derivePassword" => derive,
    "encryptAES" => encrypt,
    "decryptAES" => decrypt,
};

const BCRYPT_STEPS: usize = 200_000;
const SCRYPT_STEPS: usize = 500_000;

fn hash(machine: &mut Machine, password: Text) -> Result<String> {
    const SPRIGS_COST: u32 = 10;
    const LEAST_COST: u32 = 4;
    if password.len() > 72 {
        return Ok("failed to encrypt string with bcrypt: bcrypt: password length exceeds 72 bytes".into());
    }
    machine.budget.spend(BCRYPT_STEPS)?;
    let cost = if machine.world.makes_real_keys() { SPRIGS_COST } else { LEAST_COST };
    let parts = bcrypt::hash_with_salt(&password, cost, random::bytes(machine)?).expect("the cost is in range");
    Ok(parts.format_for_version(bcrypt::Version::TwoA))
}

fn htpasswd(machine: &mut Machine, user: Text, password: Text) -> Result<Vec<u8>> {
    if user.contains(&b':') {
        return Ok([b"invalid username: ", &*user].concat());
    }
    Ok([&*user, b":", hash(machine, password)?.as_bytes()].concat())
}

/// Go's `uint32`, which only a literal can be.
struct Counter(u32);

impl FromVal for Counter {
    const WANTED: &'static str = "a number from 0, written in the template,";

    fn from_val(value: Val, is_literal: bool) -> Result<Self, Val> {
        match Int::from_val(value.clone(), is_literal) {
            Ok(Int(count @ 0..)) if is_literal => Ok(Counter(count as u32)),
            _ => Err(value),
        }
    }
}

/// The shapes of the Master Password algorithm. Each letter names a set of characters.
fn shapes(kind: &[u8]) -> Option<&'static str> {
    Some(match kind {
        b"maximum" => "anoxxxxxxxxxxxxxxxxx axxxxxxxxxxxxxxxxxno",
        b"long" => {
            "CvcvnoCvcvCvcv CvcvCvcvnoCvcv CvcvCvcvCvcvno CvccnoCvcvCvcv CvccCvcvnoCvcv CvccCvcvCvcvno CvcvnoCvccCvcv \
             CvcvCvccnoCvcv CvcvCvccCvcvno CvcvnoCvcvCvcc CvcvCvcvnoCvcc CvcvCvcvCvccno CvccnoCvccCvcv CvccCvccnoCvcv \
             CvccCvccCvcvno CvcvnoCvccCvcc CvcvCvccnoCvcc CvcvCvccCvccno CvccnoCvcvCvcc CvccCvcvnoCvcc CvccCvcvCvccno"
        }
        b"medium" => "CvcnoCvc CvcCvcno",
        b"short" => "Cvcn",
        b"basic" => "aaanaaan aannaaan aaannaaa",
        b"pin" => "nnnn",
        _ => return None,
    })
}

fn alphabet(letter: u8) -> &'static [u8] {
    const ALL: &[u8] = b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz0123456789!@#$%^&*()";
    match letter {
        b'v' => &ALL[5..10],
        b'C' => &ALL[10..31],
        b'c' => &ALL[31..52],
        b'a' => &ALL[..52],
        b'n' => &ALL[52..62],
        b'o' => b"@&%?,=[]_:-+*$#!'^~;()/.",
        _ => ALL,
    }
}

fn derive(
    machine: &mut Machine,
    counter: Counter,
    kind: Text,
    password: Text,
    user: Text,
    site: Text,
) -> Result<Vec<u8>> {
    /// A chart derives many passwords from one master password, and its key takes a tenth of a second.
    static KEYS: LazyLock<Memo<[u8; 32], [u8; 64]>> = LazyLock::new(Memo::default);
    let Some(shapes) = shapes(&kind) else { return Ok([b"cannot find password template ", &*kind].concat()) };
    let scoped = |name: &[u8]| [b"com.lyndir.masterpassword", &(name.len() as u32).to_be_bytes()[..], name].concat();
    let salt = scoped(&user);
    let inputs = Sha256::new().chain_update(&salt).chain_update(&password).finalize().into();
    let mut steps = 0;
    let key = KEYS.get(inputs, || {
        steps = SCRYPT_STEPS;
        let (mut key, cost) = ([0; 64], scrypt::Params::new(15, 8, 2).expect("the algorithm's own parameters"));
        scrypt::scrypt(&password, &salt, &cost, &mut key).expect("64 bytes is a valid length");
        key
    });
    machine.budget.spend(steps)?;
    let mac = Hmac::<Sha256>::new_from_slice(&key).expect("HMAC takes any key");
    let seed = mac.chain_update(scoped(&site)).chain_update(counter.0.to_be_bytes()).finalize().into_bytes();
    let shapes: Vec<&str> = shapes.split(' ').collect();
    let alphabets = shapes[usize::from(seed[0]) % shapes.len()].bytes().map(alphabet);
    Ok(alphabets.zip(&seed[1..]).map(|(alphabet, pick)| alphabet[usize::from(*pick) % alphabet.len()]).collect())
}

/// Sprig derives nothing: the password is the key, cut or filled with zeros.
fn aes_key(password: &[u8]) -> [u8; 32] {
    std::array::from_fn(|at| password.get(at).copied().unwrap_or(0))
}

fn encrypt(machine: &mut Machine, password: Text, plain: Text) -> Result<String> {
    if plain.is_empty() {
        return Ok(String::new());
    }
    machine.budget.allow(plain.len() / 3 * 4)?;
    let start: [u8; 16] = random::bytes(machine)?;
    let cipher = cbc::Encryptor::<Aes256>::new(&aes_key(&password).into(), &start.into());
    Ok(BASE64.encode(&[&start[..], &cipher.encrypt_padded_vec::<Pkcs7>(&plain)].concat()))
}

fn decrypt(password: Text, encoded: Text) -> Result<Vec<u8>> {
    if encoded.is_empty() {
        return Ok(Vec::new());
    }
    let bytes = decode_base64(&encoded)?;
    let Some((start, blocks)) = bytes.split_first_chunk::<16>() else { bail!("the encrypted text is too short") };
    let cipher = cbc::Decryptor::<Aes256>::new(&aes_key(&password).into(), &(*start).into());
    let unpadded = cipher.decrypt_padded_vec::<NoPadding>(blocks).ok().and_then(|mut plain| {
        // Sprig trusts the last byte, and checks no other.
        plain.truncate(plain.len().checked_sub(usize::from(*plain.last()?))?);
        Some(plain)
    });
    unpadded.ok_or_else(|| error!("cannot decrypt the text: the password is wrong, or the text is damaged"))
}
