//! The "natural" order in which go-yaml writes keys: `a2` before `a10`.

use bstr::ByteSlice;

use super::Schema;

/// Sorts by key. The order is not transitive (`a1b`, `a2`, `a10`), which the standard sorts may punish with a
/// panic, so this is a plain merge sort.
pub fn sort<T: Copy>(items: &mut [T], key: &impl Fn(&T) -> &[u8], schema: Schema) {
    const FEW: usize = 12;
    let precedes = |a: &T, b: &T| precedes(key(a), key(b), schema);
    if items.len() <= FEW {
        for end in 1..items.len() {
            let mut at = end;
            while at > 0 && precedes(&items[at], &items[at - 1]) {
                items.swap(at, at - 1);
                at -= 1;
            }
        }
        return;
    }
    let middle = items.len() / 2;
    sort(&mut items[..middle], key, schema);
    sort(&mut items[middle..], key, schema);
    let first_half = items[..middle].to_vec();
    let (mut left, mut right) = (first_half.into_iter().peekable(), middle);
    for at in 0..items.len() {
        let Some(next) = left.peek() else { break };
        if right < items.len() && precedes(&items[right], next) {
            items[at] = items[right];
            right += 1;
        } else {
            items[at] = *next;
            left.next();
        }
    }
}

fn precedes(a: &[u8], b: &[u8], schema: Schema) -> bool {
    let Some(mut at) = a.iter().zip(b).position(|(x, y)| x != y) else { return a.len() < b.len() };
    if a[at].is_ascii_alphabetic() && b[at].is_ascii_alphabetic() {
        return a[at] < b[at];
    }
    while at > 0 && a[at] & 0xc0 == 0x80 {
        at -= 1;
    }
    let (shared, a, b) = (&a[..at], &a[at..], &b[at..]);
    let first = |text: &[u8]| text.chars().next().unwrap_or_default();
    let (x, y) = (first(a), first(b));
    match (x.is_alphabetic(), y.is_alphabetic()) {
        (true, true) => return x < y,
        (false, false) => {}
        // Only v3 lets a letter end a number early: `v1beta1` before `v10`.
        (letter, _) => return letter == (schema == Schema::Yaml12 && shared.last().is_some_and(u8::is_ascii_digit)),
    }
    // A zero inside a number is a digit like any other, not padding.
    let mut digits_before = shared.iter().rev().take_while(|byte| byte.is_ascii_digit());
    let seed = i64::from((x == '0' || y == '0') && digits_before.any(|digit| *digit != b'0'));
    let number = |text: &[u8]| {
        let digits = text.iter().take_while(|byte| byte.is_ascii_digit());
        digits.fold((seed, 0), |(sum, count), digit| {
            (sum.wrapping_mul(10).wrapping_add((digit - b'0').into()), count + 1)
        })
    };
    (number(a), x) < (number(b), y)
}
