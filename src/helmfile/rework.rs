//! Releases that are more than `helm template`: a kustomization or a folder of manifests as the chart, patches, and
//! `forceNamespace`. helmfile's library `chartify` makes a new chart of the finished objects and lets Helm print that,
//! so hooks and CRDs are told apart only at the end.

use bytes::Bytes;

use super::environment::first_document;
use super::files::is_template;
use super::inputs::{Job, Layer};
use super::schema::{self, Spec};
use super::templates::{self, Scene, Shared};
use super::{HelmFlags, Run, references};
use crate::formats::yaml::{self, Emitter};
use crate::helm::{Manifest, Rendered, Versions};
use crate::kustomize::{self, HelmOptions, Kustomize};
use crate::manifests::documents::{self, Document};
use crate::manifests::stream;
use crate::model::{
    Annotate, Kind, Limit, Map, MemoryTree, Result, Source, Text, TreePath, Value, Warnings, bail, error, paths,
};
use crate::templating::MissingKey;
use crate::values::{SetKind, go_data};

/// The files of the chart in the making, each under a name such as `shop/templates/a.yaml`.
#[derive(Default)]
struct Draft {
    crds: Vec<(Text, Text)>,
    templates: Vec<(Text, Text)>,
}

impl Run<'_> {
    /// `None` for a chart that needs nothing of this.
    pub(super) fn reworked(
        &self,
        job: &Job,
        path: &TreePath,
        flags: &HelmFlags,
        warnings: &mut Warnings,
    ) -> Result<Option<Rendered>> {
        let spec = &job.release.spec;
        let is_chart = !path.is_folder() || path.join("Chart.yaml")?.exists();
        let has_patches = !(job.json_patches.is_empty() && job.merge_patches.is_empty() && job.transformers.is_empty());
        let mut namespace = spec.text("forceNamespace");
        if is_chart && !has_patches && namespace.is_empty() {
            return Ok(None);
        }
        let mut draft = Draft::default();
        if path.is_folder() && path.join("kustomization.yaml")?.exists() {
            draft.templates.push((template_name(path, "kustomized.yaml"), self.kustomization(job, path, warnings)?));
        } else if is_chart {
            self.add_chart(&mut draft, job, path, warnings)?;
        } else {
            self.add_manifests(&mut draft, job, path, path, 0)?;
            namespace = if namespace.is_empty() { spec.text("namespace") } else { namespace };
        }
        if !is_chart && !spec.list("dependencies").is_empty() {
            let metadata = Bytes::from_static(b"{apiVersion: v2, name: dependencies, version: 1.0.0}");
            self.add_chart(
                &mut draft,
                job,
                &MemoryTree::root(path.to_string(), [("Chart.yaml".into(), metadata)]),
                warnings,
            )?;
        }
        if draft.crds.iter().chain(&draft.templates).all(|(_, text)| text.trim_ascii().is_empty()) {
            return Err(error!("`{path}` gives no manifest")
                .hint("set `installed: false` on a release that has nothing to install"));
        }
        if !namespace.is_empty() {
            for (name, text) in draft.crds.iter_mut().chain(&mut draft.templates) {
                *text = self.with_namespace(text, namespace).within(|| format!("`{name}`"))?;
            }
        }
        if has_patches {
            draft = self.patched(&draft, job, path, warnings)?;
        }
        let crds = if flags.include_crds { &draft.crds[..] } else { &[] };
        self.helm.sort_files(crds, &draft.templates, warnings).map(Some)
    }

    /// This first run of Helm gets its values in another order than a plain release, and without `--args`.
    fn add_chart(&self, draft: &mut Draft, job: &Job, path: &TreePath, warnings: &mut Warnings) -> Result<()> {
        let (chart, flags, spec) =
            (self.load_chart(job, path, Versions::LockedIfInSync)?, &self.options.helm, &job.release.spec);
        for key in ["setString", "env"].into_iter().filter(|key| !spec.list(key).is_empty()) {
            let warning = error!("`{key}` has no effect beside patches or `forceNamespace`, as in helmfile");
            warnings.push(warning.at_span(spec.origin(key)).hint("move these to `values`"));
        }
        let mut user = chart.defaults.clone();
        self.add_files(&mut user, job, flags)?;
        self.add_layers(&mut user, job, &job.values)?;
        self.assign(&mut user, job, &[&self.assignments(job, "set", SetKind::Typed)?, &flags.assignments])?;
        let rendered = self.helm.render(&chart, &user, &self.helm_release(job, flags)?, warnings)?;
        let file = |manifest: &Manifest| (manifest.source.clone(), [&*manifest.document.text, b"\n"].concat().into());
        draft.crds.extend(rendered.crds.iter().map(file));
        draft.templates.extend(rendered.manifests.iter().chain(&rendered.hooks).map(file));
        Ok(())
    }

    /// A few of the release's values edit an overlay over the kustomization.
    fn kustomization(&self, job: &Job, folder: &TreePath, warnings: &mut Warnings) -> Result<Text> {
        let spec = &job.release.spec;
        if !self.assignments(job, "set", SetKind::Typed)?.0.is_empty() || !self.options.helm.assignments.0.is_empty() {
            return Err(error!("`set` cannot change a kustomization").at_span(spec.origin("set")).hint("use `values`"));
        }
        let mut values = Map::new();
        self.add_files(&mut values, job, &self.options.helm)?;
        self.add_layers(&mut values, job, &job.values)?;
        let mut overlay = Map::new();
        for key in ["images", "namePrefix", "nameSuffix", "namespace", "sortOptions"] {
            if let Some(value) = values.get(key).filter(|value| !value.is_null()) {
                overlay.insert(key, go_data::map_scalars(value, &|scalar| Ok(references::printed(scalar).into()))?);
            }
        }
        if !spec.text("namespace").is_empty() {
            overlay.insert("namespace", spec.text("namespace"));
        }
        let helm = HelmOptions { random_scope: self.options.random_scope.clone(), ..HelmOptions::default() };
        let options = kustomize::Options { is_unrestricted: true, helm: Some(helm), ..kustomize::Options::default() };
        Kustomize::new(self.helm, &options).build_under(folder, &overlay.into(), warnings)?.into_yaml().map(Text::from)
    }

    fn add_manifests(
        &self,
        draft: &mut Draft,
        job: &Job,
        top: &TreePath,
        folder: &TreePath,
        depth: usize,
    ) -> Result<()> {
        self.helm.world.limits().check(Limit::Depth, depth, "folders are nested")?;
        let entries = folder.list()?;
        for (name, kind) in &entries {
            let path = folder.enter(name, *kind)?;
            let own_name = name.strip_suffix(".gotmpl").unwrap_or(name);
            // These are partials and ignored files to Helm.
            let is_left_out = name.starts_with('_') || (depth == 0 && name.starts_with('.'));
            let is_overwritten = || entries.iter().any(|(other, _)| other.strip_suffix(".gotmpl") == Some(name));
            if *kind == Kind::Folder && !(depth == 0 && name.starts_with('.')) {
                self.add_manifests(draft, job, top, &path, depth + 1)?;
            } else if path.is_file()
                && (own_name.ends_with("yaml") || own_name.ends_with("yml"))
                && !is_left_out
                && !is_overwritten()
            {
                let inside = paths::child(folder.below(top).unwrap_or_default(), own_name);
                let text =
                    if is_template(&path) { self.manifest_template(job, top, &path, &inside)? } else { path.read()? };
                draft.templates.push((template_name(top, &inside), text[..].into()));
            }
        }
        Ok(())
    }

    /// Unlike in helmfile's other templates, a missing key is no error here.
    fn manifest_template(&self, job: &Job, top: &TreePath, file: &TreePath, name: &str) -> Result<Bytes> {
        let scene = Scene { folder: top.clone(), current: job.state.current.clone() };
        let mut machine = self.machine(scene, &[&job.state.scope, &job.release.id, name])?;
        machine.missing_key = MissingKey::NoValue;
        machine.keeps_no_value = false;
        let data = Shared::new(self, &job.state).data_for(&job.release.spec);
        Ok(templates::execute(machine, &self.template_file(file)?, data)?.source.bytes.clone())
    }

    /// Every object that has no `metadata.namespace` gets one, whatever its kind.
    fn with_namespace(&self, text: &[u8], namespace: &str) -> Result<Text> {
        let limits = self.helm.world.limits();
        let mut all = documents::read_all(text, limits)?;
        for document in &mut all {
            if document.head.dig("metadata").as_map().is_some_and(|metadata| !metadata.contains("namespace")) {
                let mut object = document.object(limits)?;
                let metadata = object.as_map_mut().and_then(|object| object.get_mut("metadata")?.as_map_mut());
                metadata.into_iter().for_each(|metadata| metadata.insert("namespace", namespace));
                *document = Document::write(&object)?;
            }
        }
        Ok(documents::to_stream(&all).into())
    }

    fn patched(&self, draft: &Draft, job: &Job, path: &TreePath, warnings: &mut Warnings) -> Result<Draft> {
        let texts =
            |layers: &[Layer]| layers.iter().map(|layer| self.patch_text(job, layer)).collect::<Result<Vec<_>>>();
        let json_patches =
            texts(&job.json_patches)?.iter().map(|text| self.json_patch(text)).collect::<Result<Vec<_>>>();
        let mut patches = json_patches.at_span(job.release.spec.origin("jsonPatches"))?;
        patches.extend(texts(&job.merge_patches)?.into_iter().map(|text| Value::from(Map::new().with("patch", text))));
        // The comment keeps a text of one line from being taken for a path.
        let transformers = texts(&job.transformers)?.into_iter().map(|text| Text::from([b"#\n", &*text].concat()));
        let kustomization = Map::new().with("patches", patches).with("transformers", transformers.collect::<Value>());

        let all = draft.crds.iter().chain(&draft.templates).flat_map(|(_, text)| [&b"\n---\n"[..], text]);
        let manifests = Source::generated(format!("the output of `{path}`"), bstr::concat(all));
        let (folder, options) =
            (if path.is_folder() { path } else { &job.state.folder }, kustomize::Options::default());
        let built =
            Kustomize::new(self.helm, &options).transform(folder, &kustomization.into(), &manifests, warnings)?;

        // All CRDs then lie in `crds/`, and are printed only on request, unless one came from `templates/crds/`.
        let is_crd_template = |name: &Text| {
            name.splitn(2, |byte| *byte == b'/').nth(1).is_some_and(|rest| rest.starts_with(b"templates/crds/"))
        };
        let keeps_crds = draft.templates.iter().any(|(name, _)| is_crd_template(name));
        let (mut patched, name) = (Draft::default(), template_name(path, "patched_resources.yaml"));
        for object in built.objects {
            let is_crd = object.id().gvk.kind == "CustomResourceDefinition" && !keeps_crds;
            if is_crd { &mut patched.crds } else { &mut patched.templates }
                .push((name.clone(), stream::to_yaml(object)?.into()));
        }
        Ok(patched)
    }

    /// An entry of `jsonPatches` as one of kustomize's `patches`.
    fn json_patch(&self, text: &Text) -> Result<Value> {
        let entry = Spec::of(&first_document(&Source::generated("the JSON patch", text.to_vec()), self)?);
        let patch = Map::new().with("target", go_data::map_entries(&entry.map("target"), &schema::text)?);
        Ok(match (entry.text("path"), entry.list("patch")) {
            ("", []) => bail!("a JSON patch needs `patch` or `path`"),
            ("", _) => patch
                .with("patch", Text::from(yaml::to_bytes(&go_data::typed(entry.0.dig("patch"))?, Emitter::Pretty)?)),
            (path, _) => patch.with("path", path),
        }
        .into())
    }
}

fn template_name(chart: &TreePath, file: &str) -> Text {
    format!("{}/templates/{file}", chart.name()).into()
}
