// Package session runs one proxy's config on Envoy, with stubs around it, and sends it requests.
package session

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/lab/internal/envoy"
	"meshpatch.dev/meshpatch/lab/internal/identity"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
	"meshpatch.dev/meshpatch/lab/internal/sandbox"
	"meshpatch.dev/meshpatch/lab/internal/stub"
)

// Setup is what a session runs.
type Setup struct {
	Envoy      *envoy.Program
	Authority  *identity.Authority
	Deployment *proxyconfig.Deployment
	Proxy      *proxyconfig.Proxy
	Config     *proxyconfig.Config
	// Files gives the content of a path in the pod, or of a URL.
	Files map[string][]byte
	// TrustLua lets scripts reach files, programs and sockets.
	TrustLua bool
	// WithoutFaults turns off the delays and aborts that routes inject.
	WithoutFaults bool
}

// Session is a confined config and, unless it was rejected, the Envoy that serves it.
type Session struct {
	Setup
	Plan *sandbox.Plan
	// Rejection is Envoy's reason, or "".
	Rejection string

	dir       string
	upstreams *stub.Upstreams
	process   *envoy.Process
	accessLog tail
	envoyLog  tail
}

// RefusedError is for a script that made a call which the sandbox refuses. What Envoy did next says nothing about the pod.
type RefusedError struct{ Call string }

func (e RefusedError) Error() string {
	return "a script calls " + e.Call + ", which can reach outside Envoy; if you trust the manifests, pass --trust-lua"
}

// Start returns a session that the caller must close.
func Start(ctx context.Context, setup Setup) (*Session, error) {
	certificate, err := setup.Authority.Client("cluster.local/ns/meshpatch-lab/sa/stub")
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "meshpatch-lab-")
	if err != nil {
		return nil, err
	}
	s := &Session{Setup: setup, dir: dir, upstreams: stub.New(certificate), accessLog: tail{path: filepath.Join(dir, "access.log")}}
	s.Plan, err = sandbox.Confine(setup.Config, sandbox.Options{
		Port: s.upstreams.Port, Authority: setup.Authority, AccessLog: s.accessLog.path, Files: setup.Files, TrustLua: setup.TrustLua,
	})
	if err == nil {
		s.process, err = setup.Envoy.Start(ctx, dir, s.Plan, setup.runtime())
	}
	if log, _ := os.ReadFile(filepath.Join(dir, envoy.LogName)); sandbox.RefusedCall(string(log)) != "" {
		err = RefusedError{sandbox.RefusedCall(string(log))}
	}
	if rejection, ok := errors.AsType[*envoy.RejectionError](err); ok {
		s.Rejection = rejection.Reason
		return s, nil
	}
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("%s: %w", setup.Proxy.Name, err)
	}
	s.envoyLog.path = s.process.Log
	return s, nil
}

func (setup Setup) runtime() map[string]string {
	values := map[string]string{}
	maps.Copy(values, setup.Proxy.Runtime)
	if setup.WithoutFaults {
		values["fault.http.max_active_faults"] = "0"
	}
	return values
}

// Rejecter returns a function that gives Envoy's reason for rejecting another config of the proxy, or "".
func (setup Setup) Rejecter(ctx context.Context) func(*proxyconfig.Config) (string, error) {
	return func(config *proxyconfig.Config) (string, error) {
		setup.Config = config
		s, err := Start(ctx, setup)
		if err != nil {
			return "", err
		}
		s.Close()
		return s.Rejection, nil
	}
}

// Close stops Envoy and the stubs, and removes their files.
func (s *Session) Close() {
	if s.process != nil {
		s.process.Stop()
	}
	s.upstreams.Close()
	_ = os.RemoveAll(s.dir) // it is in the temporary directory
}

// StandIns says how this Envoy differs from the pod's.
func (s *Session) StandIns() []string {
	standIns := []string{"Every upstream is a stub that is reached without TLS or mTLS, and is always healthy."}
	if filters := s.Plan.IstioFilters; len(filters) > 0 {
		standIns = append(standIns, "These filters exist only in Istio's build of Envoy, and are left out: "+strings.Join(filters, ", ")+".")
	}
	return append(standIns, s.Plan.StandIns...)
}

// hostsOf lists the names, other than its own, by which a Test can mean a cluster.
func (s *Session) hostsOf(cluster string) []string {
	var hosts []string
	for _, port := range s.Proxy.Ports {
		if cluster == fmt.Sprintf("inbound|%d||", port.Pod) {
			hosts = append(hosts, port.Host)
		}
	}
	return append(hosts, s.Plan.Hosts[cluster]...)
}

// Names reports whether a host or cluster name in a Test stands for the cluster.
func (s *Session) Names(name, cluster string) bool {
	return name == cluster || slices.Contains(s.hostsOf(cluster), name)
}

// Upstreams lists every name that stands for a stub.
func (s *Session) Upstreams() []string {
	var names []string
	for _, cluster := range slices.Sorted(maps.Keys(s.Plan.Hosts)) {
		names = append(append(names, s.hostsOf(cluster)...), cluster)
	}
	return names
}
