//! What a company's network puts in the way: a private certificate authority, and a proxy. Both
//! connect only to loopback.

use std::io;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs::default_provider;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;

use crate::http::lock;

/// The `user:password` that the proxy demands.
pub const PROXY_LOGIN: &str = "user:proxy-password";
const LOOPBACK_URL: &str = "http://127.0.0.1:";

/// A network with its own authority. Its servers stop when it is dropped.
pub struct PrivateNetwork {
    runtime: Runtime,
    acceptor: TlsAcceptor,
    /// The authority's certificate, in PEM form.
    pub authority: String,
    tunnels: Arc<Mutex<Vec<u16>>>,
}

impl PrivateNetwork {
    /// Makes an authority, and with it a certificate for 127.0.0.1.
    pub fn start() -> Self {
        Self::try_start().expect("a runtime and a certificate")
    }

    fn try_start() -> Result<Self, Box<dyn std::error::Error>> {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let name = &mut authority.distinguished_name;
        name.push(DnType::CommonName, "A private authority");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

        let key = KeyPair::generate()?;
        let certificate = CertificateParams::new(["127.0.0.1".to_owned()])?;
        let certificate = certificate.signed_by(&key, &authority)?;
        let key = PrivatePkcs8KeyDer::from(key.serialize_der());
        let config = ServerConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![certificate.der().clone()], key.into())?;
        Ok(Self {
            runtime: tokio::runtime::Builder::new_multi_thread()
                .worker_threads(1)
                .enable_all()
                .build()?,
            acceptor: Arc::new(config).into(),
            authority: authority.pem(),
            tunnels: Arc::default(),
        })
    }

    /// Serves a loopback server over TLS. Returns its `url` with the new scheme and port.
    pub fn over_tls(&self, url: &str) -> String {
        let rest = url.strip_prefix(LOOPBACK_URL).expect("a loopback address");
        let (port, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let port: u16 = port.parse().expect("a port");
        let acceptor = self.acceptor.clone();
        let tls_port = self.serve(move |client| terminate_tls(acceptor.clone(), client, port));
        format!("https://127.0.0.1:{tls_port}{path}")
    }

    /// Starts a proxy that makes tunnels for those who give its login. Returns its `host:port`.
    pub fn start_proxy(&self) -> String {
        let tunnels = Arc::clone(&self.tunnels);
        let port = self.serve(move |client| tunnel(client, Arc::clone(&tunnels)));
        format!("127.0.0.1:{port}")
    }

    /// Says whether the proxy has made a tunnel to the server at `url`.
    pub fn has_tunnelled_to(&self, url: &str) -> bool {
        let url = format!("{url}/");
        let tunnels = lock(&self.tunnels);
        tunnels
            .iter()
            .any(|port| url.contains(&format!(":{port}/")))
    }

    /// Gives each connection to `handle`, and returns the port.
    fn serve<F>(&self, handle: impl Fn(TcpStream) -> F + Send + 'static) -> u16
    where
        F: Future<Output = io::Result<()>> + Send + 'static,
    {
        let binding = TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
        let listener = self.runtime.block_on(binding).expect("a free port");
        let port = listener.local_addr().expect("a bound port").port();
        self.runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(handle(client));
            }
        });
        port
    }
}

async fn terminate_tls(acceptor: TlsAcceptor, client: TcpStream, port: u16) -> io::Result<()> {
    let mut client = acceptor.accept(client).await?;
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
    copy_bidirectional(&mut client, &mut server).await?;
    Ok(())
}

async fn tunnel(client: TcpStream, tunnels: Arc<Mutex<Vec<u16>>>) -> io::Result<()> {
    let mut client = BufReader::new(client);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await? > 0 {}
    if !head.contains(&BASE64_STANDARD.encode(PROXY_LOGIN)) {
        let refusal = b"HTTP/1.1 407 Login\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";
        client.write_all(refusal).await?;
        // Closing with a request's body unread would reset the connection.
        tokio::io::copy(&mut client, &mut tokio::io::sink()).await?;
        return Ok(());
    }
    let target = head.strip_prefix("CONNECT 127.0.0.1:").unwrap_or_default();
    let (port, _) = target.split_once(' ').unwrap_or_default();
    let port: u16 = port.parse().map_err(io::Error::other)?;
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
    lock(&tunnels).push(port);
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    copy_bidirectional(&mut client, &mut server).await?;
    Ok(())
}
