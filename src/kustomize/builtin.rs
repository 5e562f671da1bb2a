//! The entries of `generators`, `transformers` and `validators`. Those with `apiVersion: builtin` configure the same
//! code as the kustomization's fields, but get no default field specs. Any other is a plugin, and is refused,
//! except for PolicyGenerator and ksops.

use super::build::{Builder, Gathered};
use super::field_spec::FieldSpec;
use super::generators::{self, Behavior, Generator, GeneratorKind, GeneratorOptions};
use super::hash;
use super::helm_charts::HelmChart;
use super::ksops;
use super::kustomization::{Kustomization, Listed};
use super::loader::{Level, Loaded};
use super::patches::{PatchEntry, is_inline};
use super::policies;
use super::provenance::Origin;
use super::replacements::{self, ReplacementEntry};
use super::transformers::{self, Affix, ImageRule, NamespaceRule, ReplicaRule};
use crate::manifests::{Fields, Id, Object, Objects, PatchForm, Strictness, scalar, stream};
use crate::model::{Annotate, Error, Map, Result, Text, bail, error};

const GENERATORS: [&str; 4] =
    ["ConfigMapGenerator", "SecretGenerator", "HelmChartInflationGenerator", "IAMPolicyGenerator"];
#[rustfmt::skip]
const TRANSFORMERS: [&str; 14] = [
    "AnnotationsTransformer", "HashTransformer", "ImageTagTransformer", "LabelTransformer", "NamespaceTransformer",
    "PatchJson6902Transformer", "PatchStrategicMergeTransformer", "PatchTransformer", "PrefixSuffixTransformer",
    "PrefixTransformer", "SuffixTransformer", "ReplacementTransformer", "ReplicaCountTransformer", "ValueAddTransformer",
];

impl Builder<'_> {
    /// The objects that configure plugins: the inline ones, and then those of files and folders.
    pub fn load_plugins(
        &mut self,
        level: &Level,
        kustomization: &Kustomization,
        entries: &[Listed],
    ) -> Result<Vec<Object>> {
        let (inline, paths): (Vec<Listed>, Vec<Listed>) =
            entries.iter().cloned().partition(|entry| is_inline(&entry.path));
        let mut gathered = Gathered::default();
        for entry in inline {
            let origin = self.provenance.map(|_| level.origin.join(kustomization.file_name));
            let Loaded { source, origins } = Loaded::inline("the inline entry", entry.path);
            for object in stream::read(&source, origins, self.context.limits).at_span(entry.origin)? {
                gathered.objects.push(self.admit(object, origin.as_ref()))?;
            }
        }
        self.gather(level, &paths, &mut gathered)?;
        Ok(gathered.objects.into_vec())
    }
}

/// Runs `work` on a builtin's settings.
fn configure(plugin: Object, work: impl FnOnce(&Id, &Fields<'_>) -> Result<()>) -> Result<()> {
    let (id, place) = (plugin.id().clone(), plugin.origin().place());
    if id.gvk.api_version() != "builtin" {
        return Err(refusal(&plugin).into_unavailable().within_at(id.to_string(), place));
    }
    let settings = plugin.into_data()?;
    Fields::read(&settings, Strictness::Lenient, |fields| work(&id, fields))
        .map_err(|error| error.within_at(id.to_string(), place))
}

#[cold]
fn refusal(plugin: &Object) -> Error {
    let function = plugin.annotation("config.kubernetes.io/function").unwrap_or_default();
    let sort = ["container", "exec", "starlark"]
        .into_iter()
        .find(|sort| function.lossy().contains(&format!("{sort}:")))
        .unwrap_or("exec");
    let gvk = &plugin.id().gvk;
    error!("`{}` ({}) is an external plugin ({sort}), and `pattern` starts no other program", gvk.kind, gvk.api_version())
        .hint("use a field of the kustomization or an `apiVersion: builtin` entry, or commit the plugin's output as a resource")
}

fn unknown(id: &Id, role: &str, known: &[&str]) -> Error {
    error!("there is no builtin {role} `{}`", id.gvk.kind).suggest(&id.gvk.kind.lossy(), known)
}

pub fn generate(builder: &mut Builder<'_>, level: &Level, plugin: Object, objects: &mut Objects) -> Result<()> {
    let origin = builder.provenance.and_then(|_| Origin::of_plugin(&plugin));
    let written_at = plugin.origin();
    let add = |builder: &mut Builder<'_>, objects: &mut Objects, made: Vec<Object>| {
        let add = |mut object| {
            builder.trace_made(&mut object, written_at);
            generators::absorb(objects, builder.admit(object, origin.as_ref()), Behavior::Create)
        };
        made.into_iter().try_for_each(add)
    };
    if ksops::is_generator(&plugin) {
        let name = plugin.id().to_string();
        let made = ksops::generate(builder, level, &plugin.into_data()?);
        let absorb = |(mut object, behavior)| {
            builder.trace_made(&mut object, written_at);
            generators::absorb(objects, builder.admit(object, origin.as_ref()), behavior)
        };
        let absorbed = made.and_then(|made| made.into_iter().try_for_each(absorb));
        return absorbed.map_err(|error| error.within_at(name, written_at.place()));
    }
    if policies::is_generator(&plugin.id().gvk) {
        let (name, place) = (plugin.id().to_string(), plugin.origin().place());
        let made = policies::generate(builder, level, &plugin.into_data()?);
        return made.and_then(|made| add(builder, objects, made)).map_err(|error| error.within_at(name, place));
    }
    configure(plugin, |id, fields| {
        let made = match &*id.gvk.kind {
            name @ (b"ConfigMapGenerator" | b"SecretGenerator") => {
                let kind = if name == b"SecretGenerator" { GeneratorKind::Secret } else { GeneratorKind::ConfigMap };
                let mut generator = Generator::read(fields, kind, &GeneratorOptions::default())?;
                for (own, fallback) in [(&mut generator.name, &id.name), (&mut generator.namespace, &id.namespace)] {
                    if own.is_empty() {
                        *own = fallback.clone();
                    }
                }
                return generator.run(builder, level, origin.as_ref(), objects);
            }
            b"HelmChartInflationGenerator" => {
                HelmChart::read(fields, &fields.string("chartHome")?)?.inflate(builder, level, &Text::EMPTY)?
            }
            b"IAMPolicyGenerator" => vec![workload_identity(fields)?],
            _ => return Err(unknown(id, "generator", &GENERATORS)),
        };
        add(builder, objects, made)
    })
}

/// A ServiceAccount that is tied to one of Google Cloud's.
fn workload_identity(fields: &Fields<'_>) -> Result<Object> {
    if fields.text("cloud")? != "gke" {
        bail!("`cloud` must be `gke`");
    }
    let pair = |key, second| {
        fields.child(key, |part| Ok((part.text("name")?, part.text(second)?))).map(Option::unwrap_or_default)
    };
    let (name, namespace) = pair("kubernetesService", "namespace")?;
    let (account, project) = pair("serviceAccount", "projectId")?;
    let mut metadata = Map::new().with("name", scalar::undecided(name));
    if !namespace.is_empty() {
        metadata.insert("namespace", scalar::undecided(namespace));
    }
    let mut object = Object::new(
        Map::new().with("apiVersion", "v1").with("kind", "ServiceAccount").with("metadata", metadata).into(),
    );
    object.annotate("iam.gke.io/gcp-service-account", format!("{account}@{project}.iam.gserviceaccount.com"));
    Ok(object)
}

pub fn transform(builder: &mut Builder<'_>, level: &Level, plugin: Object, objects: &mut Objects) -> Result<()> {
    let origin = builder.provenance.and_then(|_| Origin::of_plugin(&plugin));
    configure(plugin, |id, fields| {
        let specs = fields.list("fieldSpecs", FieldSpec::read)?;
        let context = &builder.context;
        let add = |affix: Affix, key, objects: &mut Objects| match fields.value("fieldSpecs") {
            Some(_) => affix.add(objects, &fields.text(key)?, &specs, context),
            None => Err(error!("it needs `fieldSpecs`").hint("for names, write `fieldSpecs: [{path: metadata/name}]`")),
        };
        match &*id.gvk.kind {
            b"AnnotationsTransformer" => {
                transformers::set_pairs(objects, &fields.pairs("annotations")?, &specs, context)
            }
            b"LabelTransformer" => transformers::set_pairs(objects, &fields.pairs("labels")?, &specs, context),
            b"HashTransformer" => hash::add_suffixes(objects),
            b"ImageTagTransformer" => transformers::set_images(
                objects,
                &[fields.child("imageTag", ImageRule::read)?.unwrap_or_default()],
                &specs,
                context,
            ),
            b"NamespaceTransformer" => NamespaceRule::read(fields, id.namespace.clone())?.apply(objects, &specs),
            b"PrefixTransformer" => add(Affix::Prefix, "prefix", objects),
            b"SuffixTransformer" => add(Affix::Suffix, "suffix", objects),
            b"PrefixSuffixTransformer" => {
                add(Affix::Prefix, "prefix", objects).and_then(|()| add(Affix::Suffix, "suffix", objects))
            }
            b"PatchTransformer" => builder.apply_patch(level, &PatchEntry::read(fields)?, PatchForm::Patches, objects),
            b"PatchJson6902Transformer" => {
                let entry = PatchEntry::read_with_text(fields, fields.text("jsonOp")?)?;
                builder.apply_patch(level, &entry, PatchForm::PatchesJson6902, objects)
            }
            b"PatchStrategicMergeTransformer" => {
                // The line break marks the text as no path.
                let all = fields.strings("paths")?.into_iter().chain([format!("#\n{}", fields.text("patches")?)]);
                let entries: Vec<Listed> = all.map(|path| Listed { path, origin: fields.origin() }).collect();
                builder.apply_merge_patches(level, &entries, objects)
            }
            b"ReplacementTransformer" => {
                replacements::run(builder, level, &fields.list("replacements", ReplacementEntry::read)?, objects)
            }
            b"ReplicaCountTransformer" => {
                fields.child("replica", ReplicaRule::read)?.unwrap_or_default().apply(objects, &specs)
            }
            b"ValueAddTransformer" => transformers::add_value(builder, level, fields, objects),
            _ => Err(unknown(id, "transformer", &TRANSFORMERS)),
        }
    })?;
    origin.map_or(Ok(()), |origin| origin.credit(objects))
}
