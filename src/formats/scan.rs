//! Finds the end of a token, sixteen bytes at a time.
//!
//! Tokens are short: a loop over bytes mispredicts the end of each, and a call of memchr costs more than its search.

use wide::u8x16;

/// Some bytes of a text. Its tests give [`Marks`], which combine with `|`, `&` and `!`.
#[derive(Clone, Copy)]
pub struct Block(u8x16);

pub type Marks = u8x16;

impl Block {
    #[inline(always)]
    pub fn is(self, byte: u8) -> Marks {
        self.0.simd_eq(u8x16::splat(byte))
    }

    /// With both ends.
    #[inline(always)]
    pub fn is_between(self, least: u8, most: u8) -> Marks {
        let shifted = self.0 - u8x16::splat(least);
        shifted.min(u8x16::splat(most - least)).simd_eq(shifted)
    }

    #[inline(always)]
    pub fn is_alphanumeric(self) -> Marks {
        Block(self.0 | u8x16::splat(0x20)).is_between(b'a', b'z') | self.is_between(b'0', b'9')
    }
}

/// The offset of the first byte at or after `at` that `stops` marks, or else the length of the text.
#[inline(always)]
pub fn until(text: &[u8], mut at: usize, stops: impl Fn(Block) -> Marks) -> usize {
    loop {
        let rest = &text[at..];
        let Some(bytes) = rest.first_chunk() else {
            return at + (stops(padded(rest)).to_bitmask().trailing_zeros() as usize).min(rest.len());
        };
        let marks = stops(Block(u8x16::from_array(*bytes))).to_bitmask();
        if marks != 0 {
            return at + marks.trailing_zeros() as usize;
        }
        at += bytes.len();
    }
}

/// The offset after the spaces, tabs, carriage returns and line feeds at `at`.
#[inline(always)]
pub fn past_white_space(text: &[u8], at: usize) -> usize {
    until(text, at, |block| !(block.is(b' ') | block.is(b'\t') | block.is(b'\r') | block.is(b'\n')))
}

#[cold]
fn padded(rest: &[u8]) -> Block {
    let mut bytes = [0; 16];
    bytes[..rest.len()].copy_from_slice(rest);
    Block(u8x16::from_array(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn agrees(stops: impl Fn(Block) -> Marks, plain: impl Fn(u8) -> bool) {
        let filler = (0..=255).find(|byte| !plain(*byte)).unwrap();
        for (length, place) in [(1, 0), (15, 14), (16, 15), (17, 16), (40, 0), (40, 21), (40, 39)] {
            for byte in 0..=255 {
                let mut text = vec![filler; length];
                text[place] = byte;
                for from in [0, 1, length] {
                    let expected = (from..length).find(|at| plain(text[*at])).unwrap_or(length);
                    assert_eq!(until(&text, from, &stops), expected, "{byte} at {place} of {length}, from {from}");
                }
            }
        }
    }

    #[test]
    fn it_stops_where_a_loop_over_bytes_does() {
        agrees(|block| block.is(b':') | block.is(0xe2), |byte| matches!(byte, b':' | 0xe2));
        agrees(|block| block.is_between(0, b' '), |byte| byte <= b' ');
        agrees(|block| !block.is_between(b' ', b'~'), |byte| !(b' '..=b'~').contains(&byte));
        agrees(|block| !block.is_alphanumeric(), |byte| !byte.is_ascii_alphanumeric());
    }
}
