//! One test: its release is rendered, and each of its assertions is judged.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use super::assertion::{Assertion, Check};
use super::blame::{self, Culprit};
use super::checks::{self, Miss, RAW, Snapshot};
use super::results::TestResult;
use super::selection::{self, Target};
use super::suite::{KubeVersion, Suite, Test, either};
use super::{Options, data, values};
use crate::formats::regex;
use crate::formats::yaml::{Dialect, Reader};
use crate::helm::{self, Capabilities, Chart, Helm, JinjaScope, Release, Trial, TrialFailure};
use crate::manifests::scalar;
use crate::model::{Error, Limits, Map, Result, Source, Span, Text, Value, error, paths};

pub struct Job<'a> {
    pub helm: &'a Helm,
    pub options: &'a Options,
    pub chart: &'a Arc<Chart>,
    pub suite: &'a Suite,
    pub test: &'a Test,
    pub kube_version: KubeVersion,
}

/// What a test found, before its snapshots are compared.
pub struct Outcome {
    pub result: TestResult,
    /// In the order in which they are counted.
    pub snapshots: Vec<TakenSnapshot>,
}

pub struct TakenSnapshot {
    pub snapshot: Snapshot,
    pub template: String,
    pub is_negated: bool,
    /// Of its assertion.
    pub origin: Span,
}

/// The documents of each template that was rendered, by its whole name. A file of another type has none.
type Documents = BTreeMap<String, Option<Vec<Value>>>;

impl Job<'_> {
    pub fn run(&self) -> Outcome {
        let started = Instant::now();
        let mut outcome = Outcome { result: TestResult::new(self.test), snapshots: Vec::new() };
        if let Some(reason) = self.suite.reason_to_skip(self.test) {
            outcome.result.reason_to_skip = Some(reason.to_owned());
        } else if let Err(error) = self.judge(&mut outcome) {
            outcome.result.error = Some(self.about_test(error));
        }
        outcome.result.duration = started.elapsed();
        outcome
    }

    /// The outcome of a test that could not be run.
    pub fn broken(&self, error: Error) -> Outcome {
        let result = TestResult { error: Some(self.about_test(error)), ..TestResult::new(self.test) };
        Outcome { result, snapshots: Vec::new() }
    }

    fn about_test(&self, error: Error) -> Error {
        error.within_at(format!("the test `{}`", self.test.name), self.test.origin.place())
    }

    fn limits(&self) -> &Limits {
        self.helm.world.limits()
    }

    fn judge(&self, outcome: &mut Outcome) -> Result<()> {
        let assertions = &self.test.assertions;
        let rendered = self.with_trial(|user, release, trial| self.helm.render_trial(self.chart, user, release, trial));
        let files = match rendered? {
            Ok(files) => files,
            // A limit is ours, and not a failure that a chart's author can have meant.
            Err(failure) if failure.error.is_limit() || !assertions.iter().any(Assertion::expects_failure) => {
                return Err(failure.error);
            }
            Err(failure) => {
                let unmet =
                    assertions.iter().filter_map(|one| Some(about(one, self.expect_failure(one, &failure).err()?)));
                outcome.result.failures.extend(unmet);
                return Ok(());
            }
        };

        let documents = self.documents(&files)?;
        let mut culprits = Vec::new();
        let mut skipped = 0;
        for assertion in assertions {
            match self.targets(assertion, &documents) {
                Ok(targets) if targets.is_empty() && self.skips_empty_templates() => skipped += 1,
                Ok(targets) => culprits.extend(self.judge_assertion(assertion, targets, outcome)),
                Err(error) => outcome.result.failures.push(about(assertion, error)),
            }
            if self.options.stops_at_first_failure && !outcome.result.failures.is_empty() {
                break;
            }
        }
        self.explain(&culprits, &mut outcome.result.failures);

        if skipped == assertions.len() {
            outcome.result.reason_to_skip = Some("its `documentSelector` matches no document".into());
        }
        if self.options.keeps_rendered_files {
            outcome.result.rendered_files = files;
        }
        Ok(())
    }

    fn skips_empty_templates(&self) -> bool {
        self.test.document_selector.as_ref().is_some_and(|selector| selector.skips_empty_templates)
    }

    /// Tracing costs time, so only a test that has failed is rendered again with it.
    fn explain(&self, culprits: &[Culprit], failures: &mut [Error]) {
        if culprits.is_empty() {
            return;
        }
        let traced = self.with_trial(|user, release, trial| self.helm.trace_trial(self.chart, user, release, trial));
        // The failures stand even without their traces.
        let traces = traced.flatten().unwrap_or_default();
        for culprit in culprits {
            if let Some(document) = traces.get(&culprit.template).and_then(|all| all.get(culprit.document)) {
                failures[culprit.failure] = blame::explain(failures[culprit.failure].clone(), document, &culprit.steps);
            }
        }
    }

    /// Gives `render` the test's values and release. An error is a fault of the test, and not of the chart.
    fn with_trial<T>(&self, render: impl FnOnce(&Map, &Release, &Trial<'_>) -> T) -> Result<T> {
        let own = &self.test.setup;
        let shared = &self.suite.setup;
        if let Some(setup) = [own, shared].into_iter().find(|setup| !setup.post_renderer.is_empty()) {
            return Err(error!("`postRenderer` is not supported: it runs another program")
                .at_span(setup.written.0.origin("postRenderer"))
                .hint("test the chart's own output, or give the test a `skip: {reason: …}`"));
        }

        let user = values::of_test(self.suite, self.test, &self.options.values, self.limits())?;
        let KubeVersion { major, minor } = &self.kube_version;
        let api_versions =
            own.api_versions.iter().flat_map(|listed| listed.iter().chain(shared.api_versions.iter().flatten()));
        let given_name = either(&own.release_name, &shared.release_name);
        let release = Release {
            name: either(given_name, "RELEASE-NAME").into(),
            namespace: either(either(&own.namespace, &shared.namespace), "NAMESPACE").into(),
            is_upgrade: own.is_upgrade || shared.is_upgrade,
            capabilities: Capabilities {
                kube_version: Some(helm::KubeVersion::parse(&format!("{major}.{minor}.0"))?),
                api_versions: api_versions.cloned().collect(),
            },
            revision: Some(if own.revision == 0 { shared.revision } else { own.revision }),
            has_only_listed_apis: true,
            include_crds: self.suite.includes_crds,
            skip_schema_validation: self.options.skips_schema_validation,
            jinja: Some(JinjaScope::default()),
            ..Release::default()
        };
        let provider = own.provider.with(&shared.provider);
        let trial = Trial {
            renders: &selection::rendered_by(self.suite)?,
            checks_name: !given_name.is_empty(),
            chart_version: either(&own.chart_version, &shared.chart_version),
            app_version: either(&own.app_version, &shared.app_version),
            lookup: Rc::new(move |query| provider.find(query)),
        };
        Ok(render(&user, &release, &trial))
    }

    fn documents(&self, files: &[(Text, Text)]) -> Result<Documents> {
        let mut documents = Documents::new();
        for (name, text) in files {
            let name = name.to_string();
            let own = match paths::extension(name.strip_suffix(".j2").unwrap_or(&name)) {
                ".txt" => Some(vec![Map::new().with(RAW, text).into()]),
                ".yaml" | ".yml" | ".tpl" => Some(self.parse(&name, text)?),
                _ => None,
            };
            documents.insert(name, own);
        }
        Ok(documents)
    }

    fn parse(&self, name: &str, text: &Text) -> Result<Vec<Value>> {
        let text = &with_plain_separators(text);
        let output = || Source::generated(format!("the output of {name}"), text.to_vec());
        let all =
            Reader::new(Dialect::Verbatim, self.limits()).all(text).map_err(|fault| fault.locate(&output(), 0))?;
        let mut documents = Vec::new();
        for document in all.iter().filter(|document| !scalar::is_blank(&document.value)) {
            if document.value.as_map().is_none() {
                return Err(error!("a document is not a map").at(output().place(document.start..document.start + 1)));
            }
            documents.push(data::typed_document(&document.value)?);
        }
        Ok(documents)
    }

    /// The whole names of the templates that an assertion is about, or `None` for all that were rendered.
    fn asserted_templates(&self, assertion: &Assertion) -> Option<Vec<String>> {
        let of_suite = &self.suite.setup.templates;
        let written = match &self.test.setup.templates[..] {
            _ if !assertion.template.is_empty() => std::slice::from_ref(&assertion.template),
            [] if of_suite.is_empty() || of_suite.iter().any(|name| name.contains('*')) => return None,
            [] => of_suite,
            of_test => of_test,
        };
        let mut names: Vec<String> = written.iter().map(|name| selection::full_name(&self.suite.route, name)).collect();
        names.sort();
        names.dedup();
        Some(names)
    }

    fn targets<'d>(&self, assertion: &Assertion, documents: &'d Documents) -> Result<Vec<Target<'d>>> {
        let is_template = |name: &&String| !self.suite.includes_crds || name.contains("/templates/");
        let names = self
            .asserted_templates(assertion)
            .unwrap_or_else(|| documents.keys().filter(is_template).cloned().collect());
        let target = |name: String| {
            let own = documents.get(&name).and_then(Option::as_deref);
            Target::new(name, own)
        };
        let mut targets: Vec<Target<'d>> = names.into_iter().map(target).collect();

        let selector = assertion.document_selector.as_ref().or(self.test.document_selector.as_ref());
        if let Some(selector) = selector.filter(|selector| selector.skips_empty_templates) {
            selector.choose(&mut targets, self.limits())?;
            return Ok(targets);
        }
        if let Some(missing) = targets.iter().find(|target| target.documents.is_none()) {
            return Err(error!("`{}` is not among the YAML and text files that the suite renders", missing.template)
                .suggest(&missing.template, documents.keys().filter(|name| **name != missing.template))
                .hint("list it in the suite's `templates`"));
        }
        match (selector, self.test.document_index.or(assertion.document_index)) {
            (Some(selector), _) => selector.choose(&mut targets, self.limits())?,
            (None, Some(index)) => selection::choose_by_index(&mut targets, index)?,
            (None, None) => {}
        }
        Ok(targets)
    }

    /// Judges an assertion after a render that succeeded, and gives the fields in which it does not hold.
    fn judge_assertion(
        &self,
        assertion: &Assertion,
        mut targets: Vec<Target<'_>>,
        outcome: &mut Outcome,
    ) -> Vec<Culprit> {
        let mut culprits = Vec::new();
        let failures = &mut outcome.result.failures;
        if assertion.check == Check::FailedTemplate {
            if assertion.expects_failure() || !assertion.is_negated {
                failures.push(about(assertion, error!("the chart should fail to render, and did not")));
            }
            return culprits;
        }
        if targets.is_empty() {
            targets.push(Target::new(String::new(), Some(&[])));
        }

        for target in &targets {
            let findings = match checks::judge(assertion, target, self.limits()) {
                Ok(findings) => findings,
                Err(error) => {
                    failures.push(about(assertion, in_template(error, &target.template, None)));
                    continue;
                }
            };
            for Miss { error, field } in findings.misses {
                let position = field.as_ref().map(|(position, _)| *position);
                if let Some((document, steps)) = field {
                    culprits.push(Culprit {
                        failure: failures.len(),
                        template: target.template.clone(),
                        document,
                        steps,
                    });
                }
                failures.push(about(assertion, in_template(error, &target.template, position)));
            }
            outcome.snapshots.extend(findings.snapshots.into_iter().map(|snapshot| TakenSnapshot {
                snapshot,
                template: target.template.clone(),
                is_negated: assertion.is_negated,
                origin: assertion.origin,
            }));
        }
        culprits
    }

    /// Judges an assertion after a render that failed.
    fn expect_failure(&self, assertion: &Assertion, failure: &TrialFailure) -> Result<()> {
        let with_cause = |error: Error| error.note(checks::shown("it failed with", &failure.in_helms_words));
        if !assertion.expects_failure() {
            return Err(with_cause(error!("`{}` needs the chart to render", assertion.name)));
        }
        // An error in a template belongs to that one, and any other that is asserted has not failed.
        let asserted = self.asserted_templates(assertion).unwrap_or_default();
        if let Some(failed) = failure.template.as_ref().filter(|_| !assertion.is_negated)
            && let Some(other) = asserted.iter().find(|name| *name != failed)
        {
            return Err(with_cause(error!("`{other}` should fail, but `{failed}` did")));
        }

        let words = &failure.in_helms_words;
        let (holds, asked) = match (assertion.options.text("errorMessage")?, assertion.options.text("errorPattern")?) {
            (message, pattern) if message.is_empty() && pattern.is_empty() => return Ok(()),
            (message, pattern) if pattern.is_empty() => (*words == message, format!("be `{message}`")),
            (message, pattern) if message.is_empty() => {
                // A pattern that finds nothing is also tried as plain text, where either can satisfy the negated form.
                let as_pattern = regex::compile(&pattern).ok().map(|pattern| pattern.is_match(words.as_bytes()));
                let is_met = |found: bool| found != assertion.is_negated;
                let holds = as_pattern.is_some_and(is_met) || is_met(words.contains(&pattern));
                (holds != assertion.is_negated, format!("match `{pattern}`"))
            }
            _ => return Err(error!("`failedTemplate` takes `errorMessage` or `errorPattern`, not both")),
        };
        match (holds, assertion.is_negated) {
            (false, false) => Err(with_cause(error!("the error should {asked}"))),
            (true, true) => Err(with_cause(error!("the error should not {asked}"))),
            _ => Ok(()),
        }
    }
}

/// helm-unittest takes any `---` at the start of a line for a separator, and drops the white space around it.
fn with_plain_separators(text: &[u8]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(text.len() + 1);
    let mut start = 0;
    for at in memchr::memmem::find_iter(text, b"---").filter(|at| *at == 0 || text[at - 1] == b'\n') {
        plain.extend_from_slice(text[start..at].trim_ascii_end());
        plain.extend_from_slice(b"\n---\n");
        start = text.len() - text[at + 3..].trim_ascii_start().len();
    }
    plain.extend_from_slice(&text[start..]);
    plain
}

fn about(assertion: &Assertion, error: Error) -> Error {
    error.at_span(assertion.origin)
}

/// Adds where in the output a failure lies.
pub fn in_template(error: Error, template: &str, document: Option<usize>) -> Error {
    match document {
        _ if template.is_empty() => error,
        Some(position) => error.within(format!("document {position} of `{template}`")),
        None => error.within(format!("`{template}`")),
    }
}
