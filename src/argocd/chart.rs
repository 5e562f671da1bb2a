//! A Helm source: its values, and the `helm template` that Argo CD runs.

use std::sync::Arc;

use bytes::Bytes;

use super::value_files::{Found, OPTIONAL_HINT};
use super::{HelmOptions, Roots, Site, Variables, twin_of};
use crate::helm::{self, Capabilities, Chart, Dependence, Hooks, KubeVersion, Observed, Release, Rendered};
use crate::model::{Annotate, Map, MemoCell, Result, Source, TreePath, Warnings, error};
use crate::values::sops::{self, Access};
use crate::values::{self, Layer, Parameter, SetKind, Stack};

/// A chart with the values that it was given.
#[derive(Clone)]
pub struct ChartUse {
    pub chart: Arc<Chart>,
    pub values: Stack,
    pub release: Release,
    /// Set once a render has succeeded. Clones share it.
    pub dependence: Arc<MemoCell<Arc<Dependence>>>,
    /// Set once a render that is traced has succeeded. Clones share it.
    pub observed: Arc<MemoCell<Arc<Observed>>>,
}

pub struct ChartJob<'a> {
    pub site: &'a Site<'a>,
    pub variables: &'a Variables,
    pub options: &'a HelmOptions,
    pub roots: Roots<'a>,
    /// Set where our plugin renders, which adds Jinja and decryption. Templates see it as `env`.
    pub plugin_env: Option<&'a Map>,
}

impl ChartJob<'_> {
    /// The value files alone.
    pub fn files(&self) -> Result<Stack> {
        let mut stack = Stack::default();
        for file in self.roots.expand(&self.options.value_files, self.variables, &*self.site.helm.world)? {
            self.push_file(&mut stack, file)?;
        }
        Ok(stack)
    }

    pub fn values(&self) -> Result<Stack> {
        let (site, world) = (self.site, &*self.site.helm.world);
        let mut stack = self.files()?;
        let (what_if, scope) = (site.what_if, site.random_scope(self.variables));
        if what_if.is_default {
            what_if.push_files(&mut stack, site, &scope)?;
            what_if.push_assignments(&mut stack, site.helm)?;
        }
        for (name, values) in &self.options.inline_values {
            stack.push(Layer::Inline { name: name.clone(), values: values.clone() }, world.limits())?;
        }
        if !what_if.is_default {
            what_if.push_files(&mut stack, site, &scope)?;
        }
        for setting in self.options.effective_settings() {
            let value = match setting.kind {
                SetKind::File => {
                    self.text_of(&self.roots.locate(&setting.value, self.variables, world)?, &mut stack.warnings)?
                }
                _ => self.variables.expand(&setting.value).into_owned().into(),
            };
            let parameter = Parameter { kind: setting.kind, key: setting.key.clone(), value, origin: setting.origin };
            stack.push(Layer::Parameter(parameter), world.limits())?;
        }
        if !what_if.is_default {
            what_if.push_assignments(&mut stack, site.helm)?;
        }
        sops::refuse_encrypted(&stack.merged).map(|()| stack)
    }

    fn push_file(&self, stack: &mut Stack, found: Found) -> Result<()> {
        let Found { path, is_optional, .. } = found.clone();
        let limits = self.site.helm.world.limits();
        let twin = self.plugin_env.map(|_| twin_of(&path)).transpose()?.filter(TreePath::exists);
        if !path.exists() && twin.is_none() {
            if !is_optional {
                return Err(error!("the value file `{path}` does not exist").hint(OPTIONAL_HINT));
            }
            return stack.push(Layer::Absent(path), limits);
        }
        for file in [Some(path).filter(TreePath::exists), twin].into_iter().flatten() {
            // A template that is listed by name may have come already, as a twin.
            if !stack.files().any(|earlier| *earlier == file) {
                let values = self.read(&Found { path: file.clone(), ..found.clone() }, stack)?;
                stack.push(Layer::File { file, values }, limits)?;
            }
        }
        Ok(())
    }

    /// The values of a file that goes on top of `stack`.
    fn read(&self, found: &Found, stack: &mut Stack) -> Result<Map> {
        let (site, helm, file) = (self.site, self.site.helm, &found.path);
        if let Some(env) = self.plugin_env.filter(|_| file.name().ends_with(".j2")) {
            let scope = site.values_scope(self.variables);
            return helm.templated_values(&file.source()?, &stack.merged, &site.jinja_scope(env), &scope);
        }

        let written = helm.values_file(file)?;
        if !sops::is_encrypted(&written) {
            return Ok(written);
        }
        let source = file.source()?;
        let access = self.access(found, &source, &mut stack.warnings).at_span(written.origin("sops"))?;
        values::decrypt(&source, access, helm.version, &*helm.world)
    }

    /// The text that an entry of `fileParameters` gives.
    fn text_of(&self, found: &Found, warnings: &mut Warnings) -> Result<Bytes> {
        if found.is_optional && !found.path.exists() {
            return Ok(Bytes::new());
        }
        let world = &*self.site.helm.world;
        let source = found.path.source()?;
        if !sops::is_encrypted_file(&source, world) {
            return Ok(source.bytes.clone());
        }
        Ok(sops::decrypt_to_text(&source, self.access(found, &source, warnings)?, world)?.to_vec().into())
    }

    /// How an encrypted file is read. It is an error if nothing in Argo CD would decrypt it.
    fn access(&self, found: &Found, source: &Arc<Source>, warnings: &mut Warnings) -> Result<Access> {
        let world = &*self.site.helm.world;
        if self.plugin_env.is_some() {
            Ok(Access::usual(world))
        } else if found.is_for_helm_secrets || self.options.has_helm_secrets {
            Ok(Access::for_preview(source, world, warnings))
        } else {
            Err(error!("`{}` is encrypted, and Argo CD's own renderer would deploy it as it is", found.path)
                .hint("list it only in the `extraValueFiles` of an application that has the key `plugin: {name: pattern}`")
                .hint("if Argo CD has helm-secrets, write `secrets://FILE`; if that wraps its Helm, state the setting `helmSecrets: true`"))
        }
    }

    pub fn capabilities(&self) -> Result<Capabilities> {
        let (site, options) = (self.site, self.options);
        let kube_version = if options.kube_version.is_empty() { &site.kube_version } else { &options.kube_version };
        let numbers = kube_version.trim_start_matches('v').split(|c: char| !c.is_ascii_digit() && c != '.').next();
        let api_versions = match &options.api_versions[..] {
            [] => site.api_versions.clone(),
            stated => stated.into(),
        };
        Ok(Capabilities {
            kube_version: numbers.filter(|text| !text.is_empty()).map(KubeVersion::parse).transpose()?,
            api_versions,
        })
    }

    /// The chart with its values, ready to render.
    pub fn prepare(&self, chart: Arc<Chart>, values: Stack) -> Result<ChartUse> {
        let (site, options) = (self.site, self.options);
        let either = |first: &str, second: &str| if first.is_empty() { second } else { first }.to_owned();
        let name = either(&options.release_name, self.variables.application());

        let release = Release {
            name: if name.contains("{{") { helm::name_from_template(site.helm, &name)? } else { name },
            namespace: either(&options.namespace, &self.variables.namespace),
            capabilities: self.capabilities()?,
            include_crds: !options.skips_crds,
            skip_schema_validation: options.skips_schema_validation,
            random_scope: site.random_scope(self.variables),
            jinja: self.plugin_env.map(|env| site.jinja_scope(env)),
            ..Release::default()
        };
        Ok(ChartUse { chart, values, release, dependence: Arc::default(), observed: Arc::default() })
    }

    pub fn render(&self, used: &ChartUse, warnings: &mut Warnings) -> Result<(Arc<Rendered>, Hooks)> {
        let rendered = self.site.helm.render_or_reuse(&used.chart, &used.values.merged, &used.release, warnings)?;
        used.dependence.get_or_init(|| rendered.dependence.clone());
        if let Some(observed) = &rendered.observed {
            used.observed.get_or_init(|| observed.clone());
        }
        Ok((rendered, if self.options.skips_tests { Hooks::WithoutTests } else { Hooks::All }))
    }
}
