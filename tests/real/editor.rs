//! `pattern lsp` in a real Neovim, which is set up with the very lines that the docs give.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::output_of;
use crate::diff::{assert_holds, shop};
use crate::sandbox::project;

/// Misspells a key, mends it, and asks about it. It prints what the editor got.
const SESSION: &str = r#"
vim.cmd.edit("values/values-hub.yaml")
local function wait(condition) assert(vim.wait(60000, condition, 20), "the server did not answer") end
local function type_in(text) vim.api.nvim_buf_set_lines(0, 17, 18, true, { text }) end
local function ask(method)
  local at = { textDocument = { uri = vim.uri_from_bufnr(0) }, position = { line = 17, character = 4 } }
  return select(2, next(vim.lsp.buf_request_sync(0, "textDocument/" .. method, at, 60000))).result
end

wait(function() return #vim.lsp.get_clients({ bufnr = 0 }) > 0 end)
type_in("  replcas: 5")
wait(function() return #vim.diagnostic.get(0) > 0 end)
io.write("finding in line ", vim.diagnostic.get(0)[1].lnum + 1, ": ", vim.diagnostic.get(0)[1].message, "\n")
type_in("  replicas: 5")
wait(function() return #vim.diagnostic.get(0) == 0 end)

io.write(ask("hover").contents.value, "\n")
for _, method in ipairs({ "definition", "references" }) do
  local item = vim.lsp.util.locations_to_items(ask(method), "utf-16")[1]
  io.write(method, ": ", vim.trim(item.text), "\n")
end
for _, item in ipairs(ask("completion")) do io.write("completion: ", item.label, "\n") end
"#;

#[test]
#[ignore = "needs nvim"]
fn neovim_shows_findings_and_gets_its_answers() {
    let page = fs::read_to_string(project("docs/editor.md")).unwrap();
    let set_up = page.split_once("```lua\n").unwrap().1.split_once("```").unwrap().0;
    let sandbox = shop();
    sandbox.write(".git/session.lua", format!("vim.cmd('filetype on')\n{set_up}{SESSION}"));

    let programs = Path::new(env!("CARGO_BIN_EXE_pattern")).parent().unwrap();
    let mut neovim = Command::new("nvim");
    neovim.env_clear().env("HOME", sandbox.path().join(".git")).current_dir(sandbox.path());
    neovim.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
    assert_holds(
        &output_of(&mut neovim, ["--headless", "--clean", "-l", ".git/session.lua"]),
        &[
            "finding in line 18: ",
            "`5` from `values/values-hub.yaml:18` on `hub`",
            "definition: replicas: 1\n",
            "references: replicas: {{ .Values.storefront.replicas }}\n",
            "completion: ingressClass\n",
        ],
    );
}
