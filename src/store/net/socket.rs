//! A TCP, TLS or Unix socket that counts its traffic and can be half-closed from outside.

use std::io;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::task::AtomicWaker;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::ClientConfig;
use tokio_rustls::rustls::pki_types::ServerName;

use crate::config::Address;
use crate::store::{Fault, FaultKind, Reply};

/// Short enough that routers and load balancers keep a quiet connection.
const KEEPALIVE: Duration = Duration::from_secs(30);

trait Transport: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Transport for T {}

pub struct Socket {
    transport: Box<dyn Transport>,
    control: Arc<SocketControl>,
}

#[derive(Default)]
pub struct SocketControl {
    pub bytes_moved: AtomicU64,
    /// Why it broke, for every command that was waiting.
    pub failure: OnceLock<Fault>,
    hang_up: AtomicBool,
    reader: AtomicWaker,
}

impl SocketControl {
    /// Ends our side only. Redis then drops the client, and whatever it has sent still arrives.
    pub fn hang_up(&self) {
        self.hang_up.store(true, Relaxed);
        self.reader.wake();
    }

    fn note<T>(&self, polled: &Poll<io::Result<T>>, bytes: usize) {
        self.bytes_moved.fetch_add(bytes as u64, Relaxed);
        if let Poll::Ready(Err(error)) = polled {
            self.failure.get_or_init(|| Fault::from_io(error));
        }
    }
}

impl Socket {
    pub async fn open(address: &Address, tls: Option<&Arc<ClientConfig>>) -> Reply<Self> {
        match connect(address, tls).await {
            Ok(transport) => Ok(Self { transport, control: Arc::default() }),
            Err(error) => Err(match Fault::from_io(&error) {
                Fault { kind: FaultKind::Disconnected, text } => {
                    Fault::new(FaultKind::Disconnected, format!("can not reach {address}: {text}"))
                }
                fault => fault,
            }),
        }
    }

    pub fn control(&self) -> Arc<SocketControl> {
        self.control.clone()
    }
}

async fn connect(address: &Address, tls: Option<&Arc<ClientConfig>>) -> io::Result<Box<dyn Transport>> {
    match address {
        Address::Tcp { host, port } => {
            let stream = TcpStream::connect((host.as_str(), *port)).await?;
            stream.set_nodelay(true)?;
            SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
            let Some(tls) = tls else { return Ok(Box::new(stream)) };
            let name = ServerName::try_from(host.clone()).map_err(io::Error::other)?;
            Ok(Box::new(TlsConnector::from(tls.clone()).connect(name, stream).await?))
        }
        #[cfg(unix)]
        Address::Unix(path) => Ok(Box::new(tokio::net::UnixStream::connect(path).await?)),
        #[cfg(not(unix))]
        Address::Unix(_) => Err(io::Error::other("this platform has no Unix sockets")),
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        self.control.reader.register(context.waker());
        if self.control.hang_up.load(Relaxed)
            && Pin::new(&mut self.transport).poll_shutdown(context).is_ready()
        {
            self.control.hang_up.store(false, Relaxed);
        }
        let before = buffer.filled().len();
        let polled = Pin::new(&mut self.transport).poll_read(context, buffer);
        self.control.note(&polled, buffer.filled().len() - before);
        polled
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let polled = Pin::new(&mut self.transport).poll_write(context, bytes);
        self.control.note(&polled, if let Poll::Ready(Ok(written)) = polled { written } else { 0 });
        polled
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.transport).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.transport).poll_shutdown(context)
    }
}
