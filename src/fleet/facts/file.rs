//! A facts file: reading one, writing one, and comparing one with its cluster.

use std::sync::Arc;

use super::{Fact, Facts, Origin};
use crate::formats::yaml::{self, Dialect, Emitter, Reader};
use crate::manifests::documents::comment;
use crate::manifests::scalar;
use crate::model::{Error, Limits, Map, Result, Source, Value, error};

impl Facts {
    /// Every scalar is read as text, so that an unquoted `4.20` stays `4.20`.
    pub fn read(source: &Arc<Source>, limits: &Limits) -> Result<Facts> {
        let mut documents = Reader::new(Dialect::Verbatim, limits).all_in(source)?;
        documents.retain(|document| !scalar::is_blank(&document.value));
        let at = |start: usize| source.place(start..start + 1);
        match &documents[..] {
            [] => Ok(Facts::default()),
            [yaml::Document { value: Value::Map(map), .. }] => Facts::from_map(map, Origin::File),
            [only] => Err(error!("a facts file must hold a map, not {}", only.value.describe())
                .at(at(only.start))
                .hint("write lines such as `clusterPlatform: AWS`")),
            [_, second, ..] => {
                Err(error!("a facts file must be one document").at(at(second.start)).hint("remove the `---`"))
            }
        }
    }

    /// What was not given is commented out, so that saving the text freezes neither git's facts nor defaults.
    pub fn to_file(&self) -> Result<Vec<u8>> {
        let mut file = Vec::new();
        for (name, fact) in self.iter() {
            let entry = yaml::to_bytes(&Map::new().with(name, fact.value.clone()).into(), Emitter::Kubernetes)?;
            let origin = comment("from", &fact.origin.describe(name)).replacen("from: ", "", 1);
            let lines: Vec<&[u8]> = entry.split_inclusive(|byte| *byte == b'\n').collect();
            // After the first line of text that goes on, a comment would end it.
            let is_inline = lines.len() == 1 || lines[0].ends_with(b":\n");
            file.extend(if is_inline { &[] } else { origin.as_bytes() });
            for (index, line) in lines.into_iter().enumerate() {
                file.extend(if fact.origin.is_given() { "" } else { "# " }.bytes());
                match index == 0 && is_inline {
                    true => file.extend([line.trim_ascii_end(), b"  ", origin.as_bytes()].concat()),
                    false => file.extend(line),
                }
            }
        }
        Ok(file)
    }

    /// Fails for each fact that the cluster states otherwise.
    pub fn check_against(&self, live: &Facts) -> Result<()> {
        let drift = |(name, actual): (&'static str, &Fact)| {
            let recorded = self.get(name)?;
            // Argo CD tells the plugin these itself, so they matter only if somebody wrote them down.
            let is_optional = matches!(name, "kubeVersion" | "apiVersions" | "repoURL" | "targetRevision");
            let difference =
                difference(&recorded.value, &actual.value).filter(|_| recorded.origin.is_given() || !is_optional)?;
            Some(
                error!("the fact `{name}` has drifted: {difference}")
                    .at_span(recorded.origin.span())
                    .hint("record the cluster again with `pattern facts --live`"),
            )
        };
        Error::gather(live.iter().filter_map(drift))
    }
}

fn difference(recorded: &Value, actual: &Value) -> Option<String> {
    let (Value::List(recorded), Value::List(actual)) = (recorded, actual) else {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        return (recorded != actual).then(|| format!("the cluster has `{}`, not `{}`", text(actual), text(recorded)));
    };
    let only_in = |one: &[Value], other: &[Value], verb: &str| {
        let names: Vec<&str> = one.iter().filter(|item| !other.contains(item)).filter_map(Value::as_str).collect();
        (!names.is_empty()).then(|| format!("the cluster has {verb} {}", names.join(", ")))
    };
    let changes: Vec<String> =
        only_in(actual, recorded, "gained").into_iter().chain(only_in(recorded, actual, "lost")).collect();
    (!changes.is_empty()).then(|| changes.join("; "))
}
