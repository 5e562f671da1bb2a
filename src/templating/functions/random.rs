//! Random text and numbers, all from the running file's stream.
//!
//! What a seed gives ends up in people's Secrets, so the way in which these functions draw must never change.

use data_encoding::{BASE64, HEXLOWER};
use rand_chacha::ChaCha20Rng;
use rand_core::Rng;

use super::words::characters;
use super::{Function, Int, functions};
use crate::model::{Result, Text, bail};
use crate::templating::Machine;

pub const FUNCTIONS: &[Function] = functions! {
    "randAlphaNum" => |machine: &mut Machine, count: Int| text(machine, count, u8::is_ascii_alphanumeric),
    "randAlpha" => |machine: &mut Machine, count: Int| text(machine, count, u8::is_ascii_alphabetic),
    "randNumeric" => |machine: &mut Machine, count: Int| text(machine, count, u8::is_ascii_digit),
    "randAscii" => |machine: &mut Machine, count: Int| text(machine, count, |_| true),
    "randInt" => integer,
    "randBytes" => encoded_bytes,
    "uuidv4" => uuid,
    "shuffle" => shuffle,
};

pub fn bytes<const COUNT: usize>(machine: &mut Machine) -> Result<[u8; COUNT]> {
    let mut bytes = [0; COUNT];
    machine.random()?.fill_bytes(&mut bytes);
    Ok(bytes)
}

/// Each number below `bound` is equally likely.
fn below(stream: &mut ChaCha20Rng, bound: u64) -> u64 {
    let unbiased = u64::MAX - u64::MAX % bound;
    loop {
        let drawn = stream.next_u64();
        if drawn < unbiased {
            return drawn % bound;
        }
    }
}

fn text(machine: &mut Machine, count: Int, is_wanted: fn(&u8) -> bool) -> Result<Vec<u8>> {
    let count = count.0.max(0) as usize;
    machine.budget.allow(count)?;
    machine.budget.spend(count)?;
    let (alphabet, stream) = ((b' '..=b'~').filter(is_wanted).collect::<Vec<_>>(), machine.random()?);
    Ok((0..count).map(|_| alphabet[below(stream, alphabet.len() as u64) as usize]).collect())
}

fn integer(machine: &mut Machine, Int(low): Int, Int(high): Int) -> Result<Int> {
    match high.wrapping_sub(low) {
        ..=0 => bail!("`randInt` has no number to give from {low} up to {high}"),
        span => Ok(Int(low.wrapping_add(below(machine.random()?, span as u64) as i64))),
    }
}

fn encoded_bytes(machine: &mut Machine, Int(count): Int) -> Result<String> {
    let Ok(count) = usize::try_from(count) else { bail!("`randBytes` cannot take the negative count {count}") };
    machine.budget.allow(count.div_ceil(3) * 4)?;
    let mut bytes = vec![0; count];
    machine.random()?.fill_bytes(&mut bytes);
    Ok(BASE64.encode(&bytes))
}

fn uuid(machine: &mut Machine) -> Result<String> {
    let mut bytes: [u8; 16] = bytes(machine)?;
    // The version and the variant.
    (bytes[6], bytes[8]) = (bytes[6] & 0x0f | 0x40, bytes[8] & 0x3f | 0x80);
    Ok([0..4, 4..6, 6..8, 8..10, 10..16].map(|group| HEXLOWER.encode(&bytes[group])).join("-"))
}

fn shuffle(machine: &mut Machine, text: Text) -> Result<String> {
    machine.budget.spend(text.len())?;
    machine.budget.allow(text.len() * size_of::<char>())?;
    let (mut characters, stream) = (characters(&text).collect::<Vec<_>>(), machine.random()?);
    for last in 1..characters.len() {
        characters.swap(last, below(stream, last as u64 + 1) as usize);
    }
    Ok(characters.into_iter().collect())
}
