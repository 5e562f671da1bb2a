//! Bounds on what an input may cost, so that no repository can take the renderer down.

use super::{Code, Error, Result, error};

/// One bound. `docs/limits.md` says what each counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Steps,
    Bytes,
    Memory,
    Depth,
    Calls,
    Aliases,
    FileBytes,
    ArchiveBytes,
    DownloadBytes,
    Applications,
    Files,
}

const MIB: usize = 1 << 20;

/// Each limit with its name and default, in the order of the enum.
const TABLE: [(Limit, &str, usize); 11] = [
    (Limit::Steps, "steps", 100_000_000),
    (Limit::Bytes, "bytes", 128 * MIB),
    (Limit::Memory, "memory", 1024 * MIB),
    (Limit::Depth, "depth", 500),
    (Limit::Calls, "calls", 5_000),
    (Limit::Aliases, "aliases", 1_000_000),
    (Limit::FileBytes, "file-bytes", 5 * MIB),
    (Limit::ArchiveBytes, "archive-bytes", 100 * MIB),
    (Limit::DownloadBytes, "download-bytes", 256 * MIB),
    (Limit::Applications, "applications", 10_000),
    (Limit::Files, "files", 1_000_000),
];

/// Data is walked by plain recursion, and the stack of our threads holds this many levels.
const DEEPEST: usize = 2_000;

#[derive(Clone, Debug)]
pub struct Limits([usize; TABLE.len()]);

impl Limits {
    pub const DEFAULT: Limits = {
        let mut values = [0; TABLE.len()];
        let mut index = 0;
        while index < TABLE.len() {
            values[TABLE[index].0 as usize] = TABLE[index].2;
            index += 1;
        }
        Limits(values)
    };

    #[inline]
    pub fn get(&self, limit: Limit) -> usize {
        self.0[limit as usize]
    }

    /// Applies `NAME=NUMBER`, where the number may end in `K`, `M`, `G`, `Ki`, `Mi` or `Gi`.
    pub fn adjust(&mut self, setting: &str) -> Result<()> {
        let names = || TABLE.iter().map(|row| row.1);
        let (name, amount) = setting.split_once('=').unwrap_or((setting, ""));
        let Some(&(limit, ..)) = TABLE.iter().find(|row| row.1 == name.trim()) else {
            let all = names().collect::<Vec<_>>().join(", ");
            return Err(error!("there is no limit `{name}`")
                .suggest(name, names())
                .note(format!("the limits are {all}")));
        };
        let amount = parse_amount(amount.trim())
            .ok_or_else(|| error!("`{setting}` gives no number").hint(format!("write it as `{name}=200M`")))?;
        if limit == Limit::Depth && amount > DEEPEST {
            return Err(error!("the limit `depth` can be at most {DEEPEST}"));
        }
        self.0[limit as usize] = amount;
        Ok(())
    }

    /// Fails if `amount` is past the limit. `what` is the start of a sentence: "the output grows".
    #[inline]
    pub fn check(&self, limit: Limit, amount: usize, what: &str) -> Result<()> {
        if amount > self.get(limit) { Err(self.exceeded(limit, what)) } else { Ok(()) }
    }

    #[cold]
    pub fn exceeded(&self, limit: Limit, what: &str) -> Error {
        let name = TABLE[limit as usize].1;
        let amount = match self.get(limit) {
            bytes if bytes >= MIB && bytes.is_multiple_of(MIB) => format!("{}Mi", bytes / MIB),
            count => count.to_string(),
        };
        error!("{what} past the limit `{name}={amount}`")
            .hint(format!("if this is meant, raise it with `--limit {name}=N` or `PATTERN_LIMITS`"))
            .with_code(Code::LimitPassed)
    }
}

fn parse_amount(text: &str) -> Option<usize> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let unit: usize = match &text[digits.len()..] {
        "" => 1,
        "K" | "k" => 1_000,
        "M" => 1_000_000,
        "G" => 1_000_000_000,
        "Ki" | "KiB" => 1 << 10,
        "Mi" | "MiB" => 1 << 20,
        "Gi" | "GiB" => 1 << 30,
        _ => return None,
    };
    digits.parse::<usize>().ok()?.checked_mul(unit)
}

/// Runs `work` with room to recurse, moving to a fresh stack when this one runs low.
///
/// Asking for the stack's size costs a system call at first, so shallow `depth`s do not ask.
#[inline]
pub fn with_stack<T>(depth: usize, work: impl FnOnce() -> T) -> T {
    const SHALLOW: usize = 300;
    if depth < SHALLOW { work() } else { stacker::maybe_grow(4 * MIB, 16 * MIB, work) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_take_units() {
        let mut limits = Limits::DEFAULT;
        limits.adjust("steps=2K").unwrap();
        limits.adjust("bytes=3Mi").unwrap();
        assert_eq!((limits.get(Limit::Steps), limits.get(Limit::Bytes)), (2_000, 3 << 20));
    }

    #[test]
    fn bad_settings_are_refused() {
        for setting in ["step=1", "steps", "steps=many", "steps=-1", "steps=99999999999999999999G", "depth=1M"] {
            assert!(Limits::DEFAULT.clone().adjust(setting).is_err(), "{setting}");
        }
    }
}
