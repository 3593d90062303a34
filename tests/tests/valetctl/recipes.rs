//! The tests beside the recipes.

use valet_tests::{recipes, repository, run, valetctl};

#[test]
fn every_recipe_has_a_test_that_passes() {
    let report = run(valetctl().args(["test", "examples", "-o", "json"]).current_dir(repository()), "");
    assert_eq!(report.code, 0, "{}{}", report.stdout, report.stderr);
    let cases = report.json()["cases"].as_array().unwrap().clone();
    for recipe in recipes() {
        let test = recipe.strip_prefix(repository()).unwrap().with_extension("test.yaml");
        assert!(cases.iter().any(|case| case["file"] == test.to_str().unwrap()), "no case in {}", test.display());
    }
}
