//! Words for rsjsonnet's errors, which it gives as data alone. Each function also picks the span to point at.

use rsjsonnet_lang::lexer::LexError;
use rsjsonnet_lang::parser::{ActualToken, ExpectedToken, ParseError};
use rsjsonnet_lang::program::{AnalyzeError, EvalErrorKind, EvalErrorValueType, EvalStackTraceItem, LoadError};
use rsjsonnet_lang::span::SpanId;

/// Why a text is no valid program.
pub fn of_syntax(failure: &LoadError) -> (String, SpanId) {
    match failure {
        LoadError::Lex(failure) => {
            let (message, span) = of_token(failure);
            (message.to_owned(), span)
        }
        LoadError::Parse(ParseError::Expected { span, expected, instead }) => {
            let message = match (expected.contains(&ExpectedToken::Expr), instead) {
                (true, _) => "an expression is missing here",
                (false, ActualToken::EndOfFile) => "the file ends too early: a closing bracket or a `;` is missing",
                (false, _) => "this cannot stand here: a `,`, a `;`, a `:` or a bracket may be missing before it",
            };
            (message.to_owned(), *span)
        }
        LoadError::Analyze(failure) => of_names(failure),
    }
}

fn of_token(failure: &LexError) -> (&'static str, SpanId) {
    use LexError::*;
    match *failure {
        InvalidChar { span, .. } => ("this character has no meaning outside a string", span),
        InvalidUtf8 { span, .. } => ("the text is not UTF-8", span),
        UnfinishedMultilineComment { span } => ("the comment has no `*/`", span),
        LeadingZeroInNumber { span } => ("a number cannot start with 0", span),
        MissingFracDigits { span } | MissingExpDigits { span } | MissingDigitAfterUnderscore { span } => {
            ("the number lacks a digit", span)
        }
        ExpOverflow { span } => ("the exponent is too large", span),
        InvalidEscapeInString { span, .. } => ("there is no such escape; write `\\\\` for a backslash", span),
        IncompleteUnicodeEscape { span } => ("`\\u` needs four hexadecimal digits", span),
        InvalidUtf16EscapeSequence { span, .. } => ("the escape is half of a surrogate pair", span),
        UnfinishedString { span } => ("the string has no closing quote", span),
        MissingLineBreakAfterTextBlockStart { span } => ("`|||` must be the last thing on its line", span),
        MissingWhitespaceTextBlockStart { span } => ("the first line of a text block must be indented", span),
        InvalidTextBlockTermination { span } => ("the text block does not end with `|||`", span),
    }
}

fn of_names(failure: &AnalyzeError) -> (String, SpanId) {
    use AnalyzeError::*;
    match failure {
        UnknownVariable { span, name } => (format!("there is no variable `{name}`"), *span),
        SelfOutsideObject { self_span: span }
        | SuperOutsideObject { super_span: span }
        | DollarOutsideObject { dollar_span: span } => ("this has a meaning only inside an object".into(), *span),
        RepeatedLocalName { repeated_span, name, .. }
        | RepeatedFieldName { repeated_span, name, .. }
        | RepeatedParamName { repeated_span, name, .. } => (format!("`{name}` is defined twice"), *repeated_span),
        PositionalArgAfterNamed { arg_span } => ("an argument without a name follows a named one".into(), *arg_span),
        TextBlockAsImportPath { span } | ComputedImportPath { span } => {
            ("the path of an import must be a quoted string".into(), *span)
        }
    }
}

/// Why a valid program failed.
pub fn of_evaluation(failure: &EvalErrorKind) -> (String, Option<SpanId>) {
    use EvalErrorKind::*;
    let mismatch = |what: &str, wanted: &str, found: &EvalErrorValueType, span: &SpanId| {
        (format!("{what} must be {wanted}, and is {}", describe(found)), Some(*span))
    };
    match failure {
        StackOverflow => ("stack overflow: the calls nest too deeply".into(), None),
        InfiniteRecursion => ("a value is defined by itself".into(), None),

        InvalidIndexedType { span, got_type } => {
            mismatch("what is indexed", "an object, an array or a string", got_type, span)
        }
        InvalidSlicedType { span, got_type } => mismatch("what is sliced", "an array or a string", got_type, span),
        SliceIndexOrStepIsNotNumber { span, got_type }
        | StringIndexIsNotNumber { span, got_type }
        | ArrayIndexIsNotNumber { span, got_type } => mismatch("the index", "a number", got_type, span),
        ObjectIndexIsNotString { span, got_type } | FieldNameIsNotString { span, got_type } => {
            mismatch("the name of a field", "a string", got_type, span)
        }
        ForSpecValueIsNotArray { span, got_type } => mismatch("what `for` goes through", "an array", got_type, span),
        CondIsNotBool { span, got_type } => mismatch("the condition", "a boolean", got_type, span),

        NumericIndexIsNotValid { span, index } => (format!("`{index}` is no valid index"), Some(*span)),
        NumericIndexOutOfRange { span, index, length } => {
            (format!("the index {index} is out of range, as the length is {length}"), Some(*span))
        }
        RepeatedFieldName { span, name } => (format!("the field `{name}` is defined twice"), Some(*span)),
        UnknownObjectField { span, field_name } => (format!("there is no field `{field_name}`"), Some(*span)),
        FieldOfNonObject { span } => ("only an object has fields".into(), Some(*span)),
        SuperWithoutSuperObject { span } => ("this object extends no other, so it has no `super`".into(), Some(*span)),

        CalleeIsNotFunction { span, got_type } => (format!("{} cannot be called", describe(got_type)), *span),
        TooManyCallArgs { span, num_params } => (format!("too many arguments: the most is {num_params}"), *span),
        UnknownCallParam { span, param_name } => (format!("the function has no parameter `{param_name}`"), *span),
        RepeatedCallParam { span, param_name } => (format!("the argument `{param_name}` is given twice"), *span),
        CallParamNotBound { span, param_name } => (format!("the argument `{param_name}` is missing"), *span),
        NativeCallFailed => ("a native function failed".into(), None),
        InvalidStdFuncArgType { func_name, arg_index, expected_types, got_type } => {
            let wanted = expected_types.iter().map(describe).collect::<Vec<_>>().join(" or ");
            let position = arg_index + 1;
            (format!("argument {position} of `std.{func_name}` must be {wanted}, and is {}", describe(got_type)), None)
        }

        InvalidUnaryOpType { span, rhs_type, .. } => {
            (format!("the operator does not take {}", describe(rhs_type)), Some(*span))
        }
        InvalidBinaryOpTypes { span, lhs_type, rhs_type, .. } => {
            (format!("the operator does not take {} and {}", describe(lhs_type), describe(rhs_type)), *span)
        }
        NumberNotBitwiseSafe { span } => ("the number is too large for a bitwise operator".into(), *span),
        NumberOverflow { span } => ("the number is too large".into(), *span),
        NumberNan { span } => ("the result is not a number".into(), *span),
        DivByZero { span } => ("division by zero".into(), *span),
        ShiftByNegative { span } => ("a shift cannot be negative".into(), *span),

        CompareNullInequality | CompareBooleanInequality | CompareObjectInequality => {
            ("only numbers, strings and arrays have an order".into(), None)
        }
        CompareFunctions => ("functions cannot be compared".into(), None),
        CompareDifferentTypesInequality { lhs_type, rhs_type } => {
            (format!("{} cannot be compared with {}", describe(lhs_type), describe(rhs_type)), None)
        }
        PrimitiveEqualsNonPrimitive { got_type } => {
            (format!("`std.primitiveEquals` does not take {}", describe(got_type)), None)
        }

        AssertFailed { span, message } => (message.clone().unwrap_or("an assertion failed".into()), Some(*span)),
        AssertEqualFailed { lhs, rhs } => (format!("an assertion failed: {lhs} is not {rhs}"), None),
        ExplicitError { span, message } => (message.clone(), Some(*span)),
        ImportFailed { span, path } => (format!("cannot import `{path}`"), Some(*span)),
        UnknownExtVar { name } => (format!("`jsonnet.extVars` has no variable `{name}`"), None),
        ManifestFunction => ("a function cannot be part of the result".into(), None),
        Other { span, message } => (message.clone(), *span),
    }
}

/// One step on the way to a failure.
pub fn of_frame(frame: &EvalStackTraceItem) -> (String, Option<SpanId>) {
    use EvalStackTraceItem::*;
    match frame {
        Expr { span } => ("an expression".into(), Some(*span)),
        Call { span, name: Some(name) } => (format!("the call of `{name}`"), *span),
        Call { span, name: None } => ("a call".into(), *span),
        Variable { span, name } => (format!("the variable `{name}`"), Some(*span)),
        ArrayItem { span, index } => (format!("item {index}"), *span),
        ObjectField { span, name } => (format!("the field `{name}`"), *span),
        CompareArrayItem { index } | ManifestArrayItem { index } => (format!("item {index}"), None),
        CompareObjectField { name } | ManifestObjectField { name } => (format!("the field `{name}`"), None),
        Import { span } => ("an import".into(), Some(*span)),
    }
}

fn describe(kind: &EvalErrorValueType) -> &'static str {
    match kind {
        EvalErrorValueType::Null => "null",
        EvalErrorValueType::Bool => "a boolean",
        EvalErrorValueType::Number => "a number",
        EvalErrorValueType::String => "a string",
        EvalErrorValueType::Array => "an array",
        EvalErrorValueType::Object => "an object",
        EvalErrorValueType::Function => "a function",
    }
}
