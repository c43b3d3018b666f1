package build

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"meshpatch.dev/meshpatch/internal/base/lazy"
)

// helmTimeout ends a template that loops.
const helmTimeout = time.Minute

// helm starts the program directly, so that no argument meets a shell.
func (r Renderer) helm(ctx context.Context, dir string, release Release) ([]byte, error) {
	if err := r.CheckSymlinks(dir); err != nil {
		return nil, err
	}
	chart, err := r.prepareChart(dir, release)
	defer os.RemoveAll(chart.scratch)
	if err != nil || chart.isEmpty {
		return nil, err
	}
	release.WithoutSchema = release.WithoutSchema || !r.ToDeploy && (len(chart.added) > 0 || r.schemaMayDownload(dir, map[string]bool{}))
	staged := release
	staged.ValuesFiles = chart.valuesFiles
	args, err := r.HelmArgs(staged)
	if err != nil {
		return nil, err
	}
	if !r.ToDeploy {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, helmTimeout)
		defer cancel()
	}
	var stderr strings.Builder
	stdout := limitedBuffer{limit: r.MaxBytes}
	cmd := exec.CommandContext(ctx, "helm", args...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = chart.dir, strings.NewReader(release.Values), &stdout, &stderr
	// helm renders on one core, and a quarter of a small chart's time goes to the collector. The user's settings come later, and win.
	cmd.Env = append([]string{"GOMAXPROCS=1", "GOGC=800", "GOMEMLIMIT=512MiB"}, cmd.Environ()...)
	switch err := cmd.Run(); {
	case errors.Is(err, exec.ErrNotFound):
		return nil, ErrNoHelm
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, fmt.Errorf("helm did not finish in %v", helmTimeout)
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case stdout.full:
		return nil, fmt.Errorf("helm printed more than the input limit of %d bytes", r.MaxBytes)
	case err != nil && chart.lacks != "":
		return nil, fmt.Errorf("%w: %s; without it, %w", ErrDependency, chart.lacks, r.helmError(stderr.String(), err, dir, release))
	case err != nil:
		return nil, r.helmError(stderr.String(), err, dir, release)
	}
	if r.Warn != nil && stderr.Len() > 0 {
		r.Warn(r.chartValues(dir, release).hideIn(withoutDumps(stderr.String())))
	}
	return stdout.data.Bytes(), nil
}

// HelmArgs joins each value to its flag, so that none can be read as a flag of its own.
func (r Renderer) HelmArgs(release Release) ([]string, error) {
	args := []string{"template"}
	for flag, on := range map[string]bool{
		"--include-crds": !release.WithoutCRDs, "--no-hooks": release.WithoutHooks, "--skip-tests": release.WithoutTests, "--skip-schema-validation": release.WithoutSchema,
	} {
		if on {
			args = append(args, flag)
		}
	}
	if version := cmp.Or(release.KubeVersion, r.KubeVersion); version != "" {
		args = append(args, "--kube-version="+version)
	}
	for _, version := range slices.Concat(r.APIVersions, release.APIVersions) {
		args = append(args, "--api-versions="+version)
	}
	if release.Namespace != "" {
		args = append(args, "--namespace="+release.Namespace)
	}
	for _, file := range release.ValuesFiles {
		// Helm reads the flag as a CSV record, and would split a bare name at its commas.
		args = append(args, `--values="`+strings.ReplaceAll(file, `"`, `""`)+`"`)
	}
	if release.Values != "" {
		args = append(args, "--values=-")
	}
	for _, setting := range release.Set {
		if setting.Name == "" || strings.ContainsAny(setting.Name, ",=") {
			return nil, fmt.Errorf("the Helm value %q is not a key such as gateway.replicas", setting.Name)
		}
		flag := "--set="
		if setting.IsString {
			flag = "--set-string="
		}
		args = append(args, flag+setting.Name+"="+setting.Value)
	}
	return append(args, "--", release.Name, "."), nil
}

// externalReference matches a reference of a JSON schema that is not within the schema, a dialect that is not a standard one,
// and an escape that could hide either.
var externalReference = lazy.NewRegexp(`"\$(ref|dynamicRef|recursiveRef)"\s*:\s*"[^#]|\\u00[2-7]`)

var (
	dialect         = lazy.NewRegexp(`"\$schema"\s*:\s*"([^"]*)`)
	standardDialect = lazy.NewRegexp(`^https?://json-schema\.org/(draft-0[467]/|draft/20(19-09|20-12)/)?schema#?$`)
)

// schemaMayDownload reports whether Helm might follow a reference when it validates the values. A packed dependency is not opened to see.
func (r Renderer) schemaMayDownload(dir string, seen map[string]bool) bool {
	schema, _ := r.ReadFile(filepath.Join(dir, "values.schema.json"))
	if externalReference().Match(schema) || slices.ContainsFunc(dialect().FindAllSubmatch(schema, -1), func(found [][]byte) bool { return !standardDialect().Match(found[1]) }) {
		return true
	}
	seen[dir] = true
	dependencies, _ := os.ReadDir(filepath.Join(dir, "charts"))
	return slices.ContainsFunc(dependencies, func(entry os.DirEntry) bool {
		path, err := r.Resolve(filepath.Join(dir, "charts", entry.Name()))
		return strings.HasSuffix(entry.Name(), ".tgz") || err == nil && !seen[path] && r.schemaMayDownload(path, seen)
	})
}

type limitedBuffer struct {
	data  bytes.Buffer
	limit int64
	full  bool
}

func (b *limitedBuffer) Write(p []byte) (int, error) {
	if b.full = int64(b.data.Len()+len(p)) > b.limit; b.full {
		return 0, bytes.ErrTooLarge
	}
	return b.data.Write(p)
}
