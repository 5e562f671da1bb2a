//! `pattern.lock`: what each range, branch, address and tag stands for.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::digest::Digest;
use crate::formats::yaml::{Dialect, Reader};
use crate::model::{Limits, Result, Source, error, paths};
use crate::system::git::is_commit;

pub const LOCK_FILE: &str = "pattern.lock";
const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Section {
    Charts,
    Git,
    Files,
    Images,
    /// The tags that kbld's `tagSelection` chose.
    ImageTags,
}

/// A question, in the repository's own terms: mirrors, logins and tokens are no part of it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Wanted {
    pub section: Section,
    pub source: String,
    /// A range, a revision or a tag. A file has none.
    pub selector: String,
}

/// How a query starts once it is concealed.
const CONCEALED: &str = "?query-";

/// The address with a digest in place of its query, which may hold a token. Different queries stay different.
pub fn conceal_query(address: &str) -> String {
    const DIGITS: usize = 16;
    let Some(start) = address.find('?') else { return address.to_owned() };
    let (path, query) = address.split_at(start);
    let is_digest = |digits: &str| digits.len() == DIGITS && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    if query.strip_prefix(CONCEALED).is_some_and(is_digest) {
        return address.to_owned();
    }
    format!("{path}{CONCEALED}{}", &Digest::of(query.as_bytes()).hex()[..DIGITS])
}

/// Its answer.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    pub version: String,
    /// A commit, for git.
    pub digest: String,
}

impl Wanted {
    pub fn new(section: Section, source: impl Into<String>, selector: &str) -> Wanted {
        let source = source.into();
        let source = match source.rsplit_once('/') {
            Some((repository, chart)) if section == Section::Charts => format!("{}/{chart}", conceal_query(repository)),
            _ => conceal_query(&source),
        };
        Wanted { section, source, selector: selector.to_owned() }
    }

    /// What `lock --update` calls it.
    pub fn name(&self) -> &str {
        paths::base(self.source.split('?').next().unwrap_or_default())
    }

    fn answers_to(&self, name: &str) -> bool {
        name.is_empty() || [self.name(), &self.source].iter().any(|own| own.eq_ignore_ascii_case(&conceal_query(name)))
    }
}

impl fmt::Display for Wanted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = ["chart", "git repository", "file", "image", "image"][self.section as usize];
        write!(f, "{what} `{}`", crate::formats::repository_url::redacted(&self.source))?;
        if self.selector.is_empty() { Ok(()) } else { write!(f, " at `{}`", self.selector) }
    }
}

impl Pin {
    pub fn of(version: &str, digest: impl ToString) -> Pin {
        Pin { version: version.to_owned(), digest: digest.to_string() }
    }

    pub(super) fn content(&self) -> Digest {
        Digest::parse(&self.digest).expect("pins are checked when they are read")
    }

    /// Its parts become paths and addresses.
    pub(super) fn is_valid(&self, section: Section) -> bool {
        let has_digest = self.digest.starts_with("sha256:") && Digest::parse(&self.digest).is_some();
        match section {
            Section::Charts => has_digest && !self.version.is_empty(),
            Section::Git => is_commit(&self.digest),
            Section::Files | Section::Images => has_digest,
            Section::ImageTags => !self.version.is_empty(),
        }
    }
}

impl fmt::Display for Pin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let short = self.digest.trim_start_matches("sha256:").get(..12).unwrap_or_default();
        f.write_str(format!("{} {short}", self.version).trim())
    }
}

#[derive(Clone, Default, PartialEq)]
pub struct Lock(pub BTreeMap<Wanted, Pin>);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct LockFile<Sources> {
    format_version: u32,
    #[serde(default)]
    sources: Sources,
}

type Sections = BTreeMap<Section, Vec<Entry>>;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    source: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    wanted: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    version: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    digest: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    commit: String,
}

impl Lock {
    pub fn parse(file: &Arc<Source>) -> Result<Lock> {
        let start_anew = "restore it from git, or delete it and run `pattern lock`";
        let invalid = |cause: serde_yaml::Error| {
            let offset = cause.location().map_or(0, |location| location.index());
            error!("invalid lock file: {cause}").at(file.place(offset..offset + 1)).hint(start_anew)
        };
        // serde's reader takes quadratic time over deep nesting, which ours refuses at once.
        if let Err(fault) = Reader::new(Dialect::Verbatim, &Limits::DEFAULT).only(&|_, _| false).all(&file.bytes) {
            return Err(fault.locate(file, 0).prefixed("invalid lock file").hint(start_anew));
        }
        let LockFile::<serde::de::IgnoredAny> { format_version, .. } =
            serde_yaml::from_slice(&file.bytes).map_err(invalid)?;
        if format_version != FORMAT_VERSION {
            return Err(error!("`{}` has format {format_version}, and this program reads {FORMAT_VERSION}", file.name)
                .hint("upgrade `pattern`"));
        }
        let mut lock = Lock::default();
        for (section, entries) in serde_yaml::from_slice::<LockFile<Sections>>(&file.bytes).map_err(invalid)?.sources {
            for entry in entries {
                let wanted = Wanted::new(section, entry.source, &entry.wanted);
                let pin = Pin::of(&entry.version, if section == Section::Git { entry.commit } else { entry.digest });
                if !pin.is_valid(section) || lock.0.insert(wanted.clone(), pin).is_some() {
                    return Err(
                        error!("`{}` has an incomplete or repeated entry for the {wanted}", file.name).hint(start_anew)
                    );
                }
            }
        }
        Ok(lock)
    }

    pub fn to_text(&self) -> String {
        let mut sources = Sections::new();
        for (Wanted { section, source, selector }, Pin { version, digest }) in self.0.clone() {
            let (digest, commit) =
                if section == Section::Git { (String::new(), digest) } else { (digest, String::new()) };
            sources.entry(section).or_default().push(Entry { source, wanted: selector, version, digest, commit });
        }
        let text = serde_yaml::to_string(&LockFile { format_version: FORMAT_VERSION, sources });
        format!("# Written by `pattern lock`.\n{}", text.expect("strings can be written"))
    }

    /// Whether any address has a query. Release 0.1.0 wrote those as they are, so its file is worth writing anew.
    pub fn has_queries(&self) -> bool {
        self.0.keys().any(|wanted| wanted.source.contains(CONCEALED))
    }

    pub fn keep_others_of(&mut self, older: &Lock) {
        for (wanted, pin) in &older.0 {
            self.0.entry(wanted.clone()).or_insert_with(|| pin.clone());
        }
    }

    /// One line for each entry that `newer` adds, changes or drops.
    pub fn changes_to(&self, newer: &Lock) -> Vec<String> {
        let changed = newer.0.iter().filter_map(|(wanted, pin)| match self.0.get(wanted) {
            None => Some(format!("add the {wanted}: {pin}")),
            Some(old) => (old != pin).then(|| format!("update the {wanted}: {old} -> {pin}")),
        });
        let dropped = self.0.keys().filter(|wanted| !newer.0.contains_key(wanted));
        changed.chain(dropped.map(|wanted| format!("drop the {wanted}"))).collect()
    }
}

/// The entries that `lock --update` resolves anew.
#[derive(Default)]
pub struct Renewal(Vec<String>);

impl Renewal {
    /// Each is an entry's `source`, or the last part of it. An empty one stands for all.
    pub fn named(names: &[String]) -> Renewal {
        Renewal(names.to_vec())
    }

    pub(super) fn covers(&self, wanted: &Wanted) -> bool {
        self.0.iter().any(|name| wanted.answers_to(name))
    }

    /// Fails for a name that no entry has.
    pub fn check_names(&self, locks: &[&Lock]) -> Result<()> {
        let entries = || locks.iter().flat_map(|lock| lock.0.keys());
        let is_unknown = |name: &&String| !name.is_empty() && !entries().any(|wanted| wanted.answers_to(name));
        let Some(unknown) = self.0.iter().find(is_unknown) else { return Ok(()) };
        let names = Vec::from_iter(entries().map(Wanted::name).collect::<BTreeSet<_>>());
        let known = if names.is_empty() { "it has none".into() } else { format!("its names are {}", names.join(", ")) };
        Err(error!("`{LOCK_FILE}` has no entry `{unknown}`").suggest(unknown, &names).note(known))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_that_looks_like_other_yaml_reads_back() {
        let pins = ["1.10", "*", ">=1 <2", "no", "a: b", "~", "#x", ""]
            .map(|text| (Wanted::new(Section::Charts, "a/b", text), Pin::of("1.0", Digest::of(text.as_bytes()))));
        let lock = Lock(pins.into());
        assert!(Lock::parse(&Source::new(LOCK_FILE, lock.to_text())).unwrap() == lock);
    }
}
