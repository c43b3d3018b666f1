package hosts

import (
	"debug/buildinfo"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
)

// doesTheDemo runs program on a copy of the demo in examples, in place.
func doesTheDemo(t *testing.T, program, examples string) {
	t.Helper()
	user := harness.Command{Dir: filepath.Join(examples, "demo")}
	args := []string{"run", "-c", "meshpatch.yaml", "-f", "manifests"}
	user.Must(t, program, append(args, "--write")...)
	user.Must(t, program, append(args, "--check")...)
	demoIsPatched(t, concatenate(t, filepath.Join(user.Dir, "manifests")))
}

func TestDist(t *testing.T) {
	dist := t.TempDir()
	user := harness.Command{Dir: dist}
	// One architecture of each system: the image test builds for the other.
	systems := []string{"linux", "darwin", "windows"}
	harness.Command{Dir: harness.Root(t)}.Must(t, harness.Tool(t, "make"), "dist", "DIST="+dist, "VERSION="+stamp,
		"PLATFORMS="+strings.Join(systems, "/"+runtime.GOARCH+" ")+"/"+runtime.GOARCH,
		// Any other platform or flag would compile all of Istio again.
		"LAB_PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH, "LAB_BUILD_FLAGS=")
	if checked := user.Must(t, harness.Tool(t, "sha256sum"), "--check", "checksums.txt").Stdout; strings.Count(checked, ": OK") != len(systems)+1 {
		t.Errorf("want a checksum for each archive, got:\n%s", checked)
	}

	lab := filepath.Join(dist, "meshpatch-lab_"+stamp+"_"+runtime.GOOS+"_"+runtime.GOARCH)
	user.Must(t, harness.Tool(t, "tar"), "-xzf", lab+".tar.gz")
	contains(t, user.Must(t, filepath.Join(lab, "meshpatch-lab"), "--version").Stdout, stamp)
	contains(t, read(t, filepath.Join(lab, "licenses", "istio.io", "istio", "LICENSE")), "Apache License")
	contains(t, read(t, filepath.Join(lab, "lab", "schemas", "test.json")), "backendHeaders")

	for _, system := range systems {
		name := "meshpatch_" + stamp + "_" + system + "_" + runtime.GOARCH
		program := filepath.Join(dist, name, "meshpatch")
		if system == "windows" {
			user.Must(t, harness.Tool(t, "unzip"), "-q", name+".zip")
			program += ".exe"
		} else {
			user.Must(t, harness.Tool(t, "tar"), "-xzf", name+".tar.gz")
		}
		info, err := buildinfo.ReadFile(program)
		must(t, err)
		if !slices.Contains(info.Settings, debug.BuildSetting{Key: "GOOS", Value: system}) {
			t.Errorf("%s is not built for %s", program, system)
		}
		contains(t, read(t, filepath.Join(dist, name, "LICENSE")), "Apache License")
		contains(t, read(t, filepath.Join(dist, name, "licenses", "github.com", "spf13", "pflag", "LICENSE")), "Redistribution")
		contains(t, read(t, filepath.Join(dist, name, "README.md")), "meshpatch")
		contains(t, read(t, filepath.Join(dist, name, "schemas", "pipeline.json")), "Pipeline")
		if system == runtime.GOOS {
			contains(t, user.Must(t, program, "version").Stdout, stamp)
			doesTheDemo(t, program, filepath.Join(dist, name, "examples"))
		}
	}
}

// TestGoInstallFromAClone sees only what is committed.
func TestGoInstallFromAClone(t *testing.T) {
	root := harness.Root(t)
	if _, err := os.Stat(filepath.Join(root, ".git")); err != nil {
		harness.Unavailable(t, "%s is not a Git repository", root)
	}
	clone, bin := filepath.Join(t.TempDir(), "clone"), t.TempDir()
	harness.Command{}.Must(t, harness.Tool(t, "git"), "clone", "--quiet", "file://"+root, clone)
	harness.Command{Dir: clone, Env: []string{"GOBIN=" + bin}}.Must(t, "go", "install", "./cmd/meshpatch")
	must(t, os.RemoveAll(clone))
	doesTheDemo(t, filepath.Join(bin, "meshpatch"), filepath.Join(checkout(t), "examples"))
}

func TestMakeDemo(t *testing.T) {
	root := harness.Root(t)
	before := read(t, filepath.Join(root, "examples", "demo", "manifests", "gateway.yaml"))
	diff := harness.Command{Dir: root}.Must(t, harness.Tool(t, "make"), "demo").Stdout
	contains(t, diff, "\n+    cloud.google.com/backend-config:", "x-frame-options: DENY", "\n-                name: envoy.router")
	if before != read(t, filepath.Join(root, "examples", "demo", "manifests", "gateway.yaml")) {
		t.Error("the demo wrote to its input")
	}
}

func TestLibraryExample(t *testing.T) {
	root := harness.Root(t)
	user := harness.Command{Dir: root, Stdin: read(t, filepath.Join(root, "examples", "kpt", "manifests.yaml"))}
	output := user.Must(t, "go", "run", "./examples/library").Stdout
	wantField(t, output, "DENY", "VirtualService", "spec", "http", "0", "headers", "response", "set", "x-frame-options")
	wantField(t, output, "istio-ingressgateway", "Service", "metadata", "name")

	user.Stdin = "apiVersion: v1\nkind: Namespace\nmetadata: {name: no-routes}\n"
	failed(t, user.Run(t, "go", "run", "./examples/library"), "VirtualService")
}
