//! Base64, base32 and checksums. A decoder that fails gives Go's message as its result, as in Sprig.

use data_encoding::{BASE32, BASE64, Encoding, HEXLOWER};
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};

use super::{Function, functions};
use crate::formats::radix::{decode_base32, decode_base64};
use crate::model::{Result, Text};
use crate::templating::Machine;

pub const FUNCTIONS: &[Function] = functions! {
    "b64enc" => |machine: &mut Machine, bytes: Text| encode(machine, &BASE64, &bytes),
    "b32enc" => |machine: &mut Machine, bytes: Text| encode(machine, &BASE32, &bytes),
    "b64dec" => |text: Text| decode_base64(&text).unwrap_or_else(|error| error.message().into()),
    "b32dec" => |text: Text| decode_base32(&text).unwrap_or_else(|error| error.message().into()),
    "sha1sum" => |bytes: Text| HEXLOWER.encode(&Sha1::digest(&bytes)),
    "sha256sum" => |bytes: Text| HEXLOWER.encode(&Sha256::digest(&bytes)),
    "sha512sum" => |bytes: Text| HEXLOWER.encode(&Sha512::digest(&bytes)),
    "adler32sum" => |bytes: Text| adler2::adler32_slice(&bytes).to_string(),
};

fn encode(machine: &Machine, encoding: &Encoding, bytes: &[u8]) -> Result<String> {
    machine.budget.allow(encoding.encode_len(bytes.len()))?;
    Ok(encoding.encode(bytes))
}
