// Package duplicates runs examples/kubeflow-iap under the real hosts.
package duplicates

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const wantSpec = `
type: NodePort
selector: {app: istio-ingressgateway, istio: ingressgateway}
ports:
- {name: status-port, port: 15021, nodePort: 31223}
- {name: http2, port: 80, targetPort: 8080, nodePort: 31380, protocol: TCP}
- {name: https, port: 443, targetPort: 8443, nodePort: 31390}`

// example returns a command that runs in a scratch copy of the example, with meshpatch on PATH.
func example(t *testing.T) harness.Command {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(harness.Root(t), "examples", "kubeflow-iap"))); err != nil {
		t.Fatal(err)
	}
	path := filepath.Dir(harness.Binary(t)) + string(os.PathListSeparator) + os.Getenv("PATH")
	return harness.Command{Dir: dir, Env: []string{"PATH=" + path}}
}

func read(t *testing.T, in harness.Command, files ...string) string {
	t.Helper()
	var texts []string
	for _, file := range files {
		text, err := os.ReadFile(filepath.Join(in.Dir, file))
		if err != nil {
			t.Fatal(err)
		}
		texts = append(texts, string(text))
	}
	return strings.Join(texts, "---\n")
}

func write(t *testing.T, in harness.Command, file, text string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(in.Dir, file), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func wantOneService(t *testing.T, stream, name string) {
	t.Helper()
	set := fntest.Load(t, stream)
	services := set.Select("", "Service")
	if len(services) != 1 || len(set.All()) != 2 || services[0].String() != "Service istio-system/"+name {
		t.Fatalf("want one Service %s and the BackendConfig:\n%s", name, stream)
	}
	want, err := manifest.ParseText(wantSpec)
	if err != nil {
		t.Fatal(err)
	}
	if got := node.Get(services[0].Root(), "spec"); !node.Equal(got, want) {
		t.Errorf("the spec is %s", node.JSON(got))
	}
	annotations := node.TextMap(services[0].Root(), "metadata", "annotations")
	if len(annotations) != 1 || annotations["cloud.google.com/backend-config"] != `{"ports": {"http2": "iap-backendconfig"}}` {
		t.Errorf("the annotations are %v", annotations)
	}
}

func TestKpt(t *testing.T) {
	kpt, in := harness.Tool(t, "kpt"), example(t)
	files := []string{"kpt/istio.yaml", "kpt/kubeflow-iap.yaml"}
	before := read(t, in, files...)
	if count := len(fntest.Load(t, before).Select("", "Service")); count != 2 {
		t.Fatalf("the example starts with %d Services", count)
	}

	kptfile := read(t, in, "kpt/Kptfile")
	write(t, in, "kpt/Kptfile", strings.Replace(kptfile, "onConflict: first", "onConflict: error", 1))
	refused := in.Run(t, kpt, "fn", "render", "--allow-exec", "kpt")
	if refused.ExitCode == 0 || !strings.Contains(refused.Stderr, "is 80 in copy 2 (kubeflow-iap.yaml), but 8080 in copy 1 (istio.yaml)") {
		t.Errorf("want the conflict with both files, got exit %d:\n%s", refused.ExitCode, refused.Stderr)
	}
	if read(t, in, files...) != before {
		t.Fatal("a failed render changed the package")
	}

	write(t, in, "kpt/Kptfile", kptfile)
	in.Must(t, kpt, "fn", "render", "--allow-exec", "kpt")
	once := read(t, in, files...)
	wantOneService(t, once, "istio-ingressgateway")
	if first := read(t, in, files[0]); !strings.HasPrefix(first, "# The gateway's Service") || !strings.Contains(first, "backend-config") {
		t.Errorf("the Service left its file or lost its comment:\n%s", first)
	}
	in.Must(t, kpt, "fn", "render", "--allow-exec", "kpt")
	if read(t, in, files...) != once {
		t.Error("a second render changed the package")
	}
}

func TestKustomize(t *testing.T) {
	kustomize := harness.Tool(t, "kustomize")
	for _, route := range []string{"kustomize-renamed", "kustomize-generator"} {
		t.Run(route, func(t *testing.T) {
			in := example(t)
			build := []string{"build", "--enable-alpha-plugins", "--enable-exec", route}
			result := in.Must(t, kustomize, build...)
			wantOneService(t, result.Stdout, "istio-ingressgateway")
			if !strings.Contains(result.Stderr, ", and is now 8080") {
				t.Errorf("the dropped port was not reported:\n%s", result.Stderr)
			}

			file := route + "/kustomization.yaml"
			write(t, in, file, read(t, in, file)+"namePrefix: prod-\nnamespace: istio-system\n")
			wantOneService(t, in.Must(t, kustomize, build...).Stdout, "prod-istio-ingressgateway")
		})
	}
}

// This is why the two routes exist.
func TestKustomizeRefusesThePlainCopy(t *testing.T) {
	kustomize, in := harness.Tool(t, "kustomize"), example(t)
	write(t, in, "kpt/kustomization.yaml", "namespace: istio-system\nresources: [istio.yaml, kubeflow-iap.yaml]\n")
	if result := in.Run(t, kustomize, "build", "kpt"); result.ExitCode == 0 || !strings.Contains(result.Stderr, "ID conflict") {
		t.Errorf("exit %d:\n%s", result.ExitCode, result.Stderr)
	}
}
