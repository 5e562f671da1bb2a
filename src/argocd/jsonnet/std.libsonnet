// Added to rsjsonnet's `std` for each file, where go-jsonnet differs. `library.rs` has the native functions.
local items(list) = if std.isString(list) then std.stringChars(list) else list;
local flag(value) = assert std.isBoolean(value) : 'a boolean is needed, not ' + std.type(value); value;

{
  parseYaml(str):: std.parseJson(std.native('yamlToJson')(str)),

  // These take a string for its characters.
  foldl(func, arr, init):: std.foldl(func, items(arr), init),
  foldr(func, arr, init):: std.foldr(func, items(arr), init),

  // A call can name its arguments, so the names must be the same.
  escapeStringBash(str_):: std.escapeStringBash(str_),
  escapeStringDollars(str_):: std.escapeStringDollars(str_),
  escapeStringJson(str_):: std.escapeStringJson(str_),
  escapeStringXML(str_):: std.escapeStringXML(str_),
  exp(x):: std.exp(x),
  exponent(x):: std.exponent(x),
  find(value, arr):: std.find(value, arr),
  log(x):: std.log(x),
  mantissa(x):: std.mantissa(x),
  md5(s):: std.md5(s),

  // These refuse more.
  strReplace(str, from, to)::
    assert from != '' : '`std.strReplace` cannot replace the empty string';
    std.strReplace(str, from, to),
  xor(x, y):: flag(x) != flag(y),
  xnor(x, y):: flag(x) == flag(y),
}
