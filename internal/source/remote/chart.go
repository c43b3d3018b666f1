package remote

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"meshpatch.dev/meshpatch/internal/base/lists"
)

// Chart returns the directory of an unpacked chart. repository is a URL, an OCI registry, or "@" and a name from "helm repo add".
// version may be a range.
func (c *Cache) Chart(ctx context.Context, repository, name, version string) (string, bool) {
	repository = strings.TrimSuffix(repository, "/")
	dir, found := c.get(ctx, download{
		name:   chartName(repository, name, version),
		pinned: pinnedVersion().MatchString(version),
		fill:   func(ctx context.Context, dir string) error { return pull(ctx, dir, repository, name, version) },
	})
	entries, _ := os.ReadDir(dir) // found tells
	for _, entry := range entries {
		if chart := filepath.Join(dir, entry.Name()); found && exists(filepath.Join(chart, "Chart.yaml")) {
			return chart, true
		}
	}
	return "", false
}

func chartName(repository, name, version string) string {
	return strings.TrimSpace(fmt.Sprintf("the chart %s/%s %s", strings.TrimSuffix(repository, "/"), name, version))
}

func pull(ctx context.Context, dir, repository, name, version string) error {
	args := []string{"pull", "--untar", "--untardir=" + dir}
	digest := ""
	if strings.HasPrefix(version, "sha256:") {
		digest = "@" + version
	} else if version != "" {
		args = append(args, "--version="+version)
	}
	chart := []string{"--repo=" + repository, "--", name}
	alias, isAlias := strings.CutPrefix(strings.Replace(repository, "alias:", "@", 1), "@")
	switch {
	case isAlias:
	case strings.HasPrefix(repository, "file:"):
		return errors.New("a file: URL is not downloaded")
	// Argo CD writes a registry without its scheme.
	case strings.HasPrefix(repository, "oci://") || !strings.Contains(repository, "://"):
		alias, chart = "", []string{"--", "oci://" + strings.TrimPrefix(repository, "oci://") + "/" + name + digest}
	default:
		alias = aliasOf(ctx, dir, repository)
	}
	if alias != "" {
		if _, err := helm(ctx, dir, "repo", "update", "--", alias); err != nil {
			return err
		}
		chart = []string{"--", alias + "/" + name}
	}
	_, err := helm(ctx, dir, append(args, chart...)...)
	return err
}

// aliasOf returns the name under which the user has added a repository, or "". Only by that name does helm use its credentials.
func aliasOf(ctx context.Context, dir, url string) string {
	out, _ := helm(ctx, dir, "repo", "list", "--output=json") // it fails if there is none
	type repository struct{ Name, URL string }
	var added []repository
	_ = json.Unmarshal(out, &added)
	return lists.First(added, func(r repository) bool { return strings.TrimSuffix(r.URL, "/") == url }).Name
}

func helm(ctx context.Context, dir string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "helm", args...)
	cmd.Dir, cmd.WaitDelay = dir, time.Second
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		if _, cause, found := bytes.Cut(exit.Stderr, []byte("Error: ")); found {
			return nil, fmt.Errorf("helm: %s", bytes.Join(bytes.Fields(cause), []byte(" ")))
		}
	}
	return out, err
}
