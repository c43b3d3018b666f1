package driver

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const (
	service = "apiVersion: v1\nkind: Service\nmetadata:\n  name: old\n"
	patched = "apiVersion: v1\nkind: Service\nmetadata:\n  name: new\n"
	secret  = "apiVersion: v1\nkind: Secret\n"
)

// inTree moves into a new directory with the files. A text that starts with "->" makes a symlink.
func inTree(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for path, text := range files {
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, isLink := strings.CutPrefix(text, "->"); isLink {
			must(t, os.Symlink(target, path))
		} else {
			must(t, os.WriteFile(path, []byte(text), 0o644))
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// holds fails on a stray temporary file too.
func holds(t *testing.T, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	must(t, filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if target, notLink := os.Readlink(path); notLink == nil {
			got[path] = "->" + target
		} else if data, unreadable := os.ReadFile(path); unreadable == nil {
			got[path] = string(data)
		}
		return err
	}))
	if !maps.Equal(got, want) {
		t.Errorf("the directory holds %q", got)
	}
}

func renameServices(t *testing.T, paths ...string) []Change {
	t.Helper()
	in := NewInput("")
	for _, path := range paths {
		must(t, in.AddPath(path))
	}
	for _, r := range in.Set.Select("", "Service") {
		node.SetText(node.Get(r.Root(), "metadata", "name"), "new")
	}
	return changesOf(t, in)
}

func changesOf(t *testing.T, in *Input) []Change {
	t.Helper()
	contents, err := in.Set.Contents()
	must(t, err)
	var changes []Change
	for i, file := range in.Set.Files() {
		if !slices.Equal(contents[i], file.Original()) {
			changes = append(changes, in.Change(file, contents[i]))
		}
	}
	return changes
}

func TestADirectoryGivesItsManifestsOnceEach(t *testing.T) {
	inTree(t, map[string]string{
		"a.yaml": service, "b.YML": service, "sub/données 日本.Yaml": service, "c.json": `{"apiVersion":"v1","kind":"Secret"}`,
		"values.yaml": "replicas: 2\n", "broken-values.yaml": "a: {{ b }}\n", "package.json": "{}", "empty.yaml": "", "notes.txt": service,
		"Kptfile": "apiVersion: kpt.dev/v1\nkind: Kptfile\n", "kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n",
		"meshpatch.yaml": "apiVersion: meshpatch.dev/v1alpha1\nkind: Pipeline\n", ".git/x.yaml": service,
		"skaffold.yaml": "apiVersion: skaffold/v4\nkind: Config\n", "kubeconfig.yaml": "apiVersion: v1\nkind: Config\n",
		"patch.yaml": "- {op: add, path: /metadata/name, value: a}\n", "typed-values.yaml": "kind: Deployment\nmetadata: {name: a}\n",
		"z.yaml": "->a.yaml", "sub/loop": "->..", ".#a.yaml": "->gone",
	})
	in := NewInput("")
	must(t, in.AddPath("."))
	must(t, in.AddPath("a.yaml"))
	var paths []string
	for _, file := range in.Set.Files() {
		paths = append(paths, filepath.ToSlash(file.Path))
	}
	if !slices.Equal(paths, []string{"a.yaml", "b.YML", "c.json", "sub/données 日本.Yaml"}) {
		t.Errorf("read %q", paths)
	}
}

func TestABrokenManifestInADirectoryIsAnError(t *testing.T) {
	for text, want := range map[string]string{service + "\tlabels: {}\n": "a.yaml:5: a tab", "->gone": "a.yaml: no such file"} {
		inTree(t, map[string]string{"a.yaml": text})
		if err := NewInput("").AddPath("."); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

type endless struct{ read int }

func (e *endless) Read(p []byte) (int, error) { e.read += len(p); return len(p), nil }

func TestTheLimitCountsAllInputAndStopsAPipe(t *testing.T) {
	inTree(t, map[string]string{"a.yaml": service, "b.yaml": service})
	for limit, fits := range map[int]bool{2 * len(service): true, 2*len(service) - 1: false} {
		in := NewInput("")
		in.MaxBytes = int64(limit)
		if err := in.AddPath("."); (err == nil) != fits || !fits && !strings.Contains(err.Error(), "b.yaml: the input is larger") {
			t.Errorf("limit %d: %v", limit, err)
		}
	}
	in, pipe := NewInput(""), &endless{}
	in.MaxBytes = 1 << 20
	if _, err := in.ReadAll("pipe", pipe); err == nil || pipe.read > 3<<20 {
		t.Errorf("%v after %d bytes", err, pipe.read)
	}
}

func TestAStreamOfAnySizeIsReadWhole(t *testing.T) {
	for _, size := range []int{0, 1, 5 << 20} {
		text := strings.Repeat("0123456", size)[:size]
		for _, limit := range []int64{int64(size), DefaultMaxBytes, math.MaxInt64 - 1} {
			in := &Input{MaxBytes: limit}
			if data, err := in.ReadAll("pipe", strings.NewReader(text)); err != nil || string(data) != text {
				t.Errorf("%d bytes under a limit of %d gave %d, %v", size, limit, len(data), err)
			}
		}
	}
}

func TestCreatingAndDeletingAreAllOrNoneToo(t *testing.T) {
	files := map[string]string{"a.yaml": service, "gone.yaml": secret}
	inTree(t, files)
	here, err := realPath(".")
	must(t, err)
	changes := append([]Change{
		{Path: "new.yaml", real: filepath.Join(here, "new.yaml"), Data: []byte(secret), Creates: true},
		{Path: "gone.yaml", real: filepath.Join(here, "gone.yaml"), Original: []byte(secret), Deletes: true},
	}, renameServices(t, "a.yaml")...)
	failLast := func(from, to string) error {
		if filepath.Base(to) == "a.yaml" {
			return fs.ErrPermission
		}
		return os.Rename(from, to)
	}
	if err := write(context.Background(), changes, func(int) {}, failLast); err == nil {
		t.Error("the failure was not reported")
	}
	holds(t, files)
	must(t, os.WriteFile("new.yaml", nil, 0o644))
	if err := Write(context.Background(), changes, func(int) {}); !errors.Is(err, errChangedMeanwhile) {
		t.Errorf("over a file that appeared: %v", err)
	}
	must(t, os.Remove("new.yaml"))
	must(t, Write(context.Background(), changes, func(int) {}))
	holds(t, map[string]string{"a.yaml": patched, "new.yaml": secret})
}

func TestWriteKeepsModesAndLinksAndLeavesOtherFilesUntouched(t *testing.T) {
	inTree(t, map[string]string{"a.yaml": "->real/b.yaml", "real/b.yaml": service, "c.yaml": secret})
	must(t, os.Chmod("real/b.yaml", 0o750))
	before, _ := os.Stat("c.yaml")
	prepared := 0
	must(t, Write(t.Context(), renameServices(t, "."), func(files int) { prepared = files }))
	if prepared != 1 {
		t.Errorf("progress reached %d files", prepared)
	}
	holds(t, map[string]string{"a.yaml": "->real/b.yaml", "real/b.yaml": patched, "c.yaml": secret})
	if after, _ := os.Stat("c.yaml"); !os.SameFile(before, after) || !before.ModTime().Equal(after.ModTime()) {
		t.Error("an unchanged file was written")
	}
	if info, _ := os.Stat("real/b.yaml"); info.Mode().Perm() != 0o750 {
		t.Errorf("the mode became %v", info.Mode())
	}
}

func TestALinkOutOfTheDirectoryIsNotWrittenThrough(t *testing.T) {
	for link, target := range map[string]string{"pkg/z.yaml": "->../outside/b.yaml", "pkg/z": "->../outside"} {
		files := map[string]string{"pkg/a.yaml": service, "outside/b.yaml": service, link: target}
		inTree(t, files)
		if err := Write(t.Context(), renameServices(t, "pkg"), func(int) {}); err == nil || !strings.Contains(err.Error(), "links out of the directory") {
			t.Errorf("%s: %v", link, err)
		}
		holds(t, files)
	}
}

func TestAFailedWriteChangesNoFile(t *testing.T) {
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for want, attempt := range map[string]func([]Change) error{
		"interrupted": func(changes []Change) error { return Write(cancelled, changes, func(int) {}) },
		"b.yaml: permission denied": func(changes []Change) error {
			must(t, os.Chmod("b.yaml", 0o444))
			return Write(t.Context(), changes, func(int) {})
		},
		"b.yaml: busy": func(changes []Change) error {
			return write(t.Context(), changes, func(int) {}, func(from, to string) error {
				if filepath.Base(to) == "b.yaml" {
					return errors.New("busy")
				}
				return os.Rename(from, to)
			})
		},
	} {
		files := map[string]string{"a.yaml": service, "b.yaml": service}
		inTree(t, files)
		if err := attempt(renameServices(t, ".")); err == nil || err.Error() != want+"; no file was changed" {
			t.Errorf("got %v, want %s", err, want)
		}
		holds(t, files)
	}
}

func TestTheOrderOfPathsDoesNotDecideWhetherALinkIsWritten(t *testing.T) {
	for link, target := range map[string]string{"pkg/z.yaml": "->../outside/b.yaml", "pkg/z": "->../outside"} {
		for _, named := range []string{"outside", "outside/b.yaml", link} {
			for _, paths := range [][]string{{"pkg", named}, {named, "pkg"}} {
				inTree(t, map[string]string{"pkg/a.yaml": service, "outside/b.yaml": service, link: target})
				if err := Write(t.Context(), renameServices(t, paths...), func(int) {}); err != nil {
					t.Errorf("%v: %v", paths, err)
				}
				holds(t, map[string]string{"pkg/a.yaml": patched, "outside/b.yaml": patched, link: target})
			}
		}
	}
}

func TestAnEditMadeMeanwhileIsNotOverwritten(t *testing.T) {
	edit := func(path string) { must(t, os.WriteFile(path, []byte(secret), 0o644)) }
	editAfterRename := func(paths ...string) func([]Change) error {
		return func(changes []Change) error {
			return write(t.Context(), changes, func(int) {}, func(from, to string) error {
				must(t, os.Rename(from, to))
				for _, path := range paths {
					edit(path)
				}
				return nil
			})
		}
	}
	for name, c := range map[string]struct {
		attempt func([]Change) error
		a, ends string
	}{
		"before staging": {func(c []Change) error { edit("b.yaml"); return Write(t.Context(), c, func(int) {}) }, service, "no file was changed"},
		"while staging": {func(c []Change) error {
			return Write(t.Context(), c, func(n int) {
				if n == 2 {
					edit("b.yaml")
				}
			})
		}, service, "no file was changed"},
		"between renames":       {editAfterRename("b.yaml"), service, "no file was changed"},
		"to a replaced one too": {editAfterRename("a.yaml", "b.yaml"), secret, `could not be put back: ["a.yaml"]`},
	} {
		inTree(t, map[string]string{"a.yaml": service, "b.yaml": service})
		if err := c.attempt(renameServices(t, ".")); !errors.Is(err, errChangedMeanwhile) || !strings.HasSuffix(err.Error(), c.ends) {
			t.Errorf("%s: %v", name, err)
		}
		holds(t, map[string]string{"a.yaml": c.a, "b.yaml": secret})
	}
}

func TestASecondWriterWaitsForTheRenamesOfTheFirst(t *testing.T) {
	inTree(t, map[string]string{"a.yaml": service})
	first, second := renameServices(t, "."), renameServices(t, ".")
	second[0].Data = []byte(secret)
	must(t, write(t.Context(), first, func(int) {}, func(from, to string) error {
		// The first has made its last comparison, so only the lock can stop the second.
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		err := Write(ctx, second, func(int) { time.AfterFunc(5*lockRetry, cancel) })
		if !errors.Is(err, ErrInterrupted) {
			t.Errorf("the second writer did not wait: %v", err)
		}
		return os.Rename(from, to)
	}))
	if err := Write(t.Context(), second, func(int) {}); !errors.Is(err, errChangedMeanwhile) {
		t.Errorf("once the lock was free: %v", err)
	}
	holds(t, map[string]string{"a.yaml": patched})
}
