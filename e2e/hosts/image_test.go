package hosts

import (
	"cmp"
	"debug/elf"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
)

// stamp is the version that the tests give to make.
const stamp = "v0.0.0-e2e"

func containersConf(t *testing.T) string {
	return "CONTAINERS_CONF=" + cmp.Or(os.Getenv("CONTAINERS_CONF"), filepath.Join(harness.Root(t), "e2e", "hosts", "containers.conf"))
}

// podman runs a podman command that has to succeed.
func podman(t *testing.T, args ...string) string {
	t.Helper()
	result := harness.Command{Env: []string{containersConf(t)}}.Must(t, harness.Tool(t, "podman"), args...)
	return strings.TrimSpace(result.Stdout)
}

// podmanAtExit runs a podman command after the last test.
func podmanAtExit(t *testing.T, args ...string) {
	cmd := exec.Command("podman", args...)
	cmd.Env = append(os.Environ(), containersConf(t))
	atExit = append([]func(){func() {
		if out, err := cmd.CombinedOutput(); err != nil {
			fmt.Fprintf(os.Stderr, "%s: %v\n%s", cmd, err, out)
		}
	}}, atExit...)
}

func buildImage(t *testing.T, arch string) string {
	t.Helper()
	harness.Tool(t, "podman")
	name := fmt.Sprintf("localhost/meshpatch:e2e-%s-%d", arch, os.Getpid())
	// Without layers a build leaves no intermediate images behind.
	harness.Command{Dir: harness.Root(t), Env: []string{containersConf(t), "BUILDAH_LAYERS=false"}}.Must(t,
		harness.Tool(t, "make"), "image", "OFFLINE=1", "ENGINE=podman", "IMAGE="+name, "PLATFORM=linux/"+arch, "VERSION="+stamp)
	podmanAtExit(t, "rmi", name)
	return name
}

var nativeImage shared[string]

// image returns the name of the image that the Dockerfile builds.
func image(t *testing.T) string {
	t.Helper()
	return nativeImage.get(t, func() string { return buildImage(t, runtime.GOARCH) })
}

func TestImageIsSmallStaticAndNotRoot(t *testing.T) {
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		t.Run(arch, func(t *testing.T) {
			name := image(t)
			if arch != runtime.GOARCH {
				name = buildImage(t, arch)
			}
			var images []struct {
				Architecture, User string
				Size               int
				Labels             map[string]string
			}
			must(t, json.Unmarshal([]byte(podman(t, "image", "inspect", name)), &images))
			got := images[0]
			t.Logf("%.1f MB", float64(got.Size)/1e6)
			if got.Size == 0 || got.Size >= 30e6 || got.Architecture != arch || got.User != "65534:65534" ||
				got.Labels["org.opencontainers.image.version"] != stamp {
				t.Errorf("want an image under 30 MB for %s, run as nobody and labelled %s; got %+v", arch, stamp, got)
			}

			program := programOf(t, name)
			if program.Machine != machine {
				t.Errorf("the program is for %v", program.Machine)
			}
			if loaderOf(t, program) != "" {
				t.Error("the program is not static")
			}
		})
	}
}

func programOf(t *testing.T, image string) *elf.File {
	t.Helper()
	container, path := podman(t, "create", "--pull=never", image), filepath.Join(t.TempDir(), "meshpatch")
	defer podman(t, "rm", container)
	podman(t, "cp", container+":/usr/local/bin/meshpatch", path)
	return readProgram(t, path)
}

func readProgram(t *testing.T, path string) *elf.File {
	t.Helper()
	program, err := elf.NewFile(strings.NewReader(read(t, path)))
	must(t, err)
	return program
}

// loaderOf returns the path of a program's dynamic loader, or "" for a static program.
func loaderOf(t *testing.T, program *elf.File) string {
	t.Helper()
	for _, segment := range program.Progs {
		if segment.Type == elf.PT_INTERP {
			path, err := io.ReadAll(segment.Open())
			must(t, err)
			return strings.TrimRight(string(path), "\x00")
		}
	}
	return ""
}

func TestImageRunsReadOnlyWithoutANetwork(t *testing.T) {
	run := func(args ...string) string {
		return podman(t, append([]string{
			"run", "--rm", "--pull=never", "--network=none", "--read-only", "--read-only-tmpfs=false", "--cap-drop=all",
			"--volume", example(t, "demo") + ":/demo:ro", image(t),
		}, args...)...)
	}
	contains(t, run("version"), stamp)
	demoIsPatched(t, run("run", "-c", "/demo/meshpatch.yaml", "-f", "/demo/manifests"))
}
