//! One encrypted value: `ENC[AES256_GCM,data:…,iv:…,tag:…,type:…]`.

use aes::Aes256;
use aes_gcm::aead::Payload;
use aes_gcm::aead::consts::U32;
use aes_gcm::{AesGcm, KeyInit, aead::Aead};
use data_encoding::BASE64;
use sha2::{Digest, Sha256};

use super::{Content, Flags};
use crate::formats::number;
use crate::model::{Value, stand_ins};
use crate::values::go_data;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Text,
    Integer,
    Float,
    Flag,
    Time,
    Comment,
}

pub struct Sealed {
    /// With the tag at its end.
    data: Vec<u8>,
    nonce: [u8; 32],
    kind: Kind,
}

impl Sealed {
    pub fn parse(text: &str) -> Option<Sealed> {
        let (data, rest) = text.strip_prefix("ENC[AES256_GCM,data:")?.strip_suffix(']')?.split_once(",iv:")?;
        let (nonce, rest) = rest.split_once(",tag:")?;
        let (tag, kind) = rest.split_once(",type:")?;
        let kind = match kind {
            "str" | "bytes" => Kind::Text,
            "int" => Kind::Integer,
            "float" => Kind::Float,
            "bool" => Kind::Flag,
            "time" => Kind::Time,
            "comment" => Kind::Comment,
            _ => return None,
        };
        let decode = |part: &str| BASE64.decode(part.as_bytes()).ok();
        Some(Sealed { data: [decode(data)?, decode(tag)?].concat(), nonce: decode(nonce)?.try_into().ok()?, kind })
    }

    pub fn is_comment(&self) -> bool {
        self.kind == Kind::Comment
    }

    /// `None` for a comment.
    pub fn content(&self) -> Option<Content> {
        match self.kind {
            Kind::Text => Some(Content::Text),
            Kind::Integer | Kind::Float | Kind::Time => Some(Content::Quantity),
            Kind::Flag => Some(Content::Flag),
            Kind::Comment => None,
        }
    }

    /// A value of the same type that changes when the ciphertext does, and tells nothing about the secret.
    pub(super) fn stand_in(&self, flags: Flags) -> Value {
        let digest = Sha256::new().chain_update(self.nonce).chain_update(&self.data).finalize();
        // In the range of ports, which schemas often demand.
        let number = u16::from_be_bytes([digest[0], digest[1]]).max(1);
        match self.kind {
            Kind::Text | Kind::Comment => stand_ins::for_text(&digest[..7]),
            Kind::Integer => stand_ins::note(go_data::integer(number.into())),
            Kind::Float => stand_ins::note((f64::from(number) + 0.5).into()),
            Kind::Flag => match flags {
                Flags::AsBoolean(fixed) => fixed.unwrap_or(number % 2 == 1).into(),
                Flags::AsText => stand_ins::for_text(&digest[..7]),
            },
            Kind::Time => {
                let date = format!("{}-{}-{}", 2000 + digest[0] as u16, 1 + digest[1] % 12, 1 + digest[2] % 28);
                stand_ins::note(go_data::time(date.as_bytes()).unwrap_or_default())
            }
        }
    }
}

/// sops uses a nonce of 32 bytes, where GCM's usual one has 12.
pub struct Cipher(AesGcm<Aes256, U32>);

impl Cipher {
    pub fn new(key: &[u8; 32]) -> Cipher {
        Cipher(AesGcm::new(key.into()))
    }

    /// `None` unless the value was sealed with this key, for `bound_to`, and fits its type.
    pub fn open(&self, sealed: &Sealed, bound_to: &[u8]) -> Option<Value> {
        let plain = self.0.decrypt((&sealed.nonce).into(), Payload { msg: &sealed.data, aad: bound_to }).ok()?;
        match sealed.kind {
            Kind::Text | Kind::Comment => Some(Value::Str(plain.into())),
            Kind::Integer => str::from_utf8(&plain).ok()?.parse().ok().map(go_data::integer),
            Kind::Float => number::parse_float(&plain).map(Value::Float),
            Kind::Flag => str::from_utf8(&plain).ok()?.to_lowercase().parse().ok().map(Value::Bool),
            Kind::Time => go_data::time(&plain),
        }
    }
}

/// What a leaf adds to the MAC.
pub fn hashed_form(value: &Value) -> Vec<u8> {
    match value {
        Value::Bool(true) => "True".into(),
        Value::Bool(false) => "False".into(),
        Value::Uint(integer) => integer.to_string().into(),
        Value::Float(float) => number::non_finite(*float).map_or_else(|| float.to_string(), String::from).into(),
        other => other.as_text().map(|text| text.to_vec()).unwrap_or_default(),
    }
}
