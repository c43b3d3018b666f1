package build

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Release is how a chart is installed.
type Release struct {
	Name, Namespace string
	// ValuesFiles are resolved paths. Values is YAML that applies after them, and Set applies last.
	ValuesFiles []string
	Values      string
	Set         []Setting

	WithoutCRDs, WithoutHooks, WithoutTests, WithoutSchema bool
}

// Setting is one value, as --set gives it.
type Setting struct {
	Key, Value string
	// IsString keeps Helm from reading the value as a number or a boolean.
	IsString bool
}

// helmTimeout ends a template that loops.
const helmTimeout = time.Minute

// helm starts the program directly, so that no argument meets a shell.
func (r Renderer) helm(ctx context.Context, dir string, release Release) ([]byte, error) {
	if err := r.CheckSymlinks(dir); err != nil {
		return nil, err
	}
	release.WithoutSchema = !r.ToDeploy && r.schemaMayDownload(dir, map[string]bool{})
	args, err := r.HelmArgs(release)
	if err != nil {
		return nil, err
	}
	workDir := dir
	if len(r.Edits) > 0 {
		scratch, err := os.MkdirTemp("", "meshpatch-chart-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(scratch)
		if err := r.copyEdited(dir, scratch, nil); err != nil {
			return nil, err
		}
		workDir = scratch
	}
	if !r.ToDeploy {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, helmTimeout)
		defer cancel()
	}
	var stderr strings.Builder
	stdout := limitedBuffer{limit: r.MaxBytes}
	cmd := exec.CommandContext(ctx, "helm", args...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = workDir, strings.NewReader(release.Values), &stdout, &stderr
	switch err := cmd.Run(); {
	case errors.Is(err, exec.ErrNotFound):
		return nil, ErrNoHelm
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, fmt.Errorf("helm did not finish in %v", helmTimeout)
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case stdout.full:
		return nil, fmt.Errorf("helm printed more than the input limit of %d bytes", r.MaxBytes)
	case err != nil:
		return nil, r.helmError(stderr.String(), err, dir, release)
	}
	if r.Warn != nil && stderr.Len() > 0 {
		r.Warn(r.chartValues(dir, release).hideIn(withoutDumps(stderr.String())))
	}
	return stdout.data.Bytes(), nil
}

// setEscaper keeps --set from reading a value as a list or as further keys.
var setEscaper = strings.NewReplacer(`\`, `\\`, `,`, `\,`, `{`, `\{`)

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
	if r.KubeVersion != "" {
		args = append(args, "--kube-version="+r.KubeVersion)
	}
	for _, version := range r.APIVersions {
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
		if setting.Key == "" || strings.ContainsAny(setting.Key, ",=") {
			return nil, fmt.Errorf("the Helm value %q is not a key such as gateway.replicas", setting.Key)
		}
		flag := "--set="
		if setting.IsString {
			flag = "--set-string="
		}
		args = append(args, flag+setting.Key+"="+setEscaper.Replace(setting.Value))
	}
	return append(args, "--", release.Name, "."), nil
}

// externalReference matches a reference of a JSON schema that is not within the schema, a dialect that is not a standard one,
// and an escape that could hide either.
var externalReference = regexp.MustCompile(`"\$(ref|dynamicRef|recursiveRef)"\s*:\s*"[^#]|\\u00[2-7]`)

var (
	dialect         = regexp.MustCompile(`"\$schema"\s*:\s*"([^"]*)`)
	standardDialect = regexp.MustCompile(`^https?://json-schema\.org/(draft-0[467]/|draft/20(19-09|20-12)/)?schema#?$`)
)

// schemaMayDownload reports whether Helm might follow a reference when it validates the values. A packed dependency is not opened to see.
func (r Renderer) schemaMayDownload(dir string, seen map[string]bool) bool {
	schema, _ := r.ReadFile(filepath.Join(dir, "values.schema.json"))
	if externalReference.Match(schema) || slices.ContainsFunc(dialect.FindAllSubmatch(schema, -1), func(found [][]byte) bool { return !standardDialect.Match(found[1]) }) {
		return true
	}
	seen[dir] = true
	dependencies, _ := os.ReadDir(filepath.Join(dir, "charts"))
	return slices.ContainsFunc(dependencies, func(entry os.DirEntry) bool {
		path, err := r.Resolve(filepath.Join(dir, "charts", entry.Name()))
		return strings.HasSuffix(entry.Name(), ".tgz") || err == nil && !seen[path] && r.schemaMayDownload(path, seen)
	})
}

// copyEdited copies a resolved directory with the repository's edits, and with files in the place of symlinks.
func (r Renderer) copyEdited(from, to string, above []string) error {
	entries, err := os.ReadDir(from)
	if err != nil || slices.Contains(above, from) {
		return err
	}
	for _, name := range r.Created(from) {
		if err := os.WriteFile(filepath.Join(to, name), r.Edits[filepath.Join(from, name)], 0o600); err != nil {
			return err
		}
	}
	for _, entry := range entries {
		source, dangling := r.Resolve(filepath.Join(from, entry.Name()))
		info, _ := os.Stat(source)
		switch target := filepath.Join(to, entry.Name()); {
		case dangling != nil || info == nil || entry.Name() == ".git":
		case info.IsDir():
			if err = os.Mkdir(target, 0o700); err == nil {
				err = r.copyEdited(source, target, append(above, from))
			}
		case info.Mode().IsRegular():
			var data []byte
			if data, err = r.ReadFile(source); err == nil {
				err = os.WriteFile(target, data, 0o600)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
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
