//! A chart as it was loaded. It never changes, so releases on any thread share it.

use std::sync::Arc;

use bytes::Bytes;

use super::chart_lock::ChartLock;
use super::copies::Copies;
use super::metadata::{Metadata, Requirement};
use super::schema::Schema;
use crate::model::{Limit, Limits, Map, MemoCell, Result, Source, Span, TreePath};
use crate::templating::Template;
use crate::templating::functions::Library;
use crate::templating::jinja::Jinja;

/// Fewer files are read and parsed sooner without another thread.
pub(super) const FILES_WORTH_A_THREAD: usize = 48;

#[derive(Clone)]
pub struct Chart {
    pub metadata: Metadata,
    /// What `values.yaml` holds.
    pub defaults: Map,
    /// What `Chart.lock` holds.
    pub(super) locked: Option<ChartLock>,
    pub(super) schema: Option<Arc<Schema>>,
    pub(super) templates: Arc<[TemplateFile]>,
    /// What templates see as `.Files`, in the order of loading.
    pub(super) files: Arc<[ChartFile]>,
    pub(super) subcharts: Vec<Arc<Chart>>,
    /// The `.j2` files among the templates, once one has run.
    pub(super) jinja: Arc<MemoCell<Result<Jinja>>>,
    pub(super) is_packaged: bool,
    /// The files of a packaged chart.
    pub unpacked: Option<TreePath>,
}

/// A file that is read only when it is needed.
#[derive(Clone)]
pub(super) struct ChartFile {
    /// From the chart's folder.
    pub name: String,
    pub path: TreePath,
}

impl ChartFile {
    pub fn check_size(&self, limits: &Limits) -> Result<()> {
        self.check_length(self.path.size()?, limits)
    }

    fn check_length(&self, length: usize, limits: &Limits) -> Result<()> {
        if length > limits.get(Limit::FileBytes) {
            return Err(limits.exceeded(Limit::FileBytes, &format!("`{}` is", self.path)));
        }
        Ok(())
    }

    /// Helm cuts a byte order mark from every file.
    pub fn read(&self, limits: &Limits) -> Result<Bytes> {
        let bytes = self.path.read()?;
        self.check_length(bytes.len(), limits)?;
        Ok(if bytes.starts_with(b"\xef\xbb\xbf") { bytes.slice(3..) } else { bytes })
    }

    pub fn source(&self, limits: &Limits) -> Result<Arc<Source>> {
        Ok(Source::new(self.path.to_string(), self.read(limits)?))
    }
}

pub(super) struct TemplateFile {
    pub file: ChartFile,
    parsed: MemoCell<Result<Arc<Template>>>,
    copies: Arc<Copies>,
}

impl TemplateFile {
    pub fn new(file: ChartFile, copies: &Arc<Copies>) -> TemplateFile {
        TemplateFile { file, parsed: MemoCell::default(), copies: copies.clone() }
    }

    /// A file whose name starts with `_` only holds definitions.
    pub fn is_partial(&self) -> bool {
        self.file.name.rsplit('/').next().is_some_and(|base| base.starts_with('_'))
    }

    /// Its path from `templates/`.
    pub fn name_in_folder(&self) -> &str {
        &self.file.name["templates/".len()..]
    }

    pub fn is_jinja(&self) -> bool {
        self.file.name.ends_with(".j2")
    }

    pub fn is_parsed(&self) -> bool {
        self.parsed.get().is_some()
    }

    pub fn parsed(&self, library: Library, limits: &Limits) -> Result<&Arc<Template>> {
        // A library chart consists of partials. Other templates are seldom copied, and not worth looking up.
        let parse = || match self.is_partial() {
            true => self.copies.parsed(self.file.source(limits)?, library, limits),
            false => Template::parse(&self.file.source(limits)?, library, limits),
        };
        self.parsed.get_or_init(parse).as_ref().map_err(Clone::clone)
    }
}

impl Chart {
    /// One of the files that templates see as `.Files`.
    pub fn file(&self, name: &str) -> Option<&TreePath> {
        self.files.iter().find(|file| file.name == name).map(|file| &file.path)
    }

    /// The text of its own templates.
    pub fn template_sources(&self, limits: &Limits) -> Result<Vec<Arc<Source>>> {
        let source_of = |template: &TemplateFile| match template.parsed.get() {
            Some(Ok(parsed)) => Ok(parsed.source.clone()),
            _ => template.file.source(limits),
        };
        self.templates.iter().map(source_of).collect()
    }

    /// Each subchart under every name by which its values are found, whether it is enabled or not.
    pub fn named_subcharts(&self) -> Vec<(&str, &Arc<Chart>)> {
        let mut named = Vec::new();
        for subchart in &self.subcharts {
            let (own, before) = (subchart.metadata.name.as_str(), named.len());
            let listed = self.metadata.dependencies.iter().flatten().filter(|entry| entry.name == own);
            named.extend(listed.map(|entry| (entry.final_name(), subchart)));
            named.extend((named.len() == before).then_some((own, subchart)));
        }
        named
    }

    /// Whether it or a subchart has a Jinja template.
    pub fn has_jinja(&self) -> bool {
        self.templates.iter().any(TemplateFile::is_jinja) || self.subcharts.iter().any(|subchart| subchart.has_jinja())
    }

    pub(super) fn jinja(&self, library: Library, limits: &Limits) -> Result<&Jinja> {
        let compiled = self.jinja.get_or_init(|| {
            let files = self.templates.iter().filter(|file| file.is_jinja());
            let sources = files.map(|file| Ok((file.name_in_folder(), file.file.source(limits)?)));
            Jinja::new(&sources.collect::<Result<Vec<_>>>()?, library, limits)
        });
        compiled.as_ref().map_err(Clone::clone)
    }

    /// The chart with one more dependency, which the value `NAME.enabled` can turn off.
    pub fn with_dependency(&self, subchart: Arc<Chart>, alias: &str) -> Chart {
        let (mut chart, name) = (self.clone(), &subchart.metadata.name);
        chart.metadata.dependencies.get_or_insert_default().push(Requirement {
            name: name.clone(),
            version: subchart.metadata.version.clone(),
            repository: String::new(),
            condition: format!("{}.enabled", if alias.is_empty() { name } else { alias }),
            tags: None,
            enabled: false,
            import_values: None,
            alias: alias.into(),
            origin: Span::default(),
        });
        if !chart.subcharts.iter().any(|present| Arc::ptr_eq(present, &subchart)) {
            chart.subcharts.push(subchart);
        }
        chart
    }

    /// The listed dependencies that no subchart is named after.
    pub fn missing_dependencies(&self) -> impl Iterator<Item = &Requirement> {
        let is_present = |name: &str| self.subcharts.iter().any(|subchart| subchart.metadata.name == name);
        self.metadata.dependencies.iter().flatten().filter(move |wanted| !is_present(&wanted.name))
    }
}
