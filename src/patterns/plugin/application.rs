//! One application through the plugin: its values, its source, and then patches, secrets and image digests.

use super::{Plugin, helmfile, pins_images};
use crate::argocd::{ChartJob, HelmOptions, Output, Request, Tool, ValueFile, directory, output, source_folder};
use crate::fleet::{Cluster, Entry, is_true};
use crate::helm::Versions;
use crate::kustomize::{self, ChartOutput, Kustomize};
use crate::manifests::documents::Document;
use crate::manifests::{pin_images, placeholders, trace};
use crate::model::{Map, Result, TreePath, Value, error};
use crate::patterns::Parameters;
use crate::patterns::helm_block::release_name;
use crate::patterns::operator::CHARTS_URL;
use crate::patterns::patches::{self, Patches};
use crate::values::Stack;

impl Plugin {
    /// `declared` is the application's entry and the root's values, unless it stands alone.
    pub(super) fn generate_application(
        &self,
        request: &Request,
        parameters: &Parameters,
        cluster: &Cluster,
        declared: Option<(&Entry, &Map)>,
        output: &mut Output,
    ) -> Result<()> {
        let site = self.repository.site_of(cluster);
        let env = request.template_env();
        let entry = declared.map(|(entry, _)| entry);
        let name = entry.map_or(request.variables.application(), |entry| &entry.name);
        let mut options = match declared.zip(self.pattern.as_ref()) {
            Some(((entry, values), pattern)) => {
                let block = pattern.helm_block(cluster, values, entry, "", &site.values_scope(&request.variables))?;
                HelmOptions::read(&block.into(), &self.repository.helm)?
            }
            None => HelmOptions::default(),
        };
        options.release_name = parameters.text("releaseName").map_or_else(|| release_name(name), String::from);
        self.add_requested_values(&mut options, request, parameters)?;

        // Until the source is found, a failure is the fault of the fields that name it.
        output.uses.has_found_source = false;
        let source = self.source_of(request, parameters, declared)?;
        output.uses.has_found_source = true;

        self.repository.with_job(&site, (&request.variables, &request.folder), &options, Some(&env), |job| {
            let values = job.values()?;
            let charts_before = output.uses.charts.len();
            let own = entry.map(|entry| patches::listed(&entry.fields, "patches")).transpose()?.unwrap_or_default();
            let with_settings = self.repository.settings.beneath(&values.merged);
            let patches = Patches {
                root: &self.repository.root,
                application: name,
                shared: patches::listed(&with_settings, "pattern.patches")?,
                own,
            };

            let prefers_chart = entry.is_some_and(|entry| !is_true(entry.fields.dig("kustomize")));
            let documents = match helmfile::is_source(request, &source, entry.is_some())? {
                true => helmfile::render(job, request, &source, &values.merged, &mut output.warnings)?,
                false => self.render_source(job, &source, &values, prefers_chart, request, output)?,
            };

            let mut documents = patches.apply(documents, output, self.repository.limits())?;
            let world = &*self.repository.helm.world;
            trace::through(&mut documents, "a secret from Vault", world.limits(), |all| {
                placeholders::fill(all, world)
            })?;
            let pins_images =
                parameters.switch("pinImages").map_or_else(|| pins_images(&self.repository, &with_settings), Ok)?;
            if pins_images {
                let pin = |all: &mut Vec<Document>| pin_images(all, world).map(|pinned| *all = pinned);
                trace::through(&mut documents, "the digest of the image", world.limits(), pin)?;
            }

            output.documents.extend(documents);
            // A chart keeps its values with it. Those of any other source are kept for `explain` and `lint`.
            if output.uses.charts.len() == charts_before {
                output.uses.other_values.push(values);
            }
            Ok(())
        })
    }

    fn add_requested_values(
        &self,
        options: &mut HelmOptions,
        request: &Request,
        parameters: &Parameters,
    ) -> Result<()> {
        // Argo CD substitutes nothing in a plugin's parameters.
        let literal = |text: &str| text.replace('$', "$$");
        options
            .value_files
            .extend(parameters.list("valueFiles").map(|path| ValueFile { path: literal(&path), is_optional: false }));
        if let Some(text) = request.env.dig("HELM_VALUES").as_text() {
            options.add_inline("`HELM_VALUES`", text, &self.repository.helm)?;
        }
        options.add_inline(
            "the parameter `values`",
            &parameters.text("values").unwrap_or_default().into(),
            &self.repository.helm,
        )?;
        parameters.pairs("set").for_each(|(key, value)| options.set(&key.lossy(), &literal(&value)));
        Ok(())
    }

    /// The folder to render, or the archive of a remote chart.
    fn source_of(
        &self,
        request: &Request,
        parameters: &Parameters,
        declared: Option<(&Entry, &Map)>,
    ) -> Result<TreePath> {
        let world = &self.repository.helm.world;
        if let Some(chart) = parameters.text("chart") {
            let of_pattern =
                declared.map(|(_, values)| values.dig("global.multiSourceRepoUrl").as_str().unwrap_or(CHARTS_URL));
            let repository = parameters.text("chartRepo").or(of_pattern);
            let repository =
                repository.ok_or_else(|| error!("the parameter `chart` needs the parameter `chartRepo` beside it"))?;
            return Ok(world.chart(repository, chart, parameters.text("chartVersion").unwrap_or_default())?.archive);
        }
        if let Some(name) = ["chartRepo", "chartVersion"].into_iter().find(|name| parameters.text(name).is_some()) {
            return Err(error!("the parameter `{name}` needs the parameter `chart` beside it"));
        }
        let in_other_repository = |(entry, _): &(&Entry, &Map)| {
            !self.repository.is_upstream() && entry.names_other_repository(&request.variables.url)
        };
        match declared.filter(in_other_repository) {
            Some((entry, _)) => {
                let revision = Some(entry.text("chartVersion")).filter(|version| !version.is_empty());
                let checkout = request.checkout(
                    &entry.text("repoURL"),
                    &revision.unwrap_or_else(|| entry.text("targetRevision")),
                    &**world,
                )?;
                source_folder(&checkout.root, &entry.text("path"))
            }
            None => Ok(request.folder.clone()),
        }
    }

    /// Where a folder is both a chart and a kustomization of its own, `prefers_chart` decides.
    fn render_source(
        &self,
        job: &ChartJob<'_>,
        source: &TreePath,
        values: &Stack,
        prefers_chart: bool,
        request: &Request,
        output: &mut Output,
    ) -> Result<Vec<Document>> {
        let limits = self.repository.limits();
        let detected = if source.is_file() { Tool::Helm } else { Tool::detect(source)? };
        let is_chart = detected == Tool::Helm || source.join("Chart.yaml")?.exists();
        let file_for_chart_output = match detected {
            Tool::Kustomize if is_chart => kustomize::chart_output_file(source, limits)?,
            _ => None,
        };
        let options = kustomize::Options {
            helm: Some(job.site.for_kustomize(job.variables)),
            own: request.own.clone(),
            ..self.repository.stated_build_options().cloned().unwrap_or_default()
        };
        let kustomize = Kustomize::new(&self.repository.helm, &options);

        let mut documents = Vec::new();
        if is_chart && (detected == Tool::Helm || prefers_chart || file_for_chart_output.is_some()) {
            let used =
                job.prepare(self.repository.helm.chart_with_dependencies(source, Versions::Locked)?, values.clone())?;
            output.uses.charts.push(used.clone());
            let (rendered, hooks) = job.render(&used, &mut output.warnings)?;
            match file_for_chart_output.map(|file| ChartOutput::new(file, &rendered, hooks)) {
                None => output::admit_release(&rendered, hooks, &mut documents, limits)?,
                Some(manifests) => {
                    let built = kustomize.with_chart_output(&manifests).build(source, ".", &mut output.warnings)?;
                    output::admit_built(built, &mut documents, limits)?
                }
            }
        } else if detected == Tool::Kustomize {
            output::admit_built(kustomize.build(source, ".", &mut output.warnings)?, &mut documents, limits)?;
        } else {
            let imports = directory::render(
                source,
                &Value::Null,
                job.variables,
                &mut documents,
                &*self.repository.helm.world,
                &mut output.warnings,
            )?;
            output.uses.found_files.extend(imports);
        }
        Ok(documents)
    }
}
