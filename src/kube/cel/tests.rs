use super::*;

fn run(source: &str) -> Result<bool, Failure> {
    let mut variables = Variables::new();
    variables.set("set", Data::unordered_list(["a", "b"].map(Data::text)));
    variables.set("empty", Data::map([]));
    Expression::compile(source).unwrap().test(&variables, &Budget::for_object())
}

/// `tests/real/admission.rs` has a real server confirm the same lines.
#[test]
fn the_libraries_of_kubernetes_are_there() {
    for line in include_str!("../../../tests/admission/true-expressions.txt").lines() {
        assert!(matches!(run(line), Ok(true)), "{line}: {:?}", run(line));
    }
}

#[test]
fn a_set_has_no_order_and_is_a_list_otherwise() {
    assert!(run("set == ['b', 'a'] && set != ['a'] && set[1] == 'b' && size(set + set) == 4 && 'a' in set").unwrap());
    assert!(run("set.all(one, one < 'c') && set.join('-') == 'a-b' && set.isSorted()").unwrap());
}

#[test]
fn only_a_failure_that_the_server_shares_is_an_error() {
    assert!(matches!(run("empty.absent == 1"), Err(Failure::Error(_))));
    assert!(matches!(run("quantity('1GB').isInteger()"), Err(Failure::Error(_))));
    assert!(matches!(run("authorizer.path('/').check('get').allowed()"), Err(Failure::Unsupported(_))));
    assert!(matches!(run("'text'"), Err(Failure::Unsupported(_))));
}

#[test]
fn runaway_expressions_meet_the_cost_limit() {
    let doubled =
        (0..8).fold("size(s) > 0".to_owned(), |inner, _| format!("[s + s + s + s + s + s + s + s].all(s, {inner})"));
    let runaways = [
        "lists.range(10000).all(a, lists.range(10000).all(b, true)) || true".to_owned(),
        format!("['0123456789'].all(s, {doubled})"),
        "[lists.range(9000).map(n, 'x').join()].all(s, size(s.replace('', s).replace('', s)) > 0)".to_owned(),
        "size(lists.range(90000).distinct()) > 0".to_owned(),
    ];
    for source in runaways {
        assert!(matches!(run(&source), Err(Failure::Unsupported(cause)) if cause.contains("cost limit")), "{source}");
    }
}

/// These are not among the shared lines, because the 1.34 server of the tests refuses them in a new policy.
#[test]
fn the_list_extension_is_known() {
    let sources = [
        "[3, 1, 1].distinct().sort() == [1, 3]",
        "[[1], [2]].flatten().reverse() == [2, 1]",
        "lists.range(3).slice(1, 3) == [1, 2]",
    ];
    for source in sources {
        assert!(matches!(run(source), Ok(true)), "{source}");
    }
}

#[test]
fn malformed_expressions_are_errors() {
    let chain = format!("1{}", " + 1".repeat(20_000));
    for source in ["", "a +", "'open", "a.(b)", "[1, 2].all(1, 2)", &"(".repeat(50_000), &chain, &"a".repeat(200_000)] {
        let outcome = crate::model::parallel::on_own_thread(|| Ok(Expression::compile(source).is_err()));
        assert!(outcome.unwrap(), "{}", &source[..source.len().min(30)]);
    }
}
