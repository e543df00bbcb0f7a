//! Holds the table of fields in `docs/api.md` to the fields' declaration.

use std::collections::BTreeMap;

use ebbtide::wire::DrainRequest;

const PAGE: &str = include_str!("../../docs/api.md");

/// Each field with its default. A cell with no code in it, such as "all pods", says that the field has no default.
fn documented_defaults() -> BTreeMap<String, Option<String>> {
    let section = PAGE.split("\n## ").find(|section| section.starts_with("The request\n")).unwrap();
    let rows = section.lines().filter(|line| line.starts_with("| `"));
    let plain = |cell: &str| cell.trim().replace(['`', '"'], "");
    rows.map(|row| row.split('|').collect::<Vec<_>>())
        .map(|cells| (plain(cells[1]), cells[2].contains('`').then(|| plain(cells[2]))))
        .collect()
}

#[test]
fn the_docs_list_every_field_of_a_request_with_its_default() {
    let declared = DrainRequest::fields().into_iter().map(|field| (field.path(), field.default_text()));
    assert_eq!(documented_defaults(), declared.collect());
}
