//! Which release of Kubernetes brought each of its CEL libraries, as `apiserver/pkg/cel/environment` has it.
//!
//! A server runs a library from that release on, but takes it in a new expression only from the next. That way a
//! cluster can be rolled back by one release without losing a rule.

use std::fmt;

use cel::IdedExpr;
use cel::common::ast::{CallExpr, EntryExpr, Expr, operators};

use super::special::FORMATS;
use crate::kube::version::Minor;

/// The functions that show the use of a library. Those that only take what one of these makes need no entry.
const FUNCTIONS: &[(u16, &[&str])] = &[
    (28, &["quantity", "isQuantity", "optional.of", "optional.ofNonZeroValue", "optional.none"]),
    (29, &["format", "strings.quote", "sets.contains", "sets.equivalent", "sets.intersects"]),
    (30, &["ip", "isIP", "ip.isCanonical", "cidr", "isCIDR"]),
    (31, &["format.named"]),
    (33, &["semver", "isSemver"]),
    (34, &["slice", "flatten", "distinct", "reverse", "sort", "lists.range"]),
];

/// The part of an expression that needs the newest library.
#[derive(Clone)]
pub(in crate::kube) struct Need {
    what: String,
    library_since: Minor,
}

impl Need {
    fn new(what: impl Into<String>, minor: u16) -> Need {
        Need { what: what.into(), library_since: Minor(minor) }
    }

    /// Whether a server of this release takes the expression in an object that does not have it yet.
    pub fn is_met_when_new(&self, release: Minor) -> bool {
        release > self.library_since
    }

    /// Whether it goes on taking an expression that it has stored.
    pub fn is_met_when_stored(&self, release: Minor) -> bool {
        release >= self.library_since
    }
}

/// Continues a sentence that starts with the expression.
impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let first = Minor(self.library_since.0 + 1);
        write!(f, "uses {}, which Kubernetes takes in a new expression only from {first} on", self.what)
    }
}

/// `None` if every release has all that the expression uses. Its depth must have been checked.
pub(super) fn newest_need(tree: &IdedExpr) -> Option<Need> {
    let (own, parts): (Option<Need>, Vec<&IdedExpr>) = match &tree.expr {
        Expr::Call(call) => (need_of_call(call), call.target.as_deref().into_iter().chain(&call.args).collect()),
        Expr::Comprehension(each) => (
            each.iter_var2.as_ref().map(|_| Need::new("a comprehension with two variables", 32)),
            vec![&each.iter_range, &each.accu_init, &each.loop_cond, &each.loop_step, &each.result],
        ),
        Expr::List(list) => (None, list.elements.iter().collect()),
        Expr::Map(map) => {
            let parts = map.entries.iter().flat_map(|entry| match &entry.expr {
                EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
                EntryExpr::StructField(field) => vec![&field.value],
            });
            (None, parts.collect())
        }
        Expr::Select(select) => (None, vec![&select.operand]),
        Expr::Ident(_) | Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => return None,
    };
    parts.into_iter().filter_map(newest_need).chain(own).max_by_key(|need| need.library_since)
}

fn need_of_call(call: &CallExpr) -> Option<Need> {
    let name = call.func_name.as_str();
    let namespace = match call.target.as_deref().map(|target| &target.expr) {
        Some(Expr::Ident(word)) => word.as_str(),
        _ => "",
    };
    let full_name = format!("{namespace}.{name}");

    match name {
        operators::OPT_SELECT | operators::OPT_INDEX => Some(Need::new("an optional field, written with `?`", 28)),
        // The parser has replaced the macro with this call.
        "@sortByAssociatedKeys" => Some(Need::new("`sortBy`", 34)),
        _ if namespace == "format" && FORMATS.contains(&name) => Some(Need::new(format!("`{full_name}`"), 31)),
        _ => [full_name.as_str(), name].into_iter().find_map(|name| {
            let (minor, _) = FUNCTIONS.iter().find(|(_, names)| names.contains(&name))?;
            Some(Need::new(format!("`{name}`"), *minor))
        }),
    }
}
