//! The server for editors, which speaks the Language Server Protocol. `docs/editor.md` describes what it offers.
//!
//! It keeps the text of the open files and nothing else for long. After each edit it opens the repository anew with
//! that text, as a command would, so no cache can be stale and the memory stays flat.

mod cursor;
mod protocol;
mod questions;

use std::path::{Path, PathBuf};

use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use serde_json::{Value as Json, json};

use self::cursor::Cursor;
use self::questions::Analysis;
use crate::fleet::{Fleet, Member};
use crate::inspect::lint::Report;
use crate::model::{FastMap, OrderedMap, Result, Source, error, panics};
use crate::system::unsaved::{Unsaved, real_path, repository_of};

/// How the server opens and checks a repository, which depends on the flags that it was started with.
pub trait Project {
    /// The fleet in `folder`. It traces, and reveals no secrets.
    fn open(&self, folder: &Path, unsaved: Unsaved) -> Result<Fleet>;
    /// The clusters to answer for.
    fn members(&self, fleet: &Fleet) -> Result<Vec<Member>>;
    fn lint(&self, fleet: &Fleet) -> Result<Report>;
}

/// A file that is open in the editor.
struct OpenFile {
    /// As the editor spells it.
    uri: String,
    text: String,
}

struct Server<'a> {
    connection: &'a Connection,
    project: &'a dyn Project,
    /// The editor's own folder, for a file that lies in no repository.
    workspace: Option<PathBuf>,
    files: FastMap<PathBuf, OpenFile>,
    /// The repositories whose findings are out of date, each with the file that was touched last.
    stale: OrderedMap<PathBuf, PathBuf>,
    /// For each repository, the files that the editor shows findings in.
    published: FastMap<PathBuf, Vec<PathBuf>>,
    /// The repository that was asked about last, while nothing has changed.
    analysis: Option<(PathBuf, Analysis)>,
}

/// Serves one editor over standard input and output, until it says goodbye.
pub fn serve(project: &dyn Project) -> Result<()> {
    let (connection, threads) = Connection::stdio();
    let broken = |cause: &dyn std::fmt::Display| error!("the editor does not follow the protocol: {cause}");
    let (id, parameters) = connection.initialize_start().map_err(|cause| broken(&cause))?;
    connection.initialize_finish(id, protocol::capabilities()).map_err(|cause| broken(&cause))?;

    let mut server = Server {
        connection: &connection,
        project,
        workspace: parameters["rootUri"].as_str().and_then(file_at),
        files: FastMap::default(),
        stale: OrderedMap::default(),
        published: FastMap::default(),
        analysis: None,
    };
    for message in &connection.receiver {
        match message {
            Message::Request(request) if connection.handle_shutdown(&request).map_err(|cause| broken(&cause))? => break,
            Message::Request(request) => server.answer(request),
            Message::Notification(notification) => server.note_change(&notification),
            Message::Response(_) => {}
        }
        // While the user types faster than a check runs, only the latest text is checked.
        if connection.receiver.is_empty() {
            server.publish();
        }
    }

    drop(server);
    drop(connection);
    threads.join().map_err(|cause| broken(&cause))
}

/// The path that a URI names, without links, so that each file has one name.
fn file_at(uri: &str) -> Option<PathBuf> {
    protocol::path_of(uri).map(|path| real_path(&path))
}

impl Server<'_> {
    /// An editor that has gone away ends the loop of messages, so a failure here needs nothing more.
    fn send(&self, message: impl Into<Message>) {
        _ = self.connection.sender.send(message.into());
    }

    fn repository(&self, file: &Path) -> Option<PathBuf> {
        let workspace = self.workspace.as_deref().filter(|folder| file.starts_with(folder));
        repository_of(file).or(workspace).map(Path::to_owned)
    }

    fn unsaved(&self) -> Unsaved {
        self.files.iter().map(|(path, file)| (path.clone(), file.text.clone().into())).collect()
    }

    fn uri(&self, path: &Path) -> String {
        self.files.get(path).map_or_else(|| protocol::uri_of(path), |file| file.uri.clone())
    }

    /// Drops all that was read from files. No span outlives this, so the texts that spans name can go too.
    fn forget(&mut self) {
        self.analysis = None;
        Source::forget_all();
    }

    /// Takes in the new text of a file, and marks its repository for another check.
    fn note_change(&mut self, Notification { method, params }: &Notification) {
        let uri = params["textDocument"]["uri"].as_str().or(params["changes"][0]["uri"].as_str()).unwrap_or_default();
        let Some(path) = file_at(uri) else { return };
        let text = match method.as_str() {
            "textDocument/didOpen" => params["textDocument"]["text"].as_str(),
            "textDocument/didChange" => {
                params["contentChanges"].as_array().and_then(|changes| changes.last()?["text"].as_str())
            }
            "textDocument/didClose" => {
                self.files.remove(&path);
                None
            }
            "textDocument/didSave" | "workspace/didChangeWatchedFiles" => None,
            _ => return,
        };
        if let Some(text) = text {
            self.files.insert(path.clone(), OpenFile { uri: uri.to_owned(), text: text.to_owned() });
        }

        self.forget();
        if let Some(repository) = self.repository(&path) {
            self.stale.insert(repository, path);
        }
    }

    /// Sends the findings of each repository that has changed.
    fn publish(&mut self) {
        for (repository, touched) in std::mem::take(&mut self.stale) {
            let report = panics::catch(|| self.project.lint(&self.project.open(&repository, self.unsaved())?));
            let mut by_file = protocol::diagnostics(report, &touched);
            let shown = self.published.insert(repository, by_file.keys().cloned().collect()).unwrap_or_default();

            // The file that was touched always gets an answer, so that an editor can tell that the check is over.
            for file in shown.into_iter().chain([touched]) {
                by_file.entry(file).or_default();
            }
            for (file, diagnostics) in by_file {
                let parameters = json!({"uri": self.uri(&file), "diagnostics": diagnostics});
                self.send(Notification::new("textDocument/publishDiagnostics".into(), parameters));
            }
        }
    }

    fn answer(&mut self, Request { id, method, params }: Request) {
        let Some(question) = method.strip_prefix("textDocument/").filter(|name| questions::ALL.contains(name)) else {
            return self.send(Response::new_err(
                id,
                ErrorCode::MethodNotFound as i32,
                format!("there is no method `{method}`"),
            ));
        };
        // A repository that cannot be read has no answers. Its findings say why.
        let answer = panics::catch(|| self.answer_about_file(question, &params)).unwrap_or_default();
        self.send(Response::new_ok(id, answer));
    }

    fn answer_about_file(&mut self, question: &str, parameters: &Json) -> Result<Json> {
        let path = parameters["textDocument"]["uri"].as_str().and_then(file_at);
        let found = path.and_then(|path| Some((self.repository(&path)?, self.files.get(&path)?.text.clone(), path)));
        let Some((repository, text, path)) = found else { return Ok(Json::Null) };
        let cursor = Cursor::new(&path, &text, protocol::offset_of(&text, &parameters["position"]));

        if question == "completion" {
            // A line that is half written may keep the whole file from being read.
            let mut unsaved = self.unsaved();
            match cursor.text_without_line() {
                Some(text) => unsaved.insert(path.clone(), text.into()),
                None => unsaved.remove(&path),
            };
            return Ok(Analysis::of(self.project, &repository, unsaved)?.completion(&cursor));
        }

        let analysis = match self.analysis.take().filter(|(known, _)| *known == repository) {
            Some((_, analysis)) => analysis,
            None => Analysis::of(self.project, &repository, self.unsaved())?,
        };
        let answer = match question {
            "hover" => analysis.hover(&cursor),
            "definition" => protocol::locations(analysis.definitions(&cursor), &|path| self.uri(path)),
            _ => protocol::locations(analysis.references(&cursor), &|path| self.uri(path)),
        };
        self.analysis = Some((repository, analysis));
        Ok(answer)
    }
}
