//! Whatever would work on the laptop and not on the cluster, or not reach as far as its author thinks.

use super::entry::{Entry, entries};
use super::patches::{self, Listed};
use super::{Cluster, Repository};
use crate::argocd::{Rendered, twin_of};
use crate::formats::json;
use crate::model::{Code, Error, Map, Result, TreePath, Warnings, error, paths, warning};
use crate::values::{Layer, Stack, misread_versions};

const PLUGIN_HINT: &str = "render it through the plugin: give its entry the key `plugin: {name: pattern}`";

impl Repository {
    /// A trap becomes the failure of the application that it is about. The first of `rendered` is the root.
    pub(super) fn check_traps(
        &self,
        cluster: &Cluster,
        rendered: &mut [Rendered],
        warnings: &mut Warnings,
    ) -> Result<()> {
        let Some((root, others)) = rendered.split_first_mut() else { return Ok(()) };
        let Some(values) = root.output.charts.first().map(|used| used.values.clone()) else { return Ok(()) };
        warnings.extend(self.passed_over(&values)?);
        warnings.extend(misread_versions(&values.merged));
        let twins = self.twins(&values)?;
        let (declared, prefix) = (entries(&values.merged), cluster.prefix());
        if self.is_upstream() {
            let trap = self.check_upstream_root(cluster, &values.merged, &declared, &twins).err();
            root.failure = trap.or(root.failure.take());
        }
        let mut by_argo = Vec::new();
        for child in others.iter_mut().filter(|child| child.depth == 1) {
            let name = child.application.name.strip_prefix(&prefix).unwrap_or_default();
            let Some(entry) = declared.iter().find(|entry| entry.name == name) else { continue };
            let is_ours = entry.fields.dig("plugin.name").as_str().is_some_and(|name| self.is_our_plugin(name));
            let is_ours = is_ours || (!self.is_upstream() && child.output.is_from_plugin);
            by_argo.extend((!is_ours).then_some(entry.name.as_str()));
            if let Err(trap) = self.check_entry(cluster, entry, is_ours) {
                child.failure = Some(trap.within(format!("application `{}`", child.application.name)));
            }
        }
        for twin in twins.iter().filter(|_| !by_argo.is_empty()) {
            warnings.push(unreached(&format!("`{twin}`"), &by_argo));
        }
        if self.pins_images(&values.merged)? && !by_argo.is_empty() {
            warnings.push(unreached("the pinning of images", &by_argo));
        }
        for patch in patches::listed(&values.merged, "pattern.patches")? {
            let missed: Vec<&str> =
                by_argo.iter().copied().filter(|name| patch.reaches(name).unwrap_or(true)).collect();
            if !missed.is_empty() {
                warnings.push(unreached(&format!("the patch `{}`", patch.name), &missed).at_span(patch.origin));
            }
        }
        Ok(())
    }

    /// The laptop obeys the lock for every application, but on the cluster only the plugin does.
    pub(super) fn lock_warning(&self, rendered: &[Rendered]) -> Option<Error> {
        let floating = rendered.iter().filter(|rendered| rendered.output.floats);
        let names: Vec<&str> = floating.map(|rendered| rendered.application.name.as_str()).collect();
        (self.helm.world.has_lock() && !names.is_empty()).then(|| {
            error!("`pattern.lock` does not reach what Argo CD fetches itself, for: `{}`", names.join("`, `"))
                .hint("name an exact version or a commit there, or let the plugin fetch the source")
        })
    }

    fn is_our_plugin(&self, name: &str) -> bool {
        name == super::PLUGIN_NAME || self.options.plugin_aliases.iter().any(|alias| alias == name)
    }

    fn check_entry(&self, cluster: &Cluster, entry: &Entry, is_ours: bool) -> Result<()> {
        if let Some(patch) = patches::listed(&entry.fields, "patches")?.first().filter(|_| !is_ours) {
            let hint =
                if self.is_upstream() { PLUGIN_HINT } else { "render it through the plugin: remove its `plugin` key" };
            return Err(error!("Argo CD renders `{}` itself, and would ignore its `patches`", entry.name)
                .at_span(patch.origin)
                .hint(hint));
        }
        if is_ours && self.is_upstream() && entry.is_remote(cluster.facts.text("repoURL")) {
            return Err(error!("`plugin` stands beside `chart`, `chartVersion` or another `repoURL`")
                .at_span(entry.fields.origin("plugin"))
                .note("the sidecar would get the bare chart, and none of the pattern's values")
                .hint("write `path: .`, and name the chart in the plugin's parameters `chart`, `chartRepo` and `chartVersion`"));
        }
        Ok(())
    }

    fn check_upstream_root(
        &self,
        cluster: &Cluster,
        values: &Map,
        declared: &[Entry],
        twins: &[TreePath],
    ) -> Result<()> {
        let mut all = patches::listed(values, "pattern.patches")?;
        for entry in declared {
            all.extend(patches::listed(&entry.fields, "patches")?);
        }
        Error::gather(all.iter().filter_map(template_in_patch))?;
        let site = self.site_of(cluster);
        for twin in twins {
            let layer = self.helm.templated_values(&twin.source()?, values, &site.jinja_scope(&Map::new()), &[])?;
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
            twins.extend((twin.is_file() && !twins.contains(&twin)).then_some(twin));
        }
        Ok(twins)
    }

    /// Files whose names are all but those of absent layers.
    fn passed_over(&self, values: &Stack) -> Result<Vec<Error>> {
        let (mut warnings, mut listed) = (Vec::new(), None);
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
                    let error = warning!("`{name}` is passed over, as this cluster looks for `{file}`")
                        .with_code(Code::FilePassedOver);
                    warnings.push(error.hint("rename it: the case of its letters and the ending `.yaml` must match"));
                }
            }
        }
        Ok(warnings)
    }
}

fn template_in_patch(patch: &Listed<'_>) -> Option<Error> {
    let text = json::to_bytes(patch.entry.dig("patch"), json::Layout::READABLE).ok()?;
    memchr::memmem::find(&text, b"{{").map(|_| {
        error!(
            "the inline patch `{}` holds `{{{{`, and the cluster group chart runs all values through `tpl`",
            patch.name
        )
        .at_span(patch.origin)
        .hint("move the patch into a file, and name that with `path:`")
    })
}

fn unreached(what: &str, applications: &[&str]) -> Error {
    error!("{what} does not reach the applications that Argo CD renders itself: `{}`", applications.join("`, `"))
        .hint("to reach one, render it through the plugin")
}
