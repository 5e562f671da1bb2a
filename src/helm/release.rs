//! One release of a chart, from its values to its sorted manifests.

use std::sync::Arc;

use super::coalesce::{Coalescer, Nulls};
use super::engine::Engine;
use super::family::{Family, MemberId, ROOT, fits};
use super::output::{self, Manifest, Rendered};
use super::{Capabilities, Chart, Helm, Observed, schema};
use crate::manifests::trace;
use crate::model::{Error, FastMap, Map, Place, Result, Source, Text, Warnings, error, parallel, paths};
use crate::templating::cells::{Dict, Val};
use crate::templating::{Machine, MissingKey, Observer, Template, Trace};
use crate::values::sops;

const LONGEST_NAME: usize = 53;
const NAME_PATTERN: &str = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";

/// What `helm template` learns from its flags, other than values.
#[derive(Clone, Default)]
pub struct Release {
    pub name: String,
    /// `default` if empty.
    pub namespace: String,
    pub is_upgrade: bool,
    /// 1 if `None`.
    pub revision: Option<i64>,
    pub capabilities: Capabilities,
    /// The APIs are those of `capabilities` alone, without the ones that Helm knows by itself.
    pub has_only_listed_apis: bool,
    pub include_crds: bool,
    pub skip_schema_validation: bool,
    /// With the namespace and the name, this sets the release's random values apart from others under one seed.
    pub random_scope: Vec<Text>,
    /// Without it a `.j2` file is a Go template like any other, as it is to Helm.
    pub jinja: Option<JinjaScope>,
}

/// What Jinja templates see beside Helm's objects.
#[derive(Clone, Default)]
pub struct JinjaScope {
    pub facts: Map,
    pub env: Map,
}

impl Release {
    pub fn effective_namespace(&self) -> &str {
        if self.namespace.is_empty() { "default" } else { &self.namespace }
    }

    /// Whether templates that draw no random values see no difference between the two.
    pub(super) fn is_like(&self, other: &Release) -> bool {
        let Release {
            name,
            namespace,
            is_upgrade,
            revision,
            capabilities,
            has_only_listed_apis,
            include_crds,
            skip_schema_validation,
            random_scope: _,
            jinja,
        } = self;
        let is_same_scope = |(one, other): (&JinjaScope, &JinjaScope)| {
            one.facts.is_equal_in_order(&other.facts) && one.env.is_equal_in_order(&other.env)
        };

        (name, namespace, is_upgrade, revision) == (&other.name, &other.namespace, &other.is_upgrade, &other.revision)
            && (include_crds, skip_schema_validation) == (&other.include_crds, &other.skip_schema_validation)
            && (has_only_listed_apis, capabilities) == (&other.has_only_listed_apis, &other.capabilities)
            && jinja.is_some() == other.jinja.is_some()
            && jinja.as_ref().zip(other.jinja.as_ref()).is_none_or(is_same_scope)
    }

    pub(super) fn check_name(&self) -> Result<()> {
        let is_edge = |byte: &u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
        let is_label = |label: &[u8]| {
            label.first().is_some_and(is_edge)
                && label.last().is_some_and(is_edge)
                && label.iter().all(|byte| is_edge(byte) || *byte == b'-')
        };
        if self.name.len() <= LONGEST_NAME && self.name.split('.').map(str::as_bytes).all(is_label) {
            return Ok(());
        }
        let wording = format!(
            "invalid release name, must match regex {NAME_PATTERN} and the length must not be longer than {LONGEST_NAME}"
        );
        Err(error!("`{}` cannot be a release name", self.name).worded_by_helm(wording).hint(format!(
            "use at most {LONGEST_NAME} lower-case letters, digits, `-` and `.`, with a letter or digit at each end"
        )))
    }
}

/// A file under the `crds/` of one of a release's charts.
pub(super) struct CrdFile {
    chart: MemberId,
    /// As in `top/charts/sub/crds/a.yaml`.
    pub name: Text,
    pub source: Arc<Source>,
}

impl Helm {
    /// `user` holds what `-f` and the `--set` family gave.
    pub fn render(
        &self,
        chart: &Arc<Chart>,
        user: &Map,
        release: &Release,
        warnings: &mut Warnings,
    ) -> Result<Rendered> {
        check_installable(chart)?;
        release.check_name()?;
        warnings.extend(misnamed_defaults(chart));
        sops::refuse_encrypted(user).and(check_defaults(chart))?;
        let (family, values, mut machine) = self.prepare(chart, user, release, warnings)?;
        if self.world.is_tracing() || self.coverage.is_some() {
            machine.observer = Some(Box::new(Observer::new(self.world.limits())));
        }
        let mut engine = Engine::new(machine, &family, &values, release);
        let frozen = if release.skip_schema_validation {
            None
        } else {
            schema::values_to_check(&family, &values, engine.machine())?
        };
        let mut run = || self.check_kube_version(chart, release).and_then(|()| engine.run());
        let files = match frozen {
            None => run()?,
            Some(frozen) => {
                let check = || schema::check(&family, &frozen, user, self);
                match schema::is_slow_to_check(&family, ROOT) {
                    true => {
                        let (files, checked) = parallel::beside(run, check);
                        checked.and(files)?
                    }
                    false => check().and_then(|()| run())?,
                }
            }
        };
        let sorted = output::sort(&files, self, warnings);
        let (mut manifests, mut hooks) =
            sorted.map_err(|bad| bad.error.at(self.origin(chart, user, release, &bad.file, bad.offset)))?;

        self.count_coverage(engine.machine());
        let dependence = Arc::new(engine.dependence());
        let switches = engine.switches();
        let traced = engine.into_observer().filter(|_| self.world.is_tracing());
        let mut crd_files = Vec::new();
        if release.include_crds {
            self.gather_crds(&family, ROOT, &mut crd_files)?;
        }

        let observed = traced.map(|(observer, traces)| {
            let observed = Observed::new(*observer, family, user, self.world.limits());
            let outputs: FastMap<&Text, &Text> = files.iter().map(|(name, output)| (name, output)).collect();
            let traces: FastMap<Text, Arc<Trace>> =
                traces.into_iter().map(|(name, trace)| (name, Arc::new(trace))).collect();

            for manifest in manifests.iter_mut().chain(&mut hooks).filter(|manifest| !manifest.document.head.is_null())
            {
                let range = manifest.offset..manifest.offset + manifest.document.text.len();
                let trace = observed.lazy_trace_of(outputs[&manifest.source], &traces[&manifest.source], range);
                manifest.document.trace = Some(trace);
            }
            observed
        });

        let with_traces = |file: CrdFile| {
            let mut manifest = Manifest::whole(file.name, file.source.bytes[..].into());
            if let Some(observed) = &observed {
                let reasons = observed.reasons_of(switches[&file.chart]);
                manifest.parts = trace::documents_of_file(&file.source, &reasons, self.world.limits());
            }
            manifest
        };
        let crds = crd_files.into_iter().map(with_traces).collect();
        Ok(Rendered { crds, manifests, hooks, observed, dependence, helm: self.version, checked: self.checked.clone() })
    }

    /// The part of a template that wrote a byte of a file's output. Observing costs time, so a release is run
    /// again for this only once it has failed.
    fn origin(&self, chart: &Arc<Chart>, user: &Map, release: &Release, file: &Text, offset: usize) -> Option<Place> {
        let (family, values, mut machine) = self.prepare(chart, user, release, &mut Warnings::new()).ok()?;
        machine.observer = Some(Box::new(Observer::of_places(self.world.limits())));
        let mut engine = Engine::new(machine, &family, &values, release);
        engine.run().ok()?;
        engine.into_observer()?.1.get(file)?.origin(offset)
    }

    /// The output of a chart whose CRD files and rendered templates are these, each under its name.
    pub fn sort_files(
        &self,
        crds: &[(Text, Text)],
        templates: &[(Text, Text)],
        warnings: &mut Warnings,
    ) -> Result<Rendered> {
        let (manifests, hooks) = output::sort(templates, self, warnings).map_err(|bad| bad.error)?;
        let crds = crds.iter().map(|(source, text)| Manifest::whole(source.clone(), text.clone())).collect();
        Ok(Rendered {
            crds,
            manifests,
            hooks,
            observed: None,
            dependence: Arc::default(),
            helm: self.version,
            checked: self.checked.clone(),
        })
    }

    pub(super) fn prepare(
        &self,
        chart: &Arc<Chart>,
        user: &Map,
        release: &Release,
        warnings: &mut Warnings,
    ) -> Result<(Family, Dict, Machine)> {
        let mut machine = Machine::new(self.world.clone(), self.version);
        machine.random_scope =
            [&release.random_scope[..], &[release.effective_namespace().into(), (&release.name).into()]].concat();
        let family = Family::settle(chart, user, &machine, warnings)?;
        let values = Dict::view(user.clone());
        Coalescer::new(&machine, warnings).with_given(user).chart(&family, ROOT, &values, Nulls::Delete)?;
        Ok((family, values, machine))
    }

    fn check_kube_version(&self, chart: &Chart, release: &Release) -> Result<()> {
        let (range, version) =
            (&chart.metadata.kube_version, release.capabilities.effective_kube_version(self.version).without_suffix());
        if range.is_empty() || fits(range, &version) {
            return Ok(());
        }
        Err(error!("the chart `{}` needs Kubernetes `{range}`, not {version}", chart.metadata.name)
            .at_span(chart.metadata.written.origin("kubeVersion"))
            .hint("state the cluster's version with `--kube-version`, or the fact `kubeVersion`"))
    }

    /// They are copied as they are: not rendered, split or parsed.
    pub(super) fn gather_crds(&self, family: &Family, id: MemberId, crds: &mut Vec<CrdFile>) -> Result<()> {
        let is_manifest = |name: &str| {
            [".yaml", ".yml", ".json"].iter().any(|ending| paths::extension(name).eq_ignore_ascii_case(ending))
        };
        for file in
            family[id].chart.files.iter().filter(|file| file.name.starts_with("crds/") && is_manifest(&file.name))
        {
            let name = paths::child(&family.path(id), &file.name).into();
            crds.push(CrdFile { chart: id, name, source: file.source(self.world.limits())? });
        }
        family[id].children.iter().try_for_each(|child| self.gather_crds(family, *child, crds))
    }
}

fn misnamed_defaults(chart: &Chart) -> Option<Error> {
    let file = chart.file("values.yml").filter(|_| chart.defaults.is_empty())?;
    Some(error!("`{file}` gives the chart no defaults, as Helm reads only `values.yaml`").hint("rename it"))
}

fn check_defaults(chart: &Chart) -> Result<()> {
    sops::refuse_encrypted(&chart.defaults)?;
    chart.subcharts.iter().try_for_each(|subchart| check_defaults(subchart))
}

fn check_installable(chart: &Chart) -> Result<()> {
    let metadata = &chart.metadata;
    if metadata.is_library() {
        return Err(error!("`{}` is a library chart, which renders nothing by itself", metadata.name)
            .at_span(metadata.written.origin("type"))
            .hint("render a chart that depends on it"));
    }
    Error::gather(chart.missing_dependencies().map(|missing| {
        error!("the dependency `{}` is missing from the `charts/` folder of `{}`", missing.name, metadata.name)
            .at_span(missing.origin)
            .hint("put it there, or pass `--dependency-update`")
    }))
}

/// The release name that `--name-template` gives.
pub fn name_from_template(helm: &Helm, text: &str) -> Result<String> {
    let mut machine = Machine::new(helm.world.clone(), helm.version);
    machine.missing_key = MissingKey::NoValue;
    let name = Text::from("--name-template");
    machine.add(
        name.clone(),
        &Template::parse(&Source::new("--name-template", text.to_owned()), machine.library, helm.world.limits())?,
    );
    Ok(machine.render(&name, Val::Missing, None)?.to_string())
}
