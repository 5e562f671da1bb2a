//! Whatever would work on the laptop and not on the cluster, or not reach as far as its author thinks.

use super::Pattern;
use super::patches::{self, Listed};
use super::plugin::pins_images;
use crate::argocd::twin_of;
use crate::fleet::{AppRender, Cluster, Entry, Outcome, entries};
use crate::formats::json;
use crate::model::{Code, Diagnostic, Error, Map, Result, TreePath, Warnings, error, paths, warning};
use crate::values::{Layer, Stack, misread_versions};

const PLUGIN_HINT: &str = "render it through the plugin: give its entry the key `plugin: {name: pattern}`";

impl Pattern {
    /// A trap becomes the failure of the application that it is about. The first of `applications` is the root.
    pub(super) fn check_traps(
        &self,
        cluster: &Cluster,
        applications: &mut [AppRender],
        warnings: &mut Warnings,
    ) -> Result<()> {
        let Some((root, others)) = applications.split_first_mut() else { return Ok(()) };
        let Some(stack) = root.uses.charts.first().map(|used| used.values.clone()) else { return Ok(()) };
        let values = self.repository.settings.beneath(&stack.merged);
        warnings.extend(self.passed_over(&stack)?);
        warnings.extend(misread_versions(&values));

        let twins = self.twins(&stack)?;
        if self.values.is_upstream
            && let Err(trap) = self.check_upstream_root(cluster, &stack.merged, &twins)
        {
            root.outcome = Outcome::Broken(trap);
        }

        let mut by_argo_cd = Vec::new();
        for child in others.iter_mut().filter(|child| !matches!(child.outcome, Outcome::Skipped)) {
            let Some(entry) = child.entry.clone() else { continue };
            let is_ours = self.names_our_plugin(child);
            if let Err(trap) = self.check_entry(cluster, &entry, is_ours) {
                child.outcome = Outcome::Broken(trap);
            }
            if !is_ours {
                by_argo_cd.push(entry.name);
            }
        }
        warnings.extend(self.unreached_dimensions(cluster, applications)?);

        let by_argo_cd: Vec<&str> = by_argo_cd.iter().map(String::as_str).collect();
        if !by_argo_cd.is_empty() {
            warnings.extend(twins.iter().map(|twin| unreached(&format!("`{twin}`"), &by_argo_cd)));
        }
        if pins_images(&self.repository, &values)? && !by_argo_cd.is_empty() {
            warnings.push(unreached("the pinning of images", &by_argo_cd));
        }
        for patch in patches::listed(&values, "pattern.patches")? {
            let missed: Vec<&str> =
                by_argo_cd.iter().copied().filter(|name| patch.reaches(name).unwrap_or(true)).collect();
            if !missed.is_empty() {
                warnings.push(unreached(&format!("the patch `{}`", patch.name), &missed).at_span(patch.origin));
            }
        }
        Ok(())
    }

    fn names_our_plugin(&self, app: &AppRender) -> bool {
        let ours = self.repository.plugin_names();
        let in_sources = app.application().written_sources().iter().map(|source| source.dig("plugin.name"));
        let in_entry = app.entry.iter().map(|entry| entry.fields.dig("plugin.name"));
        in_sources.chain(in_entry).any(|name| ours.iter().any(|our| name.as_str() == Some(our)))
    }

    /// Warns of each file of a region or stage that Argo CD does not load for the charts which it renders itself.
    fn unreached_dimensions(&self, cluster: &Cluster, applications: &[AppRender]) -> Result<Warnings> {
        let mut warnings = Warnings::new();
        for layer in self.repository.settings.dimensions.layer_names(&cluster.facts.labels()) {
            let path = self.values.dimension_file(&layer);
            let file = self.repository.root.join(&path)?;
            let lacks_it = |app: &&AppRender| {
                let is_declared = app.entry.is_some() || app.is_root_application();
                let loads_it = app.stacks().flat_map(Stack::files).any(|loaded| loaded.path() == file.path());
                is_declared && !app.uses.is_from_plugin && !app.uses.charts.is_empty() && !loads_it
            };

            let missed: Vec<&str> = applications.iter().filter(lacks_it).map(AppRender::name).collect();
            if file.is_file() && !missed.is_empty() {
                let own_file = self.values.layer_file(&cluster.group, "CLUSTER");
                let hint = format!(
                    "or list `{path}` under `clusterGroup.sharedValueFiles` in each cluster's `{}`",
                    &own_file[1..]
                );
                warnings.push(unreached(&format!("`{file}`"), &missed).hint(hint));
            }
        }
        Ok(warnings)
    }

    /// `is_ours` tells whether the application goes through our plugin.
    fn check_entry(&self, cluster: &Cluster, entry: &Entry, is_ours: bool) -> Result<()> {
        if let Some(patch) = patches::listed(&entry.fields, "patches")?.first().filter(|_| !is_ours) {
            let hint = if self.repository.is_upstream() {
                PLUGIN_HINT
            } else {
                "render it through the plugin: remove its `plugin` key"
            };
            return Err(error!("Argo CD renders `{}` itself, and would ignore its `patches`", entry.name)
                .at_span(patch.origin)
                .hint(hint));
        }
        if is_ours && self.repository.is_upstream() && entry.is_remote(cluster.facts.text("repoURL")) {
            return Err(error!("`plugin` stands beside `chart`, `chartVersion` or another `repoURL`")
                .at_span(entry.fields.origin("plugin"))
                .note("the sidecar would get the bare chart, and none of the pattern's values")
                .hint("write `path: .`, and name the chart in the plugin's parameters `chart`, `chartRepo` and `chartVersion`"));
        }
        Ok(())
    }

    /// Argo CD's own Helm renders a Validated Pattern's root, so that must need no Jinja, and hold no `{{` in a patch.
    fn check_upstream_root(&self, cluster: &Cluster, values: &Map, twins: &[TreePath]) -> Result<()> {
        let declared = entries(values);
        let mut all = patches::listed(values, "pattern.patches")?;
        for entry in &declared {
            all.extend(patches::listed(&entry.fields, "patches")?);
        }
        Error::gather(all.iter().filter_map(template_in_patch))?;
        let site = self.repository.site_of(cluster);
        for twin in twins {
            let layer =
                self.repository.helm.templated_values(&twin.source()?, values, &site.jinja_scope(&Map::new()), &[])?;
            if layer.contains("clusterGroup") {
                return Err(error!(
                    "`{twin}` sets `clusterGroup`, but Argo CD renders this pattern's root, without Jinja"
                )
                .at_span(layer.origin("clusterGroup"))
                .hint("keep `clusterGroup` in plain files, and list templates in an application's `extraValueFiles`"));
            }
        }
        Ok(())
    }

    /// The Jinja layers among or beside the root's files.
    fn twins(&self, values: &Stack) -> Result<Vec<TreePath>> {
        let mut twins = Vec::new();
        for file in values.files() {
            let twin = if file.name().ends_with(".j2") { file.clone() } else { twin_of(file)? };
            if twin.is_file() && !twins.contains(&twin) {
                twins.push(twin);
            }
        }
        Ok(twins)
    }

    /// Warns of each file that was likely meant for an absent layer, such as `values-aws.yml` for `values-AWS.yaml`.
    fn passed_over(&self, values: &Stack) -> Result<Warnings> {
        let mut warnings = Warnings::new();
        // Most layers lie in one folder, so the last listing is kept.
        let mut listed = None;
        for layer in &values.layers {
            let Layer::Absent(file) = layer else { continue };
            let Some(folder) = file.parent() else { continue };
            if listed.as_ref().is_none_or(|(known, _)| *known != folder) {
                listed = Some((folder.clone(), folder.list().unwrap_or_default()));
            }
            let wanted = file.name().strip_suffix(".yaml").unwrap_or(file.name());
            for (name, _) in listed.iter().flat_map(|(_, names)| names) {
                let stem = paths::yaml_stem(name);
                if stem.is_some_and(|stem| stem.eq_ignore_ascii_case(wanted)) {
                    let warning = warning!("`{name}` is passed over, as this cluster looks for `{file}`")
                        .with_code(Code::FilePassedOver);
                    warnings.push(warning.hint("rename it: the case of its letters and the ending `.yaml` must match"));
                }
            }
        }
        Ok(warnings)
    }
}

fn template_in_patch(patch: &Listed<'_>) -> Option<Error> {
    let text = json::to_bytes(patch.entry.dig("patch"), json::Formatting::READABLE).ok()?;
    memchr::memmem::find(&text, b"{{").map(|_| {
        error!(
            "the inline patch `{}` holds `{{{{`, and the cluster group chart runs all values through `tpl`",
            patch.name
        )
        .at_span(patch.origin)
        .hint("move the patch into a file, and name that with `path:`")
    })
}

fn unreached(what: &str, applications: &[&str]) -> Diagnostic {
    warning!("{what} does not reach the applications that Argo CD renders itself: `{}`", applications.join("`, `"))
        .hint("to reach one, render it through the plugin")
}
