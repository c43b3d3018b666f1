package main

import (
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

// origin is a chart repository, an OCI registry and a Git server on loopback. Each has an EnvoyFilter with an old name.
type origin struct {
	*httptest.Server
	requests atomic.Int32
}

func newOrigin(t *testing.T) *origin {
	t.Helper()
	tool(t, "helm")
	home := t.TempDir()
	for _, name := range []string{"HOME", "HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "MESHPATCH_CACHE"} {
		t.Setenv(name, filepath.Join(home, name))
	}
	inTree(t, map[string]string{
		"c/Chart.yaml": chartFile, "c/templates/f.yaml": oldFilter("{{ .Values.name }}"),
		"org/repo/base/kustomization.yaml": "resources: [f.yaml]", "org/repo/base/f.yaml": oldFilter("from-git"),
	})
	must(t, shell(t, "helm package c && helm repo index . && cd org/repo && git init -q && git add . && "+
		"git -c user.name=t -c user.email=t@example.com commit -qm first && git tag v1.0.0").Run())
	root, err := os.Getwd()
	must(t, err)
	files, mux, o := http.FileServer(http.Dir(root)), http.NewServeMux(), &origin{}
	mux.Handle("/charts/", http.StripPrefix("/charts", files))
	mux.HandleFunc("/private/", func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "me" || password != "hunter2" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.StripPrefix("/private", files).ServeHTTP(w, r)
	})
	mux.Handle("/org/", &cgi.Handler{Path: tool(t, "git"), Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"}})
	mux.HandleFunc("/slow/", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	serveRegistry(mux, read(t, "c-0.1.0.tgz"))
	o.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		o.requests.Add(1)
		mux.ServeHTTP(w, r)
	}))
	o.Config.ErrorLog = log.New(io.Discard, "", 0)
	o.StartTLS()
	t.Cleanup(o.Close)
	certificate := filepath.Join(home, "ca.pem")
	must(t, os.WriteFile(certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: o.Certificate().Raw}), 0o644))
	t.Setenv("SSL_CERT_FILE", certificate)
	t.Setenv("GIT_SSL_CAINFO", certificate)
	t.Setenv("NO_PROXY", "127.0.0.1")
	return o
}

// serveRegistry serves one chart as the distribution specification says.
func serveRegistry(mux *http.ServeMux, archive string) {
	serve := func(kind, mediaType, content string, tags ...string) string {
		digest := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(content)))
		for _, reference := range append(tags, digest) {
			mux.HandleFunc("/v2/oci/c/"+kind+"/"+reference, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", mediaType)
				w.Header().Set("Content-Length", fmt.Sprint(len(content)))
				w.Header().Set("Docker-Content-Digest", digest)
				fmt.Fprint(w, content)
			})
		}
		return fmt.Sprintf(`{"mediaType": %q, "digest": %q, "size": %d}`, mediaType, digest, len(content))
	}
	config := serve("blobs", "application/vnd.cncf.helm.config.v1+json", `{"apiVersion": "v2", "name": "c", "version": "0.1.0"}`)
	layer := serve("blobs", "application/vnd.cncf.helm.chart.content.v1.tar+gzip", archive)
	serve("manifests", "application/vnd.oci.image.manifest.v1+json", fmt.Sprintf(`{"schemaVersion": 2, "config": %s, "layers": [%s]}`, config, layer), "0.1.0")
}

func chartApplication(name, repository string) string {
	return fmt.Sprintf("---\napiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: %s}\n"+
		"spec: {source: {repoURL: '%s', chart: c, targetRevision: 0.1.0, helm: {valuesObject: {name: %[1]s}}}}\n", name, repository)
}

func TestDownloadFillsACacheThatLaterRunsUseOffline(t *testing.T) {
	o := newOrigin(t)
	plain := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		o.requests.Add(1)
		fmt.Fprint(w, oldFilter("from-file"))
	}))
	defer plain.Close()
	host := strings.TrimPrefix(o.URL, "https://")
	files := map[string]string{
		"apps.yaml": chartApplication("from-index", o.URL+"/charts") + chartApplication("from-oci", host+"/oci") +
			chartApplication("from-private", o.URL+"/private"),
		"git/kustomization.yaml":     "resources: ['" + o.URL + "/org/repo//base?ref=v1.0.0', '" + plain.URL + "/v1.0.0/f.yaml']",
		"inflate/kustomization.yaml": "helmCharts: [{name: c, version: 0.1.0, repo: 'oci://" + host + "/oci', valuesInline: {name: from-inflated}}]",
		"umbrella/Chart.yaml":        "{apiVersion: v2, name: u, version: 1.0.0, dependencies: [{name: c, version: 0.1.0, repository: '" + o.URL + "/charts'}]}",
		"umbrella/values.yaml":       "c: {name: from-dependency}",
	}
	inTree(t, files)
	must(t, shell(t, "helm repo add mine "+o.URL+"/private --username me --password hunter2").Run())
	o.requests.Store(0)
	if got := succeeds(t, "check --istio 1.28 ."); o.requests.Load() > 0 || !strings.Contains(got.out, "--download fetches") {
		t.Fatalf("%d requests without --download: %+v", o.requests.Load(), got)
	}
	if got := meshpatch("", "check --istio 1.28 --download ."); strings.Count(got.err, "downloading ") != 5 || strings.Contains(got.out, "download") {
		t.Fatalf("%+v", got)
	}
	asked := o.requests.Load()
	for _, flags := range []string{"", "--download"} {
		got := meshpatch("", "check --istio 1.28 --only filter-name-old --results json . "+flags).out
		for _, name := range strings.Fields("index oci private git file inflated dependency") {
			// The units of one chart share their finding.
			if !strings.Contains(got, "from-"+name) && !strings.Contains(got, "c as from-"+name) {
				t.Errorf("%q: nothing from %s in %s", flags, name, got)
			}
		}
	}
	if o.requests.Load() != asked {
		t.Errorf("what is pinned was asked for again")
	}
	for _, input := range []string{"git", "inflate", "umbrella", ". --exclude git --exclude inflate --exclude umbrella"} {
		if got := meshpatch("", upgrade+" -w -f "+input); got.code != exitFindings || !strings.Contains(got.err, "[source-edit-refused]") {
			t.Errorf("%s: a download was edited: %+v", input, got)
		}
	}
	holds(t, files)
	if entries, _ := filepath.Glob("*/*"); len(entries) != len(files)-1 {
		t.Errorf("the tree holds %q", entries)
	}
}

func TestADownloadThatFailsIsNamedWithoutItsPassword(t *testing.T) {
	o := newOrigin(t)
	secret := strings.Replace(o.URL, "://", "://me:hunter3@", 1)
	inTree(t, map[string]string{
		"a/kustomization.yaml": "resources: ['" + secret + "/org/absent?ref=v1.0.0', '" + o.URL + "/slow/repo?ref=main']",
		"b/kustomization.yaml": "helmCharts: [{name: c, version: 0.1.0, repo: '" + secret + "/private'}]",
	})
	t.Setenv("MESHPATCH_DOWNLOAD_TIMEOUT", "3s")
	got := meshpatch("", "check --strict --download .")
	if got.code != exitFindings || strings.Contains(got.out+got.err, "hunter") || !strings.Contains(got.out, "did not arrive in 3s") ||
		!strings.Contains(got.out, "0 errors and 3 warnings") {
		t.Errorf("%+v", got)
	}
	if left, _ := os.ReadDir(os.Getenv("MESHPATCH_CACHE")); len(left) > 0 {
		t.Errorf("the cache holds %v", left)
	}
	t.Setenv("MESHPATCH_CACHE", "cache")
	if got := meshpatch("", "check --download ."); got.code != exitUsage || !strings.Contains(got.err, "would write into the repository") {
		t.Errorf("%+v", got)
	}
}

func TestAVersionThatDoesNotExistFailsTheGate(t *testing.T) {
	o := newOrigin(t)
	const red = "error source-download-failed a/kustomization.yaml"
	for name, remote := range map[string]string{
		"index": "resources: [r.yaml]\nhelmCharts: [{name: c, version: 0.2.0, repo: '" + o.URL + "/charts'}]",
		"OCI":   "resources: [r.yaml]\nhelmCharts: [{name: c, version: 0.2.0, repo: 'oci://" + strings.TrimPrefix(o.URL, "https://") + "/oci'}]",
		"Git":   "resources: [r.yaml, '" + o.URL + "/org/repo//base?ref=v2.0.0']",
	} {
		t.Run(name, func(t *testing.T) {
			files := map[string]string{"a/kustomization.yaml": remote, "a/r.yaml": configMap}
			inTree(t, files)
			expect(t, verdicts(t, "--download"), "warning source-download-failed")
			become(t, with(files, "a/r.yaml", route("a")))
			expect(t, verdicts(t, "--download"), red)
			commit(t)
			become(t, with(files, "a/r.yaml", route("b")))
			expect(t, verdicts(t, "--download --since HEAD"), "")
		})
	}
}
