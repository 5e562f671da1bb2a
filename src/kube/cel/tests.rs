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

/// The real server of `tests/real/admission.rs` is of 1.34, and confirms that it refuses each line in a new policy.
#[test]
fn the_list_extension_is_there_from_1_35_on() {
    for line in include_str!("../../../tests/admission/true-from-1.35.txt").lines() {
        assert!(matches!(run(line), Ok(true)), "{line}: {:?}", run(line));
        assert_eq!(first_release_for(line), 35, "{line}");
    }
}

fn first_release_for(source: &str) -> u16 {
    let expression = Expression::compile(source).unwrap();
    (25..).find(|minor| expression.too_new_for(Minor(*minor)).is_none()).unwrap()
}

#[test]
fn an_expression_needs_the_release_after_that_of_its_newest_library() {
    for (source, first) in [
        ("a.sort == b.format && a.all(format, format.startsWith('x')) && a.isSorted()", 25),
        ("a.?b.orValue(1) == 1", 29),
        ("a.all(b, {'c': [quantity(b)]}.c[0].isInteger())", 29),
        ("sets.contains(a, b) && a.contains('x')", 30),
        ("'%s'.format([a]) == isQuantity(a)", 30),
        ("isIP(a)", 31),
        ("format.uuid().validate(a).hasValue()", 32),
        ("a.all(key, value, isCIDR(key))", 33),
        ("isSemver(a)", 34),
    ] {
        assert_eq!(first_release_for(source), first, "{source}");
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
