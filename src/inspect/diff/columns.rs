//! One column for an application that a hub names once for each cluster, as in `web-prod` and `web-dev`.

use crate::model::FastSet;

/// Takes the cluster's name off the start or end of each column, unless the rest is another column of that cluster.
pub(super) fn drop_cluster_name(cluster: &str, columns: Vec<&mut String>) {
    let prefix = format!("{cluster}-");
    let suffix = format!("-{cluster}");
    let mut taken: FastSet<String> = columns.iter().map(|column| column.to_string()).collect();
    for column in columns {
        let rest = column.strip_suffix(&suffix).or_else(|| column.strip_prefix(&prefix)).map(String::from);
        if let Some(rest) = rest.filter(|rest| !rest.is_empty() && taken.insert(rest.clone())) {
            *column = rest;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_applications_come_to_share_a_column() {
        let mut columns = ["web-prod", "prod-web", "db-prod", "db", "prod-api", "products"].map(String::from);
        drop_cluster_name("prod", columns.iter_mut().collect());
        assert_eq!(columns, ["web", "prod-web", "db-prod", "db", "api", "products"]);
    }
}
