// Package apiserver runs a real kube-apiserver and etcd on loopback.
//
// No controller, scheduler or kubelet runs: a test writes what a controller would, and a deleted
// namespace stays Terminating. The server cannot call out: see egress.go.
package apiserver

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"
)

// Programs are those that must be on PATH.
var Programs = []string{"etcd", "kube-apiserver", "kubectl"}

const startLimit = 4 * time.Minute

// Server is a running API server.
type Server struct {
	dir       string
	egress    *egress
	processes []*process
	istioCRDs sync.Once
}

// Start returns a server that is ready. The caller must Stop it.
func Start() (*Server, error) {
	dir, err := os.MkdirTemp("", "apiserver")
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir}
	if err := s.start(); err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

// Stop ends the server's processes and removes its data.
func (s *Server) Stop() error {
	for _, p := range slices.Backward(s.processes) {
		p.stop()
	}
	var err error
	if s.egress != nil {
		err = s.egress.server.Close()
	}
	return errors.Join(err, os.RemoveAll(s.dir))
}

func (s *Server) path(name string) string { return filepath.Join(s.dir, name) }

func (s *Server) start() error {
	ports, err := freePorts(3)
	if err != nil {
		return err
	}
	etcdURL, peerURL, port := "http://127.0.0.1:"+ports[0], "http://127.0.0.1:"+ports[1], ports[2]
	if err := s.writeFiles("https://127.0.0.1:" + port); err != nil {
		return err
	}
	if s.egress, err = refuseEgress(s.path(egressSocket)); err != nil {
		return err
	}
	if err := s.spawn("etcd", "--data-dir", "etcd",
		"--listen-client-urls", etcdURL, "--advertise-client-urls", etcdURL,
		"--listen-peer-urls", peerURL, "--initial-advertise-peer-urls", peerURL, "--initial-cluster", "default="+peerURL,
	); err != nil {
		return err
	}
	if err := s.spawn("kube-apiserver", "--etcd-servers", etcdURL,
		"--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1", "--secure-port", port,
		"--endpoint-reconciler-type", "none", "--cert-dir", "certs",
		"--token-auth-file", "tokens.csv", "--authorization-mode", "RBAC",
		"--service-account-issuer", "https://127.0.0.1:"+port,
		"--service-account-key-file", "sa.key", "--service-account-signing-key-file", "sa.key",
		"--service-cluster-ip-range", "127.100.0.0/22", "--disable-admission-plugins", "ServiceAccount",
		"--egress-selector-config-file", "egress.yaml",
	); err != nil {
		return err
	}
	return s.awaitReady()
}

// freePorts holds each port until it has them all, so that they differ.
func freePorts(count int) (ports []string, err error) {
	for range count {
		listener, listenErr := net.Listen("tcp", "127.0.0.1:0")
		if listenErr != nil {
			return nil, listenErr
		}
		defer func() { err = errors.Join(err, listener.Close()) }()
		ports = append(ports, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports, nil
}

const kubeconfig = `apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: admin}}]
clusters: [{name: test, cluster: {server: %q, certificate-authority: certs/apiserver.crt}}]
users: [{name: admin, user: {token: %q}}]
`

func (s *Server) writeFiles(url string) error {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return err
	}
	token := rand.Text()
	for name, content := range map[string][]byte{
		"sa.key":      pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}),
		"tokens.csv":  []byte(token + ",admin,1,system:masters\n"),
		"kubeconfig":  fmt.Appendf(nil, kubeconfig, url, token),
		"egress.yaml": fmt.Appendf(nil, egressConfig, s.path(egressSocket)),
	} {
		if err := os.WriteFile(s.path(name), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) awaitReady() error {
	for deadline := time.Now().Add(startLimit); time.Now().Before(deadline); time.Sleep(time.Second) {
		for _, p := range s.processes {
			if p.exited() {
				return fmt.Errorf("%s ended while starting:\n%s", p.name, p.logTail())
			}
		}
		// The default namespace appears a moment after the server says that it is ready.
		if s.answers("/readyz") && s.answers("/api/v1/namespaces/default") {
			return nil
		}
	}
	return fmt.Errorf("kube-apiserver is not ready after %s:\n%s", startLimit, s.processes[len(s.processes)-1].logTail())
}
