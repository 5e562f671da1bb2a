//! A web server on a free loopback port, which answers as a test says, well or badly.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// With the query.
    pub path: String,
    headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

impl Request {
    /// Empty if absent.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }
}

pub struct Reply {
    status: u16,
    headers: String,
    body: Vec<u8>,
    ending: Ending,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Whole,
    /// No length is announced: the end of the connection ends the body.
    Unannounced,
    /// Half of the body is sent, and the connection closed.
    CutOff,
    /// Half of the body is sent, and then nothing until the client leaves.
    Stalled,
}

impl Reply {
    pub fn ok(body: impl Into<Vec<u8>>) -> Reply {
        Reply { status: 200, headers: String::new(), body: body.into(), ending: Ending::Whole }
    }

    pub fn status(status: u16) -> Reply {
        Reply { status, ..Reply::ok("") }
    }

    pub fn redirect(location: &str) -> Reply {
        Reply::status(302).header("location", location)
    }

    /// The file at the request's path, as a static server gives it.
    pub fn file(folder: &Path, request: &Request) -> Reply {
        let path = request.path.split('?').next().unwrap();
        fs::read(folder.join(&path[1..])).map_or_else(|_| Reply::status(404), Reply::ok)
    }

    pub fn header(self, name: &str, value: &str) -> Reply {
        Reply { headers: format!("{}{name}: {value}\r\n", self.headers), ..self }
    }

    pub fn ending(self, ending: Ending) -> Reply {
        Reply { ending, ..self }
    }
}

/// One way to answer, in a table of them.
pub type Answer = fn() -> Reply;
type Handler = dyn Fn(&Request) -> Reply + Send + Sync;

pub struct Web {
    /// Such as `127.0.0.1:4000`.
    pub host: String,
    pub url: String,
    shared: Arc<Shared>,
}

struct Shared {
    handler: Box<Handler>,
    requests: Mutex<Vec<Request>>,
    is_stopped: AtomicBool,
}

impl Web {
    pub fn start(handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Web {
        Web::listen(None, Box::new(handler))
    }

    pub fn serving(folder: impl Into<PathBuf>) -> Web {
        let folder = folder.into();
        Web::start(move |request| Reply::file(&folder, request))
    }

    /// `pem` holds the server's certificate and its key.
    #[cfg_attr(windows, allow(dead_code, reason = "the tests that use it need Unix"))]
    pub fn with_tls(pem: &[u8], handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Web {
        let chain = CertificateDer::pem_slice_iter(pem).map(Result::unwrap).collect();
        #[expect(deprecated, reason = "the program uses this provider too")]
        let config = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let config = config.with_single_cert(chain, PrivateKeyDer::from_pem_slice(pem).unwrap()).unwrap();
        Web::listen(Some(Arc::new(config)), Box::new(handler))
    }

    fn listen(tls: Option<Arc<ServerConfig>>, handler: Box<Handler>) -> Web {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let host = listener.local_addr().unwrap().to_string();
        let shared = Arc::new(Shared { handler, requests: Mutex::default(), is_stopped: AtomicBool::new(false) });
        let web = Web { url: format!("http{}://{host}", if tls.is_some() { "s" } else { "" }), host, shared };
        let shared = web.shared.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten().filter(|_| !shared.is_stopped.load(Ordering::SeqCst)) {
                let (shared, tls) = (shared.clone(), tls.clone());
                thread::spawn(move || match tls {
                    Some(config) => shared.answer(StreamOwned::new(ServerConnection::new(config).unwrap(), stream)),
                    None => shared.answer(stream),
                });
            }
        });
        web
    }

    /// From now on each connection is dropped. The port stays taken, so that no other test's server gets it.
    pub fn stop(&self) {
        self.shared.is_stopped.store(true, Ordering::SeqCst);
    }

    /// The requests since the last call.
    pub fn requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.shared.requests.lock().unwrap())
    }

    /// Their paths.
    pub fn paths(&self) -> Vec<String> {
        self.requests().into_iter().map(|request| request.path).collect()
    }
}

impl Shared {
    fn answer(&self, stream: impl Read + Write) -> Option<()> {
        let mut stream = BufReader::new(stream);
        // A TLS greeting starts with no letter.
        stream.fill_buf().ok()?.first().filter(|first| first.is_ascii_uppercase())?;
        let head: Vec<String> =
            stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let mut words = head.first()?.split(' ').map(String::from);
        let headers = head.iter().filter_map(|line| line.split_once(": "));
        let headers = headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
        let mut request = Request { method: words.next()?, path: words.next()?, headers, body: Vec::new() };
        request.body.resize(request.header("content-length").parse().unwrap_or(0), 0);
        stream.read_exact(&mut request.body).ok()?;
        self.requests.lock().unwrap().push(request.clone());

        let Reply { status, mut headers, mut body, ending } = (self.handler)(&request);
        if ending != Ending::Unannounced {
            headers += &format!("content-length: {}\r\n", body.len());
        }
        body.truncate(match ending {
            _ if request.method == "HEAD" => 0,
            Ending::CutOff | Ending::Stalled => body.len() / 2,
            _ => body.len(),
        });
        let head = format!("HTTP/1.1 {status} \r\nconnection: close\r\n{headers}\r\n");
        stream.get_mut().write_all(&[head.as_bytes(), &body].concat()).and_then(|()| stream.get_mut().flush()).ok()?;
        (ending == Ending::Stalled).then(|| drop(stream.read_to_end(&mut Vec::new())))
    }
}
