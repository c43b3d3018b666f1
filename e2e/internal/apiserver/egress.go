package apiserver

import (
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

const egressSocket = "egress.sock"

// egressConfig sends every call to a webhook, an aggregated API or a node through a proxy on a Unix
// socket. The server does not even resolve their names. Only etcd is dialled directly.
const egressConfig = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
- name: cluster
  connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %[1]q}}}
- name: controlplane
  connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %[1]q}}}
`

// egress is that proxy. It refuses every call, so a manifest under test can name any address.
type egress struct {
	server  *http.Server
	mutex   sync.Mutex
	refused []string
}

func refuseEgress(socket string) (*egress, error) {
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, err
	}
	e := &egress{}
	e.server = &http.Server{Handler: e, ReadHeaderTimeout: time.Minute}
	go func() { _ = e.server.Serve(listener) }() // It ends with ErrServerClosed.
	return e, nil
}

func (e *egress) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.refused = append(e.refused, request.RequestURI)
	w.WriteHeader(http.StatusForbidden)
}

// Refused returns the host:port of each call that the server has tried to make.
func (s *Server) Refused() []string {
	s.egress.mutex.Lock()
	defer s.egress.mutex.Unlock()
	return slices.Clone(s.egress.refused)
}
