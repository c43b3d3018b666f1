package stub

import (
	"bufio"
	"crypto/tls"
	"net"
	"sync"
)

// handshakeRecord is the first byte of a TLS connection.
const handshakeRecord = 0x16

// eitherListener takes plain text, and the TLS that a proxy passes through from its client.
type eitherListener struct {
	net.Listener
	config *tls.Config
}

func (l eitherListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &eitherConn{Conn: conn, stream: sync.OnceValue(func() net.Conn {
		plain := peekedConn{conn, bufio.NewReader(conn)}
		if first, err := plain.reader.Peek(1); err == nil && first[0] == handshakeRecord {
			return tls.Server(plain, l.config)
		}
		return plain
	})}, nil
}

type eitherConn struct {
	net.Conn
	stream func() net.Conn
}

func (c *eitherConn) Read(data []byte) (int, error)  { return c.stream().Read(data) }
func (c *eitherConn) Write(data []byte) (int, error) { return c.stream().Write(data) }

type peekedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c peekedConn) Read(data []byte) (int, error) { return c.reader.Read(data) }
