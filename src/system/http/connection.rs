//! How a connection to one origin is made: directly or through a proxy, and with our own TLS settings on top.

use std::io::{Read, Write};
use std::sync::Arc;

use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, StreamOwned};
use ureq::http::Uri;
use ureq::unversioned::transport::{
    Buffers, ConnectProxyConnector, ConnectionDetails, Connector, LazyBuffers, NextTimeout, SocksConnector,
    TcpConnector, Transport, TransportAdapter,
};
use ureq::{Proxy, ProxyProtocol};

use super::{Address, Origin, basic, tls};
use crate::model::{Result, error};

/// The way to an origin.
#[derive(Clone)]
pub(super) enum Route {
    Direct,
    /// Through a SOCKS proxy, or an HTTP proxy's `CONNECT`.
    Tunnel(Proxy),
    /// The HTTP proxy gets the request itself. Go sends plain HTTP so, and most proxies tunnel only to port 443.
    Forwarded(Proxy),
}

impl Route {
    /// `proxy` is an address as in `HTTPS_PROXY`.
    pub fn to(origin: &Origin, proxy: Option<String>) -> Result<Route> {
        let Some(address) = proxy else { return Ok(Route::Direct) };
        // Go lets a SOCKS proxy look names up, since the client's own name server may not know them.
        let address = address.strip_prefix("socks5://").map_or(address.clone(), |rest| format!("socks5h://{rest}"));
        let unusable = || error!("the proxy for `{origin}` is not an `http://`, `https://` or `socks5://` address");

        let proxy = Proxy::new(&address).map_err(|_| unusable())?;
        match proxy.protocol() {
            ProxyProtocol::Http | ProxyProtocol::Https if !origin.is_secure => Ok(Route::Forwarded(proxy)),
            ProxyProtocol::Http | ProxyProtocol::Https | ProxyProtocol::Socks5h => Ok(Route::Tunnel(proxy)),
            _ => Err(unusable()),
        }
    }

    /// Whether the connection to the proxy needs TLS of its own.
    pub fn has_secure_proxy(&self) -> bool {
        matches!(self, Route::Tunnel(proxy) | Route::Forwarded(proxy) if proxy.protocol() == ProxyProtocol::Https)
    }

    /// The proxy that ureq must open a tunnel through.
    pub fn tunnel(&self) -> Option<Proxy> {
        if let Route::Tunnel(proxy) = self { Some(proxy.clone()) } else { None }
    }

    /// Starts a request for an address on this route's origin.
    pub fn request_for(&self, address: &Address) -> Result<ureq::http::request::Builder> {
        let builder = ureq::http::Request::builder();
        let uri = address.uri()?;
        let Route::Forwarded(proxy) = self else { return Ok(builder.uri(uri)) };

        // ureq connects to the host of the request's address, so that must be the proxy's.
        let scheme = if self.has_secure_proxy() { "https" } else { "http" };
        let target = uri.path_and_query().map_or("/", |target| target.as_str());
        let at_proxy = format!("{scheme}://{}:{}{target}", proxy.host(), proxy.port());
        let builder = builder.uri(at_proxy).header("host", address.origin.to_string());

        let Some(user) = proxy.username() else { return Ok(builder) };
        let login = format!("{user}:{}", proxy.password().unwrap_or_default());
        Ok(builder.header("proxy-authorization", basic(login.as_bytes())))
    }
}

/// The last step in making a connection, once the socket or the tunnel is open.
#[derive(Debug)]
pub(super) struct Finisher {
    /// Absent if neither the origin nor the proxy needs TLS.
    tls: Option<Arc<ClientConfig>>,
    /// The origin's host, and the name that its certificate must have in place of that.
    renamed: Option<(String, ServerName<'static>)>,
    /// The origin as `http://host`, if the requests are forwarded.
    forwarded_to: Option<String>,
}

/// All the steps that make a connection to `origin`.
pub(super) fn connector(
    origin: &Origin,
    route: &Route,
    tls: Option<Arc<ClientConfig>>,
    server_name: Option<&str>,
) -> Result<impl Connector + use<>> {
    let finisher = Finisher {
        tls,
        renamed: server_name.map(tls::server_name).transpose()?.map(|name| (origin.host.clone(), name)),
        forwarded_to: matches!(route, Route::Forwarded(_)).then(|| format!("http://{origin}")),
    };
    let tunnel = ().chain(SocksConnector::default()).chain(ConnectProxyConnector::default());
    Ok(tunnel.chain(TcpConnector::default()).chain(finisher))
}

impl<In: Transport> Connector<In> for Finisher {
    type Out = Box<dyn Transport>;

    fn connect(&self, details: &ConnectionDetails<'_>, open: Option<In>) -> Result<Option<Self::Out>, ureq::Error> {
        let Some(open) = open else { return Ok(None) };
        let mut transport: Box<dyn Transport> = Box::new(open);

        if details.needs_tls() {
            let config = self.tls.clone().expect("a client has TLS settings for every secure origin and proxy");
            let mut session =
                ClientConnection::new(config, self.name_for(details.uri)?).map_err(std::io::Error::other)?;
            let mut socket = TransportAdapter::new(transport, details.current_time.clone());
            socket.set_timeout(details.timeout);
            session.complete_io(&mut socket)?;

            let buffers = LazyBuffers::new(details.config.input_buffer_size(), details.config.output_buffer_size());
            transport = Box::new(Encrypted { buffers, stream: StreamOwned::new(session, socket) });
        }
        if let Some(origin) = self.forwarded_to.clone() {
            transport = Box::new(Forwarding { inner: transport, origin, is_inside_request: false });
        }
        Ok(Some(transport))
    }
}

impl Finisher {
    fn name_for(&self, uri: &Uri) -> Result<ServerName<'static>, ureq::Error> {
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        match &self.renamed {
            Some((own, name)) if own == host => Ok(name.clone()),
            _ => ServerName::try_from(host.to_owned()).map_err(|cause| std::io::Error::other(cause).into()),
        }
    }
}

/// A connection with TLS.
struct Encrypted {
    buffers: LazyBuffers,
    stream: StreamOwned<ClientConnection, TransportAdapter>,
}

impl std::fmt::Debug for Encrypted {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("TLS")
    }
}

impl Transport for Encrypted {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        self.stream.sock.set_timeout(timeout);
        Ok(self.stream.write_all(&self.buffers.output()[..amount])?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        self.stream.sock.set_timeout(timeout);
        let count = self.stream.read(self.buffers.input_append_buf())?;
        self.buffers.input_appended(count);
        Ok(count > 0)
    }

    fn is_open(&mut self) -> bool {
        self.stream.sock.get_mut().is_open()
    }

    fn is_tls(&self) -> bool {
        true
    }
}

/// A connection to a proxy that turns each `GET /path` into `GET http://host/path`, which ureq cannot write.
#[derive(Debug)]
struct Forwarding {
    inner: Box<dyn Transport>,
    origin: String,
    /// The first line has been sent, and the answer has not been waited for yet.
    is_inside_request: bool,
}

impl Transport for Forwarding {
    fn buffers(&mut self) -> &mut dyn Buffers {
        self.inner.buffers()
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        if std::mem::replace(&mut self.is_inside_request, true) {
            return self.inner.transmit_output(amount, timeout);
        }
        let output = self.inner.buffers().output();
        let (method, rest) = output[..amount].split_at(memchr::memchr(b'/', &output[..amount]).unwrap_or(0));
        let rewritten = [method, self.origin.as_bytes(), rest].concat();

        for part in rewritten.chunks(output.len()) {
            self.inner.buffers().output()[..part.len()].copy_from_slice(part);
            self.inner.transmit_output(part.len(), timeout)?;
        }
        Ok(())
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        self.is_inside_request = false;
        self.inner.await_input(timeout)
    }

    fn is_open(&mut self) -> bool {
        self.inner.is_open()
    }

    fn is_tls(&self) -> bool {
        self.inner.is_tls()
    }
}
