package apiserver

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
)

// Env binds kubectl to this server, whatever the user's own settings are.
func (s *Server) Env() []string {
	return []string{"KUBECONFIG=" + s.path("kubeconfig"), "KUBECACHEDIR=" + s.path("cache"), "KUBERC=off"}
}

// Kubectl runs kubectl as the cluster's admin. A failure is in the result.
func (s *Server) Kubectl(t testing.TB, stdin string, args ...string) harness.Result {
	t.Helper()
	return harness.Command{Env: s.Env(), Stdin: stdin}.Run(t, "kubectl", args...)
}

// Must runs a kubectl command that has to succeed, and returns its output.
func (s *Server) Must(t testing.TB, stdin string, args ...string) string {
	t.Helper()
	return harness.Command{Env: s.Env(), Stdin: stdin}.Must(t, "kubectl", args...).Stdout
}

// Namespace creates the namespaces that do not exist yet.
func (s *Server) Namespace(t testing.TB, names ...string) {
	t.Helper()
	for _, name := range names {
		s.Must(t, "apiVersion: v1\nkind: Namespace\nmetadata: {name: "+name+"}", "apply", "--server-side", "-f", "-")
	}
}

// InstallIstioCRDs installs the CRDs of the istio.io/api module that meshpatch is built with.
func (s *Server) InstallIstioCRDs(t testing.TB) {
	t.Helper()
	s.istioCRDs.Do(func() {
		inRepository := harness.Command{Dir: harness.Root(t)}
		inRepository.Must(t, "go", "mod", "download", "istio.io/api")
		module := inRepository.Must(t, "go", "list", "-m", "-f", "{{.Dir}}", "istio.io/api").Stdout
		crds := filepath.Join(strings.TrimSpace(module), "kubernetes", "customresourcedefinitions.gen.yaml")
		s.Must(t, "", "apply", "--server-side", "--force-conflicts", "-f", crds)
		s.Must(t, "", "wait", "--for", "condition=Established", "--timeout", "2m", "-f", crds)
	})
}

// Eventually waits until done is true. The server sees a new webhook or Service only after a moment.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (s *Server) answers(path string) bool {
	cmd := exec.Command("kubectl", "get", "--request-timeout", "10s", "--raw", path)
	cmd.Env = s.Env()
	return cmd.Run() == nil
}
