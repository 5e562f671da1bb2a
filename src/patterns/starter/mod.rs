//! The files of a new pattern. It is the project's own, so what `init` writes is what the project tests.

use bytes::Bytes;

use super::built_in::embedded;

const PATTERN: &[(&str, &[u8])] = embedded![
    ".":
    "charts/site-config/Chart.yaml",
    "charts/site-config/templates/configmap.yaml.j2",
    "charts/site-config/values.yaml",
    "charts/storefront/Chart.yaml",
    "charts/storefront/templates/_helpers.tpl",
    "charts/storefront/templates/deployment.yaml",
    "charts/storefront/templates/ingress.yaml",
    "charts/storefront/templates/service.yaml",
    "charts/storefront/values.yaml",
    "values/clusters/hub.yaml",
    "values/clusters/oslo.yaml",
    "values/values-AWS.yaml",
    "values/values-edge.yaml",
    "values/values-global.yaml",
    "values/values-global.yaml.j2",
    "values/values-hub.yaml",
];

/// The files of a new pattern, each with its path.
pub fn files() -> impl Iterator<Item = (String, Bytes)> {
    let pattern = PATTERN.iter().map(|(path, bytes)| ((*path).to_owned(), Bytes::from_static(bytes)));
    pattern.chain([workflow(), ("README.md".to_owned(), Bytes::from_static(include_bytes!("README.md")))])
}

/// The GitHub workflow, with its path. It suits any repository, and uses the action of this very release.
pub fn workflow() -> (String, Bytes) {
    let repository = env!("CARGO_PKG_REPOSITORY").trim_start_matches("https://github.com/");
    let action = format!("{repository}@v{}", env!("CARGO_PKG_VERSION"));
    (".github/workflows/pattern.yaml".to_owned(), include_str!("workflow.yaml").replace("@ACTION@", &action).into())
}
