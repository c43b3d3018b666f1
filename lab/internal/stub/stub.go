// Package stub stands in for every upstream of a proxy, on loopback, and records what each one gets.
package stub

import (
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	auth "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	extproc "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	ratelimit "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"

	"meshpatch.dev/meshpatch/internal/report/labreport"
	"meshpatch.dev/meshpatch/lab/internal/suite"
)

// maxBody is how much of a request's body is kept.
const maxBody = 1 << 20

// Upstreams has a port for each cluster, which speaks HTTP/1.1, HTTP/2 and gRPC, and TLS to a client that starts it.
type Upstreams struct {
	http *http.Server
	grpc *grpc.Server
	tls  *tls.Config

	mu       sync.Mutex
	ports    map[string]int
	clusters map[int]string
	answer   func(cluster string) suite.Response
	calls    []labreport.Call
}

// New listens on nothing yet.
func New(certificate tls.Certificate) *Upstreams {
	u := &Upstreams{tls: &tls.Config{Certificates: []tls.Certificate{certificate}}, grpc: grpc.NewServer(), ports: map[string]int{}, clusters: map[int]string{}}
	u.Answer(func(string) suite.Response { return suite.Response{} })
	auth.RegisterAuthorizationServer(u.grpc, authServer{u: u})
	ratelimit.RegisterRateLimitServiceServer(u.grpc, rateLimitServer{u: u})
	extproc.RegisterExternalProcessorServer(u.grpc, processor{u: u})
	u.http = &http.Server{Handler: u, Protocols: &http.Protocols{}, ErrorLog: log.New(io.Discard, "", 0), ReadHeaderTimeout: time.Minute}
	u.http.Protocols.SetHTTP1(true)
	u.http.Protocols.SetUnencryptedHTTP2(true)
	return u
}

// Port returns the loopback port of a cluster.
func (u *Upstreams) Port(cluster string) (int, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.ports[cluster] == 0 {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return 0, err
		}
		port := portOf(listener.Addr())
		u.ports[cluster], u.clusters[port] = port, cluster
		go u.http.Serve(eitherListener{listener, u.tls}) //nolint:errcheck // It ends with Close.
	}
	return u.ports[cluster], nil
}

func portOf(address net.Addr) int {
	if tcp, ok := address.(*net.TCPAddr); ok {
		return tcp.Port
	}
	return 0
}

// Close frees every port.
func (u *Upstreams) Close() { _ = u.http.Close() }

// Answer sets what each cluster answers, and forgets earlier calls.
func (u *Upstreams) Answer(answer func(cluster string) suite.Response) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.answer, u.calls = answer, nil
}

// Calls returns those since Answer, in order. They have no Host.
func (u *Upstreams) Calls() []labreport.Call {
	u.mu.Lock()
	defer u.mu.Unlock()
	return append([]labreport.Call(nil), u.calls...)
}

// receive records a call, and returns its response once that is due.
func (u *Upstreams) receive(ctx context.Context, call labreport.Call) suite.Response {
	address, _ := ctx.Value(http.LocalAddrContextKey).(net.Addr)
	u.mu.Lock()
	call.Cluster = u.clusters[portOf(address)]
	u.calls = append(u.calls, call)
	response := u.answer(call.Cluster)
	u.mu.Unlock()
	select {
	case <-ctx.Done():
		// A gRPC deadline may end here before it does in Envoy, which would then take the answer as one in time.
		response.Reset = true
	case <-time.After(response.Delay.Duration):
	}
	response.Status = cmp.Or(response.Status, http.StatusOK)
	return response
}

func (u *Upstreams) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.RequestURI, "/envoy.service.") && r.ProtoMajor == 2 {
		u.grpc.ServeHTTP(w, r)
		return
	}
	body, _ := io.ReadAll(io.LimitReader(r.Body, maxBody)) // a broken request is recorded as far as it came
	call := labreport.Call{Method: r.Method, Path: r.RequestURI, Headers: labreport.Headers{"host": {r.Host}}, Body: string(body)}
	for name, values := range r.Header {
		call.Headers[strings.ToLower(name)] = values
	}
	response := u.receive(r.Context(), call)
	if response.Reset {
		panic(http.ErrAbortHandler)
	}
	// Go would add these two on its own.
	w.Header()["Content-Type"], w.Header()["Date"] = nil, nil
	for _, line := range suite.Lines(response.Headers) {
		w.Header().Add(line.Name, line.Value)
	}
	w.WriteHeader(response.Status)
	_, _ = io.WriteString(w, response.Body) // Envoy may have given up
}
