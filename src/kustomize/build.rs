//! The order of operations: for each kustomization its resources, generators, components and transformers, and once
//! at the top the hashes, name references, variables and sorting.

use super::field_config::{FieldConfig, Purpose};
use super::field_spec::{FieldSpec, merge_specs};
use super::generators::Behavior;
use super::kustomization::{Kustomization, Labels, Listed};
use super::loader::{Entry, Level, Loaded};
use super::provenance::{self, Origin, Provenance};
use super::sort::Order;
use super::transformers::{self, Affix, NamespaceRule};
use super::vars::Variables;
use super::{Built, Kustomize, builtin, generators, hash, name_references, replacements};
use crate::formats::json::{self, Numbers};
use crate::manifests::{Context, Object, Objects, Pairs, PatchForm, Schema, check_identity, scalar, stream};
use crate::model::{Annotate, Error, Result, SharedSteps, Span, Text, TreePath, Warnings, bail, error};

const MANAGED_BY: (&str, &str) = ("app.kubernetes.io/managed-by", "kustomize-v5.8.1");
const LOCAL_CONFIG: &str = "config.kubernetes.io/local-config";
const BUILT_IN_OPENAPI: &str = "v1.21.2";
/// Each level takes a few frames of the stack.
const DEEPEST: usize = 100;

/// What a kustomization hands to the one above it.
#[derive(Default)]
pub struct Gathered {
    pub objects: Objects,
    /// `None` until the first kustomization has added the default fields.
    config: Option<FieldConfig>,
    variables: Variables,
}

impl Gathered {
    fn add_config(&mut self, config: &FieldConfig) -> Result<()> {
        self.config.get_or_insert_with(FieldConfig::empty).merge(config)
    }
}

pub struct Builder<'a> {
    pub run: Kustomize<'a>,
    pub context: Context<'a>,
    pub warnings: &'a mut Warnings,
    pub provenance: Option<Provenance>,
    /// The folders that are being built, outermost first.
    open_folders: Vec<TreePath>,
    /// The first `openapi` field holds for the whole build.
    has_chosen_schema: bool,
    /// Once kustomize has had a use for its own schema, a schema file adds to it and does not replace it.
    pub has_used_schema: bool,
    /// See [`Built::floats`].
    pub floats: std::cell::Cell<bool>,
    /// For the templates of all its charts.
    pub chart_steps: SharedSteps,
}

impl<'a> Builder<'a> {
    pub fn new(run: Kustomize<'a>, warnings: &'a mut Warnings) -> Self {
        Builder {
            run,
            context: Context::new(run.helm.world.limits()),
            warnings,
            provenance: None,
            open_folders: Vec::new(),
            has_chosen_schema: false,
            has_used_schema: false,
            floats: false.into(),
            chart_steps: SharedSteps::default(),
        }
    }

    pub fn build(self, level: Level, kustomization: &Kustomization) -> Result<Built> {
        self.build_on(Objects::default(), level, kustomization)
    }

    pub fn build_on(self, objects: Objects, level: Level, kustomization: &Kustomization) -> Result<Built> {
        self.complete(Gathered { objects, ..Gathered::default() }, level, kustomization)
    }

    /// `overlay` lies in no folder, and has the kustomization at `level` as its base.
    pub fn build_under(mut self, mut level: Level, overlay: &Kustomization) -> Result<Built> {
        let (mut gathered, entry) = (Gathered::default(), Listed { path: ".".into(), origin: Default::default() });
        level.helm_namespace = overlay.namespace.clone();
        self.run_child(level.clone(), &entry, false, &mut gathered)?;
        self.complete(gathered, level, overlay)
    }

    fn complete(mut self, mut gathered: Gathered, level: Level, kustomization: &Kustomization) -> Result<Built> {
        let asks_for = |option: &str| kustomization.build_metadata.iter().any(|given| given == option);
        self.provenance = Provenance::new(asks_for("originAnnotations"), asks_for("transformerAnnotations"));
        self.run_level(level, kustomization, &mut gathered)?;

        let Gathered { mut objects, config, variables } = gathered;
        let config = config.unwrap_or_default();
        hash::add_suffixes(&mut objects)?;
        self.note_step(&mut objects, "the hash of its content", Span::default());
        name_references::update(&mut objects, &config)?;
        self.note_step(&mut objects, "the new name of the object that it refers to", Span::default());
        variables.substitute(&mut objects, &config, &self.context, self.warnings)?;
        self.note_step(&mut objects, "`vars`", kustomization.written.origin("vars"));
        drop_local_configuration(&mut objects)?;
        if self.run.options.adds_managed_by_label || asks_for("managedByLabel") {
            let label = Pairs::from([(MANAGED_BY.0.into(), MANAGED_BY.1.into())]);
            transformers::set_pairs(&mut objects, &label, &[FieldSpec::own_labels()], &self.context)?;
        }
        self.context.check_size(&objects)?;
        let mut objects = objects.into_vec();
        match &kustomization.order {
            Some(order) => order.as_ref().map_err(Error::clone)?.sort(&mut objects),
            None if self.run.options.keeps_order => {}
            None => Order::Standard.sort(&mut objects),
        }
        for object in &mut objects {
            object.tidy_metadata("annotations", |key| provenance::is_shown(key, self.provenance));
        }
        Ok(Built { objects, floats: self.floats.get(), bytes: self.context.bytes() })
    }

    fn run_level(&mut self, mut level: Level, kustomization: &Kustomization, gathered: &mut Gathered) -> Result<()> {
        if !kustomization.namespace.is_empty() {
            level.helm_namespace = kustomization.namespace.clone();
        }
        let level = &level;
        self.choose_schema(level, &kustomization.openapi)?;
        self.open_folders.push(level.folder.clone());
        self.gather(level, &kustomization.resources, gathered)?;
        gathered.add_config(&FieldConfig::load(self, level, &kustomization.configurations)?)?;
        gathered.add_config(&super::crds::load(self, level, &kustomization.crds)?)?;
        self.generate(level, kustomization, &mut gathered.objects)?;
        for entry in &kustomization.components {
            let component = self.enter(level, &entry.path).at_span(entry.origin)?;
            self.run_child(component, entry, true, gathered)?;
        }
        let config = gathered.config.get_or_insert_default();
        self.transform(level, kustomization, config, &mut gathered.objects)?;
        self.validate(level, kustomization, &gathered.objects)?;
        gathered.variables.declare(&kustomization.variables, &mut gathered.objects)?;
        self.open_folders.pop();
        Ok(())
    }

    /// A component works on `gathered`; a base starts afresh, and is added to it.
    fn run_child(&mut self, level: Level, entry: &Listed, as_component: bool, gathered: &mut Gathered) -> Result<()> {
        let folder = level.folder.clone();
        if let Some(open) = self.open_folders.iter().find(|open| open.below(&folder).is_some()) {
            let error =
                error!("the kustomizations form a cycle: `{folder}` is at or above `{open}`, which is being built");
            return Err(error.at_span(entry.origin).hint("move the shared part into a folder beside them"));
        }
        if self.open_folders.len() >= DEEPEST {
            return Err(
                error!("kustomizations are nested more than {DEEPEST} deep; is there a cycle?").at_span(entry.origin)
            );
        }
        let run = || {
            let kustomization = self.read_kustomization(&folder, None)?;
            match (as_component, kustomization.is_component) {
                (true, true) => self.run_level(level, &kustomization, gathered),
                (true, false) => Err(error!("`{folder}` is not a Component").hint("list it under `resources`")),
                (false, true) => Err(error!("`{folder}` is a Component").hint("list it under `components`")),
                (false, false) => {
                    let mut base = Gathered::default();
                    self.run_level(level, &kustomization, &mut base)?;
                    gathered.objects.append(base.objects)?;
                    gathered.add_config(&base.config.unwrap_or_default())?;
                    gathered.variables.append(base.variables)
                }
            }
        };
        run().map_err(|error| error.within_at(format!("`{folder}`"), entry.origin.place()))
    }

    /// Adds the objects of files and bases. Files are parsed together, so that threads can share the work.
    pub fn gather(&mut self, level: &Level, entries: &[Listed], gathered: &mut Gathered) -> Result<()> {
        self.fetch_ahead(entries);
        let resolve = |entry: &Listed| self.resolve(level, &entry.path).at_span(entry.origin);
        let resolved: Vec<Entry> = entries.iter().map(resolve).collect::<Result<_>>()?;
        let size = |entry: &Entry| if let Entry::File(file) = entry { file.source.bytes.len() } else { 0 };
        let limits = self.context.limits;
        let parsed = stream::map_sized(&resolved, resolved.iter().map(size).sum(), |entry| match entry {
            Entry::File(Loaded { source, origins }) => stream::read(source, *origins, limits),
            Entry::Folder(_) => Ok(Vec::new()),
        });
        for ((entry, resolved), objects) in entries.iter().zip(resolved).zip(parsed) {
            let mut objects = objects?;
            match resolved {
                Entry::Folder(base) => self.run_child(base, entry, false, gathered)?,
                Entry::File(file) => self.trace_file(&mut objects, &file),
            }
            let origin = self.provenance.map(|_| level.origin.join(&entry.path));
            for mut object in objects {
                self.trace_made(&mut object, entry.origin);
                let object = self.admit(object, origin.as_ref());
                gathered.objects.push(object).at_span(entry.origin)?;
            }
        }
        Ok(())
    }

    /// Prepares an object that has just been read or generated.
    pub fn admit(&mut self, mut object: Object, origin: Option<&Origin>) -> Object {
        object.join_repeated_annotations();
        object.recall_history();
        self.has_used_schema = self.has_used_schema || !Schema::is_built_in(&object.id().gvk);
        if self.context.schema.declares_cluster_wide(&object.id().gvk) {
            object.make_cluster_wide();
        }
        if let Some(origin) = origin {
            origin.mark(&mut object);
        }
        object.note(None);
        object
    }

    fn choose_schema(&mut self, level: &Level, openapi: &Pairs) -> Result<()> {
        if openapi.is_empty() {
            return Ok(());
        }
        let field = |key: &str| openapi.get(key.as_bytes());
        let file = field("path").map(|path| self.load(level, &path.lossy())).transpose()?;
        match (file, field("version")) {
            _ if self.has_chosen_schema => {}
            (Some(_), Some(_)) => bail!("`openapi` in `{}` has both `path` and `version`", level.folder),
            (Some(Loaded { source, .. }), None) => {
                let document = match source.bytes.first() {
                    Some(b'{') => json::read_file(&source, Numbers::Exact, self.context.limits)?,
                    _ => self.load_data(level, &field("path").map(Text::lossy).unwrap_or_default())?,
                };
                self.context.schema = Schema::from_openapi(&document, !self.has_used_schema);
                self.has_chosen_schema = true;
            }
            (None, Some(version)) if *version == BUILT_IN_OPENAPI => self.has_chosen_schema = true,
            (None, Some(version)) if !version.is_empty() => {
                bail!("the OpenAPI version `{version}` is not built in; only `{BUILT_IN_OPENAPI}` is")
            }
            (None, _) => {}
        }
        Ok(())
    }

    fn generate(&mut self, level: &Level, kustomization: &Kustomization, objects: &mut Objects) -> Result<()> {
        for generator in &kustomization.data_generators {
            let origin = self.configured_by(level, kustomization, generator.plugin_name());
            generator.run(self, level, origin.as_ref(), objects)?;
        }
        for chart in &kustomization.helm_charts {
            let origin = self.configured_by(level, kustomization, "HelmChartInflationGenerator");
            for object in chart.inflate(self, level, &level.helm_namespace)? {
                generators::absorb(objects, self.admit(object, origin.as_ref()), Behavior::Create)?;
            }
        }
        for plugin in self.load_plugins(level, kustomization, &kustomization.generators)? {
            builtin::generate(self, level, plugin, objects)?;
        }
        Ok(())
    }

    fn configured_by(&self, level: &Level, kustomization: &Kustomization, plugin: &str) -> Option<Origin> {
        self.provenance.map(|_| level.origin.of_field(kustomization.file_name, plugin))
    }

    fn transform(
        &mut self,
        level: &Level,
        file: &Kustomization,
        config: &FieldConfig,
        objects: &mut Objects,
    ) -> Result<()> {
        // For `buildMetadata`, each step is credited to the plugin that kustomize runs for it.
        let credit = |builder: &Self, objects: &mut Objects, plugin, times: usize| {
            if let Some(origin) = builder.configured_by(level, file, plugin) {
                for _ in 0..times {
                    origin.credit(objects)?;
                    builder.context.pay_for_work(objects)?;
                }
            }
            builder.context.pay_for_work(objects)
        };
        if !file.merge_patches.is_empty() {
            self.apply_merge_patches(level, &file.merge_patches, objects)?;
            credit(self, objects, "PatchStrategicMergeTransformer", 1)?;
        }
        for entry in &file.patches {
            self.apply_patch(level, entry, PatchForm::Patches, objects)?;
            credit(self, objects, "PatchTransformer", 1)?;
        }
        if !file.namespace.is_empty() {
            NamespaceRule::new(file.namespace.clone()).apply(objects, config.specs(Purpose::Namespace))?;
            self.note_field(objects, file, "namespace");
            credit(self, objects, "NamespaceTransformer", 1)?;
        }
        if !file.name_prefix.is_empty() {
            Affix::Prefix.add(objects, &file.name_prefix, config.specs(Purpose::Prefix), &self.context)?;
            self.note_field(objects, file, "namePrefix");
            credit(self, objects, "PrefixTransformer", 1)?;
        }
        if !file.name_suffix.is_empty() {
            Affix::Suffix.add(objects, &file.name_suffix, config.specs(Purpose::Suffix), &self.context)?;
            self.note_field(objects, file, "nameSuffix");
            credit(self, objects, "SuffixTransformer", 1)?;
        }
        if !file.labels.is_empty() || !file.common_labels.is_empty() {
            for labels in &file.labels {
                transformers::set_pairs(objects, &labels.pairs, &fields_for(labels, config)?, &self.context)?;
                self.note_field(objects, file, "labels");
                self.context.pay_for_work(objects)?;
            }
            transformers::set_pairs(objects, &file.common_labels, config.specs(Purpose::CommonLabels), &self.context)?;
            self.note_field(objects, file, "commonLabels");
            credit(self, objects, "LabelTransformer", file.labels.len() + 1)?;
        }
        if !file.common_annotations.is_empty() {
            transformers::set_pairs(
                objects,
                &file.common_annotations,
                config.specs(Purpose::Annotations),
                &self.context,
            )?;
            self.note_field(objects, file, "commonAnnotations");
            credit(self, objects, "AnnotationsTransformer", 1)?;
        }
        for entry in &file.json_patches {
            self.apply_patch(level, entry, PatchForm::PatchesJson6902, objects)?;
            credit(self, objects, "PatchJson6902Transformer", 1)?;
        }
        for rule in &file.replicas {
            rule.apply(objects, config.specs(Purpose::Replicas))?;
            self.note_field(objects, file, "replicas");
            credit(self, objects, "ReplicaCountTransformer", 1)?;
        }
        if !file.images.is_empty() {
            transformers::set_images(objects, &file.images, config.specs(Purpose::Images), &self.context)?;
            self.note_field(objects, file, "images");
            credit(self, objects, "ImageTagTransformer", file.images.len())?;
        }
        if !file.replacements.is_empty() {
            replacements::run(self, level, &file.replacements, objects)?;
            self.note_field(objects, file, "replacements");
            credit(self, objects, "ReplacementTransformer", 1)?;
        }
        for plugin in self.load_plugins(level, file, &file.transformers)? {
            let (what, origin) = (format!("the {}", plugin.id().gvk.kind), plugin.origin());
            builtin::transform(self, level, plugin, objects)?;
            self.note_step(objects, &what, origin);
            self.context.pay_for_work(objects)?;
        }
        Ok(())
    }

    /// A validator is a transformer that must change nothing.
    fn validate(&mut self, level: &Level, kustomization: &Kustomization, objects: &Objects) -> Result<()> {
        for plugin in self.load_plugins(level, kustomization, &kustomization.validators)? {
            let name = plugin.id().clone();
            let mut copy = Objects::unchecked(objects.iter().map(|(_, object)| object.clone()));
            builtin::transform(self, level, plugin, &mut copy)?;
            self.context.check_size(&copy)?;
            self.context.pay_for_work(&copy)?;
            let data = |(_, object): (usize, &Object)| {
                let mut object = object.clone();
                object.tidy_metadata("labels", |key| key != b"validated-by");
                object.tidy_metadata("annotations", |key| provenance::is_shown(key, None));
                object.into_data().ok()
            };
            if !copy.iter().map(data).eq(objects.iter().map(data)) {
                return Err(error!("the validator {name} changes the objects").hint("list it under `transformers`"));
            }
        }
        Ok(())
    }
}

/// The fields that an entry of `labels` writes to.
fn fields_for(labels: &Labels, config: &FieldConfig) -> Result<Vec<FieldSpec>> {
    let mut specs = labels.fields.clone();
    merge_specs(&mut specs, config.specs(Purpose::Labels))?;
    if labels.includes_selectors {
        merge_specs(&mut specs, config.specs(Purpose::CommonLabels))?;
        return Ok(specs);
    }
    if labels.includes_templates {
        merge_specs(&mut specs, config.specs(Purpose::TemplateLabels))?;
    }
    merge_specs(&mut specs, &[FieldSpec::own_labels()])?;
    Ok(specs)
}

/// Also makes sure that patches have left each object an id of its own.
fn drop_local_configuration(objects: &mut Objects) -> Result<()> {
    let mut local = Vec::new();
    for (position, object) in objects.iter() {
        if scalar::is_blank(&object.body) || object.annotation(LOCAL_CONFIG).is_some_and(|value| value != "false") {
            local.push(position);
        } else {
            check_identity(&object.body).within(|| format!("what was {}", object.first_id()))?;
        }
    }
    local.into_iter().for_each(|position| objects.remove(position));
    objects.check_unique()
}
