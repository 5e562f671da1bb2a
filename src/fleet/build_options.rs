//! Argo CD's `kustomize.buildOptions`, which decide whether a kustomization may use Helm and files outside its folder.
//!
//! Both options only turn a failure into a success. So a source is first built without them, and the repository is
//! searched for them only after that has failed.

use bstr::ByteSlice;

use super::Repository;
use crate::argocd::Output;
use crate::kustomize;
use crate::model::{Code, Kind, Result, TreePath, paths, warning};

/// The key in `argocd-cm` and in the chart's values, and the one in an `ArgoCD` object.
const KEYS: [&str; 2] = ["kustomize.buildOptions", "kustomizeBuildOptions"];
/// The options may be folded onto the lines below their key.
const MOST_LINES: usize = 5;

/// Reads options such as `--enable-helm --load-restrictor LoadRestrictionsNone`.
pub fn parse(text: &str) -> Result<kustomize::Options, String> {
    let mut options = kustomize::Options::default();
    for word in text.split([' ', '=']).filter(|word| !word.is_empty()) {
        match word {
            "--enable-helm" => options.helm = Some(kustomize::HelmOptions::default()),
            "LoadRestrictionsNone" => options.is_unrestricted = true,
            // These allow plugins, of which we have only built-in ones.
            "--load-restrictor" | "LoadRestrictionsRootOnly" | "--enable-alpha-plugins" | "--enable-exec" => {}
            _ => return Err(format!("`{word}` is not supported")),
        }
    }
    Ok(options)
}

/// Runs `render` with the options that the user states, else with those that the repository shows.
pub(super) fn render_with(
    repository: &Repository,
    output: &mut Output,
    render: impl Fn(&kustomize::Options, &mut Output) -> Result<()>,
) -> Result<()> {
    if let Some(stated) = repository.stated_build_options() {
        return render(stated, output);
    }
    let first_failure = match render(&kustomize::Options::default(), output) {
        Err(failure) if matches!(failure.code(), Code::NeedsEnableHelm | Code::NeedsLoadRestrictor) => failure,
        result => return result,
    };

    let found = repository.found_build_options.get_or_init(|| search(&repository.root));
    let with_helm = kustomize::Options { helm: Some(kustomize::HelmOptions::default()), ..found.clone() };
    *output = Output::default();
    render(&with_helm, output)?;

    if first_failure.code() == Code::NeedsEnableHelm && found.helm.is_none() {
        let guess = warning!("Argo CD is assumed to build kustomizations with `--enable-helm`");
        output
            .warnings
            .push(guess.with_code(Code::Guess).hint("state its options in the setting `kustomizeBuildOptions`"));
    }
    Ok(())
}

/// The options that any YAML file of the repository sets. Searching the text finds them in a ConfigMap, in a
/// generator's literals, and in the values of a chart that is out of reach.
fn search(root: &TreePath) -> kustomize::Options {
    let mut options = kustomize::Options::default();
    let mut waiting = vec![root.clone()];
    while let Some(folder) = waiting.pop() {
        for (name, kind) in folder.list().unwrap_or_default() {
            let Ok(entry) = folder.enter(&name, kind) else { continue };
            if kind == Kind::Folder && name != ".git" {
                waiting.push(entry);
            } else if paths::yaml_stem(&name).is_some() {
                add_options_in(&entry.read().unwrap_or_default(), &mut options);
            }
        }
    }
    options
}

fn add_options_in(text: &[u8], options: &mut kustomize::Options) {
    if !KEYS.iter().any(|key| text.contains_str(key)) {
        return;
    }
    let text = text.to_str_lossy();
    let lines: Vec<&str> = text.lines().map(|line| line.split('#').next().unwrap_or_default().trim()).collect();

    for start in (0..lines.len()).filter(|index| KEYS.iter().any(|key| lines[*index].contains(key))) {
        let folded = lines[start + 1..]
            .iter()
            .take(MOST_LINES)
            .take_while(|line| !line.contains(':') || line.starts_with("value:"));
        for line in std::iter::once(&lines[start]).chain(folded) {
            options.is_unrestricted |= line.contains("LoadRestrictionsNone");
            if line.contains("--enable-helm") {
                options.helm = Some(kustomize::HelmOptions::default());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found_in(text: &str) -> (bool, bool) {
        let mut options = kustomize::Options::default();
        add_options_in(text.as_bytes(), &mut options);
        (options.helm.is_some(), options.is_unrestricted)
    }

    #[test]
    fn options_are_found_wherever_they_stand() {
        assert_eq!(found_in("data:\n  kustomize.buildOptions: --enable-helm\n"), (true, false));
        assert_eq!(
            found_in("literals:\n- kustomize.buildOptions=--load-restrictor LoadRestrictionsNone"),
            (false, true)
        );
        assert_eq!(
            found_in("kustomizeBuildOptions: >-\n  --enable-helm\n  --load-restrictor=LoadRestrictionsNone"),
            (true, true)
        );
        assert_eq!(found_in("- path: /data/kustomize.buildOptions\n  value: --enable-helm"), (true, false));
    }

    #[test]
    fn comments_and_other_keys_do_not_count() {
        assert_eq!(found_in("# kustomize.buildOptions: --enable-helm"), (false, false));
        assert_eq!(found_in("kustomize.buildOptions: ''\nother: --enable-helm"), (false, false));
    }
}
