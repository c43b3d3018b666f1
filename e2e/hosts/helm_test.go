package hosts

import (
	"os"
	"path/filepath"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
)

var helmTemplate = []string{"template", "shop", ".", "--namespace", "shop", "--post-renderer", "meshpatch"}

func helm3(t *testing.T, dir string) render {
	return func() harness.Result {
		return shell(t, dir).Run(t, harness.Tool(t, "helm3"), append(helmTemplate,
			"--post-renderer-args", "run", "--post-renderer-args", "--config=meshpatch.yaml")...)
	}
}

func helm4(t *testing.T, dir string) render {
	log := filepath.Join(t.TempDir(), "meshpatch.log")
	user, helm := shell(t, dir, "MESHPATCH_LOG_FILE="+log), harness.Tool(t, "helm")
	contains(t, user.Must(t, helm, "version", "--short").Stdout, "v4.")
	user.Must(t, helm, "plugin", "install", "../../plugins/helm")
	return func() harness.Result {
		result := user.Run(t, helm, append(helmTemplate, "--post-renderer-args", "--config=meshpatch.yaml")...)
		if text, err := os.ReadFile(log); err == nil {
			result.Stderr += string(text)
		}
		return result
	}
}

func TestHelm4KeepsHooksAndSources(t *testing.T) {
	dir := example(t, "helm")
	write(t, filepath.Join(dir, "templates", "hook.yaml"), `apiVersion: v1
kind: ConfigMap
metadata:
  name: before
  annotations: {helm.sh/hook: pre-install}
`)
	output := succeeded(t, helm4(t, dir)())
	patched(t, output)
	wantField(t, output, "pre-install", "ConfigMap", "metadata", "annotations", "helm.sh/hook")
	contains(t, output, "# Source: shop/templates/hook.yaml", "# Source: shop/templates/manifests.yaml")
}
