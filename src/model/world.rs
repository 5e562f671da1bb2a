//! Everything that a render learns from outside its own files. No engine has another door.

use bytes::Bytes;

use super::{AwsAccess, AwsItem, Limits, Map, Result, SealedKey, SecretQuery, TreePath, Value};

/// A git source's files.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Checkout {
    pub root: TreePath,
    /// Empty for a folder that is under no version control.
    pub commit: String,
}

/// What git knows about a working tree. Each is `None` where git does not know, or the folder is no checkout.
#[derive(Clone, Debug, Default)]
pub struct GitState {
    pub remote_url: Option<String>,
    pub branch: Option<String>,
    pub commit: Option<String>,
}

/// One version of a chart in a repository.
#[derive(Clone, Debug)]
pub struct ChartVersion {
    /// The `.tgz` file.
    pub archive: TreePath,
    pub version: String,
}

/// The arguments of Helm's `lookup`. An empty name asks for a list, and an empty namespace for all of them.
#[derive(Clone, Copy, Debug)]
pub struct ObjectQuery<'a> {
    pub api_version: &'a str,
    pub kind: &'a str,
    pub namespace: &'a str,
    pub name: &'a str,
}

/// A question about an image's repository.
#[derive(Clone, Copy, Debug)]
pub enum ImageQuery<'a> {
    /// A tag's digest; that of the index, if there are several platforms.
    Digest {
        tag: &'a str,
    },
    /// The digest of an index's image for `os/architecture[/variant][:os version]`; `digest` if it is no index.
    Platform {
        digest: &'a str,
        platform: &'a str,
    },
    HighestTag {
        range: &'a str,
    },
}

/// Caching is the implementor's job: engines ask again for what they need again.
pub trait World: Send + Sync {
    fn limits(&self) -> &Limits;

    /// A variable of the process. Never show these to a repository's templates.
    fn variable(&self, name: &str) -> Option<String>;

    /// The same instant for the whole run if the user fixed the clock.
    fn now(&self) -> jiff::Timestamp;

    /// What templates see as the local time zone.
    fn time_zone(&self) -> jiff::tz::TimeZone;

    /// Whether random values are meant to be the same on every run.
    fn is_seeded(&self) -> bool;

    /// The key of a stream of random bytes. With a seed it depends only on the seed and `scope`.
    fn random_key(&self, scope: &[&[u8]]) -> Result<[u8; 32]>;

    /// The bytes that the process holds, where the system tells.
    fn memory_in_use(&self) -> Option<usize>;

    /// The object, or a list with `items`; an empty map if nothing is found.
    fn lookup(&self, query: ObjectQuery<'_>) -> Result<Map>;

    /// Whether a `lookup` has gone to the cluster of `--live`.
    fn has_looked_into_cluster(&self) -> bool;

    /// If not, nothing is decrypted and Vault is not asked: the output is for people, or for files that are kept.
    fn reveals_secrets(&self) -> bool;

    /// What stands in for every encrypted boolean, if they are all to be the same. Otherwise each follows from its
    /// ciphertext, as golden files have it, and two revisions would differ by chance.
    fn stand_in_for_booleans(&self) -> Option<bool>;

    /// Whether templates get the RSA keys and password hashes that they ask for, which take most of a render's time.
    /// If not, they get quick ones: nobody will see or deploy them.
    fn makes_real_keys(&self) -> bool;

    /// Whether each object that is rendered gets its trace.
    fn is_tracing(&self) -> bool;

    /// What one copy of a sops file's data key holds. `None` if the user has no key or login to try it with.
    fn unwrap_data_key(&self, copy: &SealedKey) -> Result<Option<Vec<u8>>>;

    /// A secret or parameters from AWS, in the form that [`AwsItem`] describes.
    fn aws_secret(&self, item: &AwsItem, access: &AwsAccess) -> Result<Value>;

    /// The keys and values of a secret.
    fn vault_secret(&self, query: SecretQuery<'_>) -> Result<Map>;

    /// Fact name to text, and `apiVersions` to a list; `None` without `--live`.
    fn cluster_facts(&self) -> Result<Option<Map>>;

    /// Whether a lock decides what ranges, branches and tags stand for.
    fn has_lock(&self) -> bool;

    /// The highest version of a chart that meets `constraint`, from an `index.yaml` repository or a registry.
    fn chart(&self, repository: &str, name: &str, constraint: &str) -> Result<ChartVersion>;

    /// `repository` is complete, as in `index.docker.io/library/nginx`.
    fn image(&self, repository: &str, query: ImageQuery<'_>) -> Result<String>;

    /// A git repository at a revision, as Argo CD reads it: a range of tags, else a branch, else a tag. An empty one
    /// means `HEAD`.
    fn git(&self, url: &str, revision: &str) -> Result<Checkout>;

    /// The same as `git fetch` reads it, for kustomize and helmfile: a tag, else a branch, and never a range.
    fn git_reference(&self, url: &str, reference: &str) -> Result<Checkout>;

    /// What git knows about the working tree at `root`.
    fn git_state(&self, root: &TreePath) -> Result<GitState>;

    /// What a `targetRevision` means in the clone at `root`. `None` if the clone lacks it, or `root` is no clone.
    fn pinned_revision(&self, root: &TreePath, revision: &str) -> Result<Option<Checkout>>;

    /// A single file, such as a values file or a schema, by its URL.
    fn download(&self, url: &str) -> Result<Bytes>;
}
