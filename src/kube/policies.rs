//! ValidatingAdmissionPolicies and their bindings, as the server's admission plugin enforces them.

use super::catalogue::{Scope, group_of};
use super::cel::{Budget, Data, Expression, Failure, Variables};
use super::labels::selects;
use super::server::ApiServer;
use super::verdict::{Cause, Fault, FieldPath, Verdict};
use super::version::Minor;
use crate::model::{FastMap, Map, Value};

const API_VERSION: &str = "admissionregistration.k8s.io/v1";
const NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// What a real request has and a manifest does not. An expression that names one of these can pass, but not fail.
const KNOWN_ONLY_TO_THE_SERVER: [&str; 9] = [
    "userInfo",
    "request.options",
    "request.dryRun",
    ".status",
    ".uid",
    ".creationTimestamp",
    ".generation",
    ".managedFields",
    ".clusterIP",
];

/// Finds the objects of a cluster by API version and kind, each with its namespace filled in.
pub type Finder<'a> = &'a dyn Fn(&str, &str) -> Vec<Value>;

/// The policies of one cluster that a binding puts into force.
#[derive(Default)]
pub struct Policies {
    bound: Vec<Bound>,
    namespaces: FastMap<String, Value>,
}

struct Bound {
    policy: Value,
    binding: Value,
    /// Every object of the policy's `paramKind`.
    parameters: Vec<Value>,
}

/// One object on its way into the cluster.
struct Request<'a> {
    release: Minor,
    /// As the server stores it.
    object: Value,
    current: Option<Value>,
    resource: String,
    scope: Option<Scope>,
    /// The Namespace that it goes into, if the render has that.
    namespace: Option<&'a Value>,
}

/// Why we cannot tell what a policy says.
type Doubt = String;

impl Policies {
    pub fn gather(find: Finder<'_>) -> Policies {
        let mut gathered = Policies::default();
        let bindings = find(API_VERSION, "ValidatingAdmissionPolicyBinding");
        if bindings.is_empty() {
            return gathered;
        }
        for policy in find(API_VERSION, "ValidatingAdmissionPolicy") {
            let parameters = find(policy.str_at("spec.paramKind.apiVersion"), policy.str_at("spec.paramKind.kind"));
            for binding in
                bindings.iter().filter(|binding| binding.str_at("spec.policyName") == policy.str_at("metadata.name"))
            {
                gathered.bound.push(Bound {
                    policy: policy.clone(),
                    binding: binding.clone(),
                    parameters: parameters.clone(),
                });
            }
        }
        for namespace in find("v1", "Namespace") {
            gathered.namespaces.insert(namespace.str_at("metadata.name").to_owned(), with_name_label(&namespace));
        }
        gathered
    }

    pub fn is_empty(&self) -> bool {
        self.bound.is_empty()
    }

    /// Adds what the policies say about an object to its verdict. The object has its namespace filled in.
    pub fn judge(&self, server: &ApiServer, object: &Value, current: Option<&Value>, verdict: &mut Verdict) {
        let kind = object.str_at("kind");
        let group = group_of(object.str_at("apiVersion"));
        // No policy can lock the policies themselves.
        if group == group_of(API_VERSION) && kind.contains("AdmissionPolicy") {
            return;
        }
        let stored = |object: &Value| match (group, kind) {
            ("", "Namespace") => with_name_label(&server.stored(object)),
            _ => server.stored(object),
        };
        let request = Request {
            release: server.release(),
            object: stored(object),
            current: current.map(stored),
            resource: server.plural_of(group, kind),
            scope: server.scope_of(group, kind),
            namespace: self.namespaces.get(object.str_at("metadata.namespace")),
        };

        let budget = Budget::for_object();
        for bound in &self.bound {
            let actions = bound.binding.dig("spec.validationActions").items();
            let has_action = |wanted: &str| actions.iter().any(|action| action.as_str() == Some(wanted));
            let (cause, verb) = match (has_action("Deny"), has_action("Warn")) {
                (true, _) => (Cause::Denied, "is denied by"),
                (false, true) => (Cause::Warned, "gets a warning from"),
                (false, false) => continue,
            };
            let name = bound.policy.str_at("metadata.name");
            let mut doubts = Vec::new();
            for message in bound.objections(&request, &budget, &mut doubts) {
                let problem = format!("{verb} the admission policy `{name}`: {message}");
                verdict.faults.push(Fault { cause, path: FieldPath::default(), problem, hint: None });
            }
            verdict
                .unchecked
                .extend(doubts.iter().map(|doubt| format!("the admission policy `{name}` was not evaluated: {doubt}")));
        }
    }
}

/// The server labels each Namespace with its name.
fn with_name_label(namespace: &Value) -> Value {
    let map = |path: &str| namespace.dig(path).as_map().cloned().unwrap_or_default();
    let labels = map("metadata.labels").with(NAME_LABEL, namespace.str_at("metadata.name"));
    namespace.as_map().cloned().unwrap_or_default().with("metadata", map("metadata").with("labels", labels)).into()
}

impl Bound {
    /// The message of each validation that fails.
    fn objections(&self, request: &Request<'_>, budget: &Budget, doubts: &mut Vec<Doubt>) -> Vec<String> {
        let constraints = self.policy.dig("spec.matchConstraints");
        let parameters = match [request.matches(constraints), request.matches(self.binding.dig("spec.matchResources"))]
        {
            [Ok(false), _] | [_, Ok(false)] => return Vec::new(),
            [Err(doubt), _] | [_, Err(doubt)] => Err(doubt),
            _ => self.parameters_for(request),
        };
        match parameters {
            Ok(parameters) => {
                parameters.into_iter().flat_map(|one| self.validate(request, one, budget, doubts)).collect()
            }
            Err(doubt) => {
                doubts.push(doubt);
                Vec::new()
            }
        }
    }

    /// The policy runs once for each of these.
    fn parameters_for(&self, request: &Request<'_>) -> Result<Vec<&Value>, Doubt> {
        let reference = self.binding.dig("spec.paramRef");
        if self.policy.dig("spec.paramKind").is_null() || reference.is_null() {
            return Ok(vec![&Value::Null]);
        }
        let namespace = reference.dig("namespace").as_str().unwrap_or(request.object.str_at("metadata.namespace"));
        let is_meant = |candidate: &&Value| {
            let is_chosen = match reference.str_at("name") {
                "" => selects(reference.dig("selector"), candidate.dig("metadata.labels")),
                name => name == candidate.str_at("metadata.name"),
            };
            is_chosen && ["", namespace].contains(&candidate.str_at("metadata.namespace"))
        };
        let found: Vec<&Value> = self.parameters.iter().filter(is_meant).collect();
        if found.is_empty() { Err("its parameters are not among the objects".into()) } else { Ok(found) }
    }

    fn validate(
        &self,
        request: &Request<'_>,
        parameters: &Value,
        budget: &Budget,
        doubts: &mut Vec<Doubt>,
    ) -> Vec<String> {
        let spec = self.policy.dig("spec");
        let mut evaluation = Evaluation::new(request, parameters, budget);
        let fails_closed = spec.str_at("failurePolicy") != "Ignore";
        let mut objections = Vec::new();
        let mut note = |failure: Failure, objections: &mut Vec<String>| match failure {
            Failure::Error(cause) if fails_closed => objections.push(cause),
            Failure::Error(_) => {}
            Failure::Unsupported(doubt) => doubts.push(doubt),
        };

        // One condition that is false settles it, whatever the others do.
        let conditions: Vec<_> = spec.dig("matchConditions").items().iter().map(|one| evaluation.test(one)).collect();
        if conditions.iter().any(|outcome| matches!(outcome, Ok(false))) {
            return objections;
        }
        if let Some(failure) = conditions.into_iter().find_map(Result::err) {
            note(failure, &mut objections);
            return objections;
        }

        evaluation.define(spec.dig("variables").items());
        for validation in spec.dig("validations").items() {
            match evaluation.test(validation) {
                Ok(true) => {}
                Ok(false) => objections.push(evaluation.message(validation)),
                Err(failure) => note(failure, &mut objections),
            }
        }
        objections
    }
}

impl Request<'_> {
    fn operation(&self) -> &'static str {
        if self.current.is_some() { "UPDATE" } else { "CREATE" }
    }

    /// Whether `matchConstraints` or `matchResources` take this request. Absent ones take all.
    fn matches(&self, criteria: &Value) -> Result<bool, Doubt> {
        let any_rule =
            |key: &str, any_version: bool| criteria.dig(key).items().iter().any(|rule| self.fits(rule, any_version));
        let takes_equivalents = criteria.str_at("matchPolicy") != "Exact";
        let has_rules = !criteria.dig("resourceRules").items().is_empty();
        let is_selected = |object: &Value| selects(criteria.dig("objectSelector"), object.dig("metadata.labels"));
        if any_rule("excludeResourceRules", takes_equivalents)
            || (has_rules && !any_rule("resourceRules", takes_equivalents))
            || !(is_selected(&self.object) || self.current.as_ref().is_some_and(is_selected))
            || !self.is_in_namespaces(criteria.dig("namespaceSelector"))?
        {
            return Ok(false);
        }
        if has_rules && !any_rule("resourceRules", false) {
            return Err("it is written for another version of the kind".into());
        }
        Ok(true)
    }

    fn fits(&self, rule: &Value, any_version: bool) -> bool {
        let lists = |key: &str, wanted: &str| {
            rule.dig(key)
                .items()
                .iter()
                .filter_map(Value::as_str)
                .any(|one| one == wanted || one == "*" || one == "*/*")
        };
        let api_version = self.object.str_at("apiVersion");
        let excluded_scope = match rule.str_at("scope") {
            "Cluster" => Some(Scope::Namespaced),
            "Namespaced" => Some(Scope::Cluster),
            _ => None,
        };
        lists("operations", self.operation())
            && lists("apiGroups", group_of(api_version))
            && (any_version || lists("apiVersions", api_version.rsplit('/').next().unwrap_or_default()))
            && (lists("resources", &self.resource) || lists("resources", &format!("{}/*", self.resource)))
            && (rule.dig("resourceNames").items().is_empty()
                || lists("resourceNames", self.object.str_at("metadata.name")))
            && (excluded_scope.is_none() || excluded_scope != self.scope)
    }

    fn is_in_namespaces(&self, selector: &Value) -> Result<bool, Doubt> {
        if (self.object.str_at("apiVersion"), self.object.str_at("kind")) == ("v1", "Namespace") {
            return Ok(selects(selector, self.object.dig("metadata.labels")));
        }
        if self.scope == Some(Scope::Cluster) {
            return Ok(true);
        }
        if let Some(namespace) = self.namespace {
            return Ok(selects(selector, namespace.dig("metadata.labels")));
        }

        // Of a namespace that is made elsewhere, only the name is known.
        let name = self.object.str_at("metadata.namespace");
        let mut keys: Vec<&[u8]> =
            selector.dig("matchLabels").as_map().into_iter().flat_map(Map::keys).map(|key| &**key).collect();
        keys.extend(selector.dig("matchExpressions").items().iter().map(|one| one.str_at("key").as_bytes()));
        if keys.iter().all(|key| *key == NAME_LABEL.as_bytes() && !name.is_empty()) {
            return Ok(selects(selector, &Map::new().with(NAME_LABEL, name).into()));
        }
        Err("it selects namespaces by labels, and the object's Namespace is not among the objects".into())
    }

    /// The variable `request`.
    fn describe(&self) -> Map {
        let api_version = self.object.str_at("apiVersion");
        let version = api_version.rsplit('/').next().unwrap_or_default();
        let api = Map::new().with("group", group_of(api_version)).with("version", version);
        let kind = api.clone().with("kind", self.object.str_at("kind"));
        let resource = api.with("resource", &self.resource);
        let mut request = Map::new()
            .with("operation", self.operation())
            .with("name", self.object.str_at("metadata.name"))
            .with("kind", kind.clone())
            .with("requestKind", kind)
            .with("resource", resource.clone())
            .with("requestResource", resource);
        if let Some(namespace) = self.object.dig("metadata.namespace").as_text() {
            request.insert("namespace", namespace);
        }
        request
    }
}

/// The state of one run of a policy.
struct Evaluation<'a> {
    release: Minor,
    variables: Variables,
    budget: &'a Budget,
    /// Words whose mention makes a result doubtful, such as `variables.owner` for one that we cannot compute.
    doubtful: Vec<String>,
}

impl<'a> Evaluation<'a> {
    fn new(request: &Request<'_>, parameters: &Value, budget: &'a Budget) -> Evaluation<'a> {
        let mut variables = Variables::new();
        variables.set("object", Data::of(&request.object));
        variables.set("oldObject", Data::of(request.current.as_ref().unwrap_or(&Value::Null)));
        variables.set("params", Data::of(parameters));
        variables.set("request", Data::of(&request.describe().into()));
        // Where the Namespace is not known, the variable is not either.
        if request.namespace.is_some() || request.scope == Some(Scope::Cluster) {
            variables.set("namespaceObject", Data::of(request.namespace.unwrap_or(&Value::Null)));
        }
        Evaluation {
            release: request.release,
            variables,
            budget,
            doubtful: KNOWN_ONLY_TO_THE_SERVER.map(str::to_owned).into(),
        }
    }

    /// Why the server may not fail an expression that fails here.
    fn doubt_about(&self, source: &str) -> Option<Failure> {
        if let Some(failure) = compile(source).ok()?.too_new_for(self.release) {
            return Some(failure);
        }
        let word = self.doubtful.iter().find(|word| source.contains(word.as_str()))?;
        Some(Failure::Unsupported(format!("only the server knows `{}`", word.trim_start_matches('.'))))
    }

    /// Computes the policy's `variables`. One that fails is left out, so that its use fails as on the server.
    fn define(&mut self, definitions: &[Value]) {
        let mut computed = Vec::new();
        for definition in definitions {
            let name = definition.str_at("name");
            let source = definition.str_at("expression");
            let outcome = compile(source).and_then(|expression| expression.evaluate(&self.variables, self.budget));
            if matches!(outcome, Err(Failure::Unsupported(_))) || self.doubt_about(source).is_some() {
                self.doubtful.push(format!("variables.{name}"));
            }
            computed.extend(outcome.ok().map(|data| (name.to_owned(), data)));
            self.variables.set("variables", Data::map(computed.clone()));
        }
    }

    /// Evaluates the `expression` of a condition or a validation.
    fn test(&self, holder: &Value) -> Result<bool, Failure> {
        let source = holder.str_at("expression");
        let expression = compile(source)?;
        match expression.test(&self.variables, self.budget) {
            Ok(true) => Ok(true),
            _ if let Some(doubt) = self.doubt_about(source) => Err(doubt),
            Err(Failure::Error(cause)) => Err(Failure::Error(format!("{cause}, in `{}`", expression.short_text()))),
            other => other,
        }
    }

    fn message(&self, validation: &Value) -> String {
        super::cel::message_of(validation, "expression", &self.variables, self.budget)
    }
}

fn compile(source: &str) -> Result<Expression, Failure> {
    Expression::compile(source).map_err(|error| Failure::Unsupported(error.message().to_owned()))
}
