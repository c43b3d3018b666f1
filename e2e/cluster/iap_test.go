package cluster

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	crdclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	"k8s.io/client-go/tools/clientcmd"
	backendv1 "k8s.io/ingress-gce/pkg/apis/backendconfig/v1"
	backendv1beta1 "k8s.io/ingress-gce/pkg/apis/backendconfig/v1beta1"
	"k8s.io/ingress-gce/pkg/crd"
	"k8s.io/klog/v2"

	"meshpatch.dev/meshpatch/e2e/internal/apiserver"
	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// installBackendConfigCRD runs the code with which GKE's Ingress controller installs it.
func installBackendConfigCRD(t *testing.T, s *apiserver.Server) {
	t.Helper()
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(s.Must(t, "", "config", "view", "--raw", "--flatten")))
	if err != nil {
		t.Fatal(err)
	}
	const types = "k8s.io/ingress-gce/pkg/apis/backendconfig/"
	meta := crd.NewCRDMeta("cloud.google.com", "BackendConfig", "BackendConfigList", "backendconfig", "backendconfigs", []*crd.Version{
		crd.NewVersion("v1", types+"v1.BackendConfig", backendv1.GetOpenAPIDefinitions, nil, false),
		crd.NewVersion("v1beta1", types+"v1beta1.BackendConfig", backendv1beta1.GetOpenAPIDefinitions, nil, false),
	})
	if _, err := crd.NewCRDHandler(crdclient.NewForConfigOrDie(config), klog.Logger{}).EnsureCRD(meta, true); err != nil {
		t.Fatal(err)
	}
}

func serverForIAP(t *testing.T) *apiserver.Server {
	t.Helper()
	s := server(t)
	s.Namespace(t, "istio-system", "edge", "default")
	s.InstallIstioCRDs(t)
	installBackendConfigCRD(t, s)
	harness.Command{}.Must(t, "go", "mod", "download", "sigs.k8s.io/gateway-api")
	module := strings.TrimSpace(harness.Command{}.Must(t, "go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/gateway-api").Stdout)
	standard := filepath.Join(module, "config", "crd", "standard", "gateway.networking.k8s.io_")
	for _, file := range []string{standard + "gateways.yaml", standard + "httproutes.yaml", "testdata/gke-policy-crds.yaml"} {
		s.Must(t, "", "apply", "--server-side", "--force-conflicts", "-f", file)
		s.Must(t, "", "wait", "--for", "condition=Established", "--timeout", "2m", "-f", file)
	}
	return s
}

// The golden tests hold each expected.yaml to what EnableIAP writes.
func TestServerAcceptsWhatEnableIAPWrites(t *testing.T) {
	s := serverForIAP(t)
	dryRun := []string{"create", "--dry-run=server", "--validate=strict", "-f", "-"}
	outputs, err := filepath.Glob(filepath.Join(harness.Root(t), "testdata", "enable-iap", "*", "expected.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	var kinds []string
	for _, path := range outputs {
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) {
			output, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			var stream string
			for _, r := range fntest.Load(t, string(output)).All() {
				if r.Identity().Group() != "install.istio.io" { // read by istioctl, never applied
					stream += node.JSON(r.Root()) + "\n"
					kinds = append(kinds, r.Kind())
				}
			}
			s.Must(t, stream, dryRun...)
		})
	}
	for _, kind := range []string{
		"Service", "Gateway", "BackendConfig", "GCPBackendPolicy", "HealthCheckPolicy", "RequestAuthentication", "AuthorizationPolicy",
	} {
		if !slices.Contains(kinds, kind) {
			t.Errorf("no case holds a %s", kind)
		}
	}

	const misspelt = "apiVersion: cloud.google.com/v1\nkind: BackendConfig\nmetadata: {name: probe}\n" +
		"spec: {iap: {enabled: true, oauthClientCredentials: {secretName: a}}}"
	if result := s.Kubectl(t, misspelt, dryRun...); !strings.Contains(result.Stderr, "unknown field") {
		t.Errorf("the server does not refuse a misspelt field: %s", result.Stderr)
	}
}
