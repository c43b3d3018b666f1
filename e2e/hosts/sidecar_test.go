package hosts

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
)

// pod is the part of the repo-server's Pod that the plugin's patch fills in.
type pod struct {
	InitContainers, Containers []container
	Volumes                    []struct {
		Name      string
		ConfigMap *struct{ Name string }
	}
}

type container struct {
	Name, Image     string
	Command, Args   []string
	Env             []struct{ Name, Value string }
	SecurityContext struct {
		RunAsUser              int
		ReadOnlyRootFilesystem bool
	}
	VolumeMounts []struct {
		Name, MountPath string
		ReadOnly        bool
	}
}

// inArgoModule runs go in the module that depends on Argo CD.
func inArgoModule(t *testing.T, args ...string) string {
	dir := filepath.Join(harness.Root(t), "e2e", "hosts", "argo")
	return harness.Command{Dir: dir, Env: []string{"CGO_ENABLED=0"}}.Must(t, "go", args...).Stdout
}

// repoServer returns the Deployment that Argo CD ships.
func repoServer(t *testing.T) string {
	module := strings.TrimSpace(inArgoModule(t, "list", "-m", "-f", "{{.Dir}}", "github.com/argoproj/argo-cd/v3"))
	return read(t, filepath.Join(module, "manifests", "base", "repo-server", "argocd-repo-server-deployment.yaml"))
}

// install adds the shipped component to the repo-server, and makes a directory for each of the Pod's volumes.
func install(t *testing.T, volumes string) pod {
	root := checkout(t)
	write(t, filepath.Join(root, "argocd.yaml"), repoServer(t))
	name, tag, _ := strings.Cut(image(t), ":")
	write(t, filepath.Join(root, "kustomization.yaml"), fmt.Sprintf(
		"resources: [argocd.yaml]\ncomponents: [plugins/argocd]\nimages: [{name: %s, newTag: %s}]\n", name, tag))
	output := succeeded(t, kustomize(t, root)())

	var deployment struct {
		Spec struct{ Template struct{ Spec pod } }
	}
	for _, r := range parse(t, output) {
		if r.GetKind() == "Deployment" {
			must(t, yaml.Unmarshal([]byte(r.MustString()), &deployment))
		}
	}
	installed := deployment.Spec.Template.Spec
	for _, volume := range installed.Volumes {
		dir := filepath.Join(volumes, volume.Name)
		must(t, os.MkdirAll(dir, 0o777))
		must(t, os.Chmod(dir, 0o777))
		if volume.ConfigMap != nil && !strings.HasPrefix(volume.ConfigMap.Name, "argocd-") {
			wantField(t, output, volume.ConfigMap.Name, "ConfigMap", "metadata", "name")
			write(t, filepath.Join(dir, "plugin.yaml"), field(t, output, "ConfigMap", "data", "plugin.yaml"))
		}
	}
	return installed
}

// flags gives the podman flags that run the container as a kubelet would.
func (c container) flags(volumes string) []string {
	flags := []string{
		"run", "--pull=never", "--network=none", "--cap-drop=all", "--read-only-tmpfs=false",
		fmt.Sprint("--user=", c.SecurityContext.RunAsUser), fmt.Sprint("--read-only=", c.SecurityContext.ReadOnlyRootFilesystem),
	}
	for _, env := range c.Env {
		flags = append(flags, "--env="+env.Name+"="+env.Value)
	}
	for _, mount := range c.VolumeMounts {
		flags = append(flags, fmt.Sprintf("--mount=type=bind,src=%s,dst=%s,ro=%t",
			filepath.Join(volumes, mount.Name), mount.MountPath, mount.ReadOnly))
	}
	return flags
}

// argoFilesystem stands in for Argo CD's image: kustomize, Helm 3 and the libraries that they load. It has no shell.
func argoFilesystem(t *testing.T) string {
	root := filepath.Join(scratch, "argocd-image")
	for name, tool := range map[string]string{"kustomize": "kustomize", "helm": "helm3"} {
		path := harness.Tool(t, tool)
		copyProgram(t, path, filepath.Join(root, "usr", "local", "bin", name))
		// ldd leaves out the loader of a program that needs nothing else.
		loaded := harness.Command{}.Run(t, harness.Tool(t, "ldd"), path).Stdout + loaderOf(t, readProgram(t, path))
		for _, library := range regexp.MustCompile(`/\S+`).FindAllString(loaded, -1) {
			copyProgram(t, library, filepath.Join(root, library))
		}
	}
	return root
}

// argo is Argo CD's plugin server in the sidecar, and the repo-server code that calls it.
type argo struct{ program, sockets string }

var sidecar shared[argo]

func startSidecar(t *testing.T) argo {
	volumes := filepath.Join(scratch, "volumes")
	program := filepath.Join(scratch, "argo")
	inArgoModule(t, "build", "-ldflags=-s -w", "-o", program, ".")
	installed := install(t, volumes)
	if len(installed.Containers) != 2 || installed.Containers[0].Name != "argocd-repo-server" || installed.Containers[1].Image != installed.Containers[0].Image {
		t.Fatalf("want the repo-server, then a sidecar with its image; got %+v", installed.Containers)
	}
	a := argo{program: program, sockets: filepath.Join(volumes, "plugins")}

	for _, c := range installed.InitContainers {
		if c.Image == image(t) {
			podman(t, slices.Concat(c.flags(volumes), []string{"--rm", c.Image}, c.Args)...)
		} else {
			// Argo CD's own init container copies the plugin server in.
			copyProgram(t, program, filepath.Join(volumes, "var-files", filepath.Base(c.Command[len(c.Command)-1])))
		}
	}
	c := installed.Containers[1]
	id := podman(t, slices.Concat(c.flags(volumes), []string{"--detach", "--rootfs", argoFilesystem(t)}, c.Command)...)
	podmanAtExit(t, "rm", "--force", id)
	for range 600 {
		if _, err := os.Stat(filepath.Join(a.sockets, "meshpatch.sock")); err == nil {
			return a
		}
		time.Sleep(100 * time.Millisecond)
	}
	t.Fatalf("the plugin server did not start: %+v", shell(t, "").Run(t, "podman", "logs", id))
	return a
}

// generate returns the manifests of an Application, whose repository is checked out at root.
func generate(t *testing.T, root, application string) harness.Result {
	t.Helper()
	a := sidecar.get(t, func() argo { return startSidecar(t) })
	return harness.Command{Stdin: application, Env: []string{"ARGOCD_PLUGINSOCKFILEPATH=" + a.sockets}}.Run(t, a.program, root)
}
