package session

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/textproto"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"meshpatch.dev/meshpatch/internal/report/labreport"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/lab/internal/identity"
	"meshpatch.dev/meshpatch/lab/internal/sandbox"
	"meshpatch.dev/meshpatch/lab/internal/suite"
)

const (
	// answerLimit is how long a response may take.
	answerLimit = 30 * time.Second
	maxBody     = 16 << 20
	clientPort  = 40000
)

var (
	defaultClient = netip.MustParseAddr("203.0.113.1")
	forger        = sync.OnceValues(identity.New)
)

// Send makes one request. Of two stubs for one upstream, the first counts.
func (s *Session) Send(ctx context.Context, request suite.Request, stubs []suite.Stub) (*labreport.Answer, error) {
	origin, path, err := request.Target()
	if err != nil {
		return nil, err
	}
	listener, to, err := s.destination(origin, request.Outbound)
	if err != nil {
		return nil, err
	}
	if s.process.Addresses[listener] == "" {
		return nil, NoListenerError{fmt.Errorf("%s has no listener %s", s.Proxy.Name, listener)}
	}
	text, err := s.requestText(request, origin.Host, path)
	if err != nil {
		return nil, err
	}
	security, err := s.clientTLS(request, origin, listener)
	if err != nil {
		return nil, err
	}
	s.upstreams.Answer(func(cluster string) suite.Response {
		if i := slices.IndexFunc(stubs, func(stub suite.Stub) bool { return s.Names(stub.Host, cluster) }); i >= 0 {
			return stubs[i].Response
		}
		return suite.Response{}
	})
	conn, err := s.dial(ctx, s.process.Addresses[listener])
	if err != nil {
		return nil, err
	}
	answer := &labreport.Answer{}
	if err := exchange(conn, preamble(request, listener, to), security, text, answer); err != nil {
		answer.Closed = describe(err)
	}
	_, port, _ := net.SplitHostPort(conn.LocalAddr().String()) // a TCP address always has one
	_ = conn.Close()
	return answer, s.explain(ctx, answer, port)
}

// preamble is the lab's own header, followed by the one that a load balancer would send.
func preamble(request suite.Request, listener string, to netip.AddrPort) string {
	from, principal := netip.AddrPortFrom(cmp.Or(request.From, defaultClient), clientPort), ""
	if listener == sandbox.WaypointListener {
		principal = request.Principal
	}
	text := string(sandbox.Preamble(from, to, principal))
	if header := request.ProxyHeader; header != nil {
		from, to = cmp.Or(header.Source, from), cmp.Or(header.Destination, to)
	} else if !request.ProxyProtocol {
		return text
	}
	return text + fmt.Sprintf("PROXY TCP4 %s %s %d %d\r\n", from.Addr(), to.Addr(), from.Port(), to.Port())
}

// dial waits for the worker thread, which starts to listen a moment after Envoy says that it is ready.
func (s *Session) dial(ctx context.Context, address string) (net.Conn, error) {
	for start := time.Now(); ; time.Sleep(2 * time.Millisecond) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err == nil {
			return conn, conn.SetDeadline(time.Now().Add(answerLimit))
		}
		if !errors.Is(err, syscall.ECONNREFUSED) || s.process.Exited() != nil || time.Since(start) > answerLimit {
			return nil, cmp.Or(ctx.Err(), s.process.Exited(), err)
		}
	}
}

func (s *Session) requestText(request suite.Request, host, path string) (string, error) {
	if request.Raw != "" {
		return request.Raw, nil
	}
	lines := suite.Lines(request.Headers)
	has := func(name string) bool {
		return slices.ContainsFunc(lines, func(line suite.Header) bool { return line.Name == name })
	}
	if !has("host") {
		lines = slices.Insert(lines, 0, suite.Header{Name: "host", Value: host})
	}
	if request.Body != "" && !has("content-length") && !has("transfer-encoding") {
		lines = append(lines, suite.Header{Name: "content-length", Value: strconv.Itoa(len(request.Body))})
	}
	for _, jwt := range request.Tokens() {
		line, err := s.tokenHeader(jwt)
		if err != nil {
			return "", err
		}
		switch {
		case jwt.Query == "":
			lines = append(lines, line)
		case strings.Contains(path, "?"):
			path += "&" + url.QueryEscape(jwt.Query) + "=" + line.Value
		default:
			path += "?" + url.QueryEscape(jwt.Query) + "=" + line.Value
		}
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%s %s HTTP/1.1\r\n", cmp.Or(request.Method, http.MethodGet), path)
	for _, line := range lines {
		fmt.Fprintf(&text, "%s: %s\r\n", line.Name, line.Value)
	}
	return text.String() + "\r\n" + request.Body, nil
}

func (s *Session) tokenHeader(jwt suite.JWT) (line suite.Header, err error) {
	signer := s.Authority
	if jwt.Forged {
		if signer, err = forger(); err != nil {
			return line, err
		}
	}
	token, err := signer.Token([]byte(node.JSON(jwt.Claims)))
	if jwt.Header == "" && jwt.Query == "" {
		return suite.Header{Name: "authorization", Value: "Bearer " + token}, err
	}
	return suite.Header{Name: jwt.Header, Value: jwt.Prefix + token}, err
}

// clientTLS is nil for plain text.
func (s *Session) clientTLS(request suite.Request, origin *url.URL, listener string) (*tls.Config, error) {
	//nolint:gosec // The peer is the lab's own Envoy on loopback, with one certificate for all hosts.
	config := &tls.Config{ServerName: origin.Hostname(), InsecureSkipVerify: true, NextProtos: []string{"http/1.1"}}
	switch {
	case request.Principal != "" && listener == InboundListener:
		config.NextProtos = slices.Insert(config.NextProtos, 0, "istio-http/1.1")
	case request.Principal != "" && origin.Scheme != "https" && listener != sandbox.WaypointListener:
		return nil, errors.New("a principal needs an https URL, a waypoint, or an inbound request to a sidecar")
	case origin.Scheme != "https":
		return nil, nil //nolint:nilnil // Plain text needs no config.
	}
	if request.Principal != "" {
		certificate, err := s.Authority.Client(request.Principal)
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}

func exchange(conn net.Conn, preamble string, security *tls.Config, request string, answer *labreport.Answer) error {
	if _, err := io.WriteString(conn, preamble); err != nil {
		return err
	}
	if security != nil {
		conn = tls.Client(conn, security)
	}
	// Envoy may answer and close before it has read all of a request.
	_, _ = io.WriteString(conn, request)
	var received bytes.Buffer
	reader := bufio.NewReader(io.TeeReader(conn, &received))
	method, _, _ := strings.Cut(request, " ")
	for {
		start := received.Len() - reader.Buffered()
		response, err := http.ReadResponse(reader, &http.Request{Method: method})
		if err != nil {
			return err
		}
		if response.StatusCode < http.StatusOK && response.StatusCode != http.StatusSwitchingProtocols {
			continue
		}
		answer.Status, answer.Headers = response.StatusCode, headersAsSent(received.Bytes()[start:])
		body, err := io.ReadAll(io.LimitReader(response.Body, maxBody))
		answer.Body = string(body)
		return err
	}
}

// headersAsSent reads the head again, since net/http adds, drops and merges some headers.
func headersAsSent(response []byte) labreport.Headers {
	reader := textproto.NewReader(bufio.NewReader(bytes.NewReader(response)))
	// net/http has read both without an error.
	_, _ = reader.ReadLine()
	lines, _ := reader.ReadMIMEHeader()
	headers := labreport.Headers{}
	for name, values := range lines {
		headers[strings.ToLower(name)] = values
	}
	return headers
}

// describe leaves out the ports, which differ each time.
func describe(err error) string {
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Sprint("nothing came within ", answerLimit)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return "Envoy closed the connection"
	}
	return err.Error()
}
