package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"meshpatch.dev/meshpatch/functions"
	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/engine"
	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/source/driver"
	"meshpatch.dev/meshpatch/internal/source/remote"
	"meshpatch.dev/meshpatch/internal/source/tree"
)

// Input holds the flags that say what to read.
type Input struct {
	Paths, Live, Exclude []string
	Namespace, MaxInput  string
	Since, Cluster       string
	NoRender, Download   bool
	// Rendered holds further paths, whose files are resources whatever is around them. No flag sets it.
	Rendered []string

	// stdin is kept, as a command may open its input more than once.
	stdin []byte
	cache *remote.Cache
}

// Register adds the flags to a command.
func (f *Input) Register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.Paths, "filename", "f", nil, "a file, a directory (recursive) or - for stdin, which is the default; repeatable")
	flags.StringVarP(&f.Namespace, "namespace", "n", "", "the namespace of resources that name none")
	flags.StringArrayVar(&f.Live, "live", nil, "a `file` of kubectl get -o yaml output to compare against, which never reaches the output; repeatable")
	flags.StringVar(&f.MaxInput, "max-input", "", "the largest input to read, such as 200MiB (default $MESHPATCH_MAX_INPUT, or 1GiB)")
	flags.StringArrayVar(&f.Exclude, "exclude", nil, "a `glob` of files and directories to leave out; repeatable")
	flags.BoolVar(&f.NoRender, "no-render", false, "read the files of kustomizations and charts as they are")
	flags.BoolVar(&f.Download, "download", false, "fetch remote charts and bases with your helm and git, into a cache that later runs use offline")
	flags.StringVar(&f.Cluster, "cluster", "", "take only the cluster of this `name`")
}

// RegisterSince adds the flag to a command that has a use for it.
func (f *Input) RegisterSince(cmd *cobra.Command, usage string) {
	cmd.Flags().StringVar(&f.Since, "since", "", usage)
}

// ReadsStdin reports whether the paths take in stdin.
func (f *Input) ReadsStdin() bool { return len(f.Paths) == 0 || slices.Contains(f.Paths, "-") }

// Flags returns the flags that give another command the same input, for a shell.
func (f *Input) Flags() string {
	var words []string
	add := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				words = append(words, flag, value)
			}
		}
	}
	add("-f", f.Paths...)
	add("-n", f.Namespace)
	add("--live", f.Live...)
	add("--exclude", f.Exclude...)
	add("--cluster", f.Cluster)
	if f.NoRender {
		words = append(words, "--no-render")
	}
	return config.ShellWords(words)
}

// Reader returns an empty input with the namespace and the limit set.
func (f *Input) Reader() (*driver.Input, error) {
	in := driver.NewInput(f.Namespace)
	var err error
	if limit := cmp.Or(f.MaxInput, os.Getenv("MESHPATCH_MAX_INPUT")); limit != "" {
		in.MaxBytes, err = parseSize(limit)
	}
	return in, err
}

// Open reads the paths of the flags and some more, renders what needs it, and then reads the snapshot.
func (f *Input) Open(ctx context.Context, s Streams, mode tree.Mode, more ...string) (*engine.Tree, error) {
	options := tree.Options{
		Mode: mode, Paths: slices.Concat(f.Paths, more), Rendered: f.Rendered, NoRender: f.NoRender, Globs: f.Exclude, Cluster: f.Cluster,
	}
	if len(options.Paths)+len(f.Rendered) == 0 && !IsTerminal(s.In) {
		options.Paths = []string{"-"}
	}
	if err := f.validate(mode, slices.Concat(options.Paths, f.Rendered)); err != nil {
		return nil, err
	}
	t, err := f.open(ctx, s, options)
	if err == nil {
		err = t.RequireCluster()
	}
	if err == nil && f.Since != "" && mode == tree.Edit {
		err = t.SelectChanged(ctx, f.Since)
	}
	if err != nil || len(f.Live) == 0 {
		return t, err
	}
	snapshot, err := f.open(ctx, s, tree.Options{Mode: tree.Print, Rendered: f.Live})
	if err != nil {
		return nil, err
	}
	t.Live = snapshot.Input.Set
	return t, snapshot.RequireManifests()
}

var errNoInput = errors.New("no input; name a file or directory with -f, or pipe manifests in")

func (f *Input) validate(mode tree.Mode, paths []string) error {
	switch {
	case len(paths) == 0:
		return errNoInput
	case slices.Contains(paths, "") || slices.Contains(f.Live, ""):
		return errors.New("a file name is empty; is a variable unset?")
	case f.Namespace != "" && !fn.IsDNSLabel(f.Namespace):
		return fmt.Errorf("%q is no namespace: use up to 63 lower-case letters, digits and inner dashes", f.Namespace)
	case slices.Contains(f.Live, "-") && slices.Contains(paths, "-"):
		return errors.New("stdin cannot be both the input and --live; name the input with -f")
	case (f.Since != "" || f.Cluster != "" || f.Download) && (f.NoRender || mode == tree.Print):
		return errors.New("--since, --cluster and --download go by the units of a source tree, " +
			"so run needs -w, --diff or --check, and none goes with --no-render")
	}
	return nil
}

func (f *Input) open(ctx context.Context, s Streams, options tree.Options) (*engine.Tree, error) {
	in, err := f.Reader()
	if err != nil {
		return nil, err
	}
	if slices.Contains(options.Paths, "-") || slices.Contains(options.Rendered, "-") {
		if f.stdin == nil {
			f.stdin, err = in.ReadAll(driver.StdinName, s.In)
		}
		if err != nil {
			return nil, err
		}
		options.Stdin = f.stdin
	}
	bar := NewProgress(s)
	defer bar.Clear()
	in.Progress, options.Render.Progress = bar.Counter("read %d files"), bar.Counter("rendered %d units")
	if f.cache == nil {
		f.cache = &remote.Cache{Dir: remote.DefaultDir(), Download: f.Download, MaxBytes: in.MaxBytes}
		if f.cache.Timeout, err = downloadTimeout(); err != nil {
			return nil, err
		}
	}
	// Under run, stderr has the findings, which a program may read.
	if options.Mode == tree.Check || IsTerminal(s.Err) {
		f.cache.Progress = bar.Line("downloading %s")
	}
	options.Input, options.Remote = in, f.cache
	return engine.Open(ctx, options, functions.All())
}

func downloadTimeout() (time.Duration, error) {
	text := os.Getenv("MESHPATCH_DOWNLOAD_TIMEOUT")
	limit, err := time.ParseDuration(cmp.Or(text, "2m"))
	if err != nil || limit <= 0 {
		return 0, fmt.Errorf("MESHPATCH_DOWNLOAD_TIMEOUT: %q is not a time such as 30s or 5m", text)
	}
	return limit, nil
}

var sizeText = lazy.NewRegexp(`^(\d+) ?(?:([KMG])i?)?B?$`)

// parseSize counts in powers of 1024, with or without the "i".
func parseSize(text string) (int64, error) {
	if parts := sizeText().FindStringSubmatch(text); parts != nil {
		shift := map[string]int{"K": 10, "M": 20, "G": 30}[parts[2]]
		if number, err := strconv.ParseInt(parts[1], 10, 64); err == nil && number > 0 && number < math.MaxInt64>>shift {
			return number << shift, nil
		}
	}
	return 0, fmt.Errorf("the input limit %q is not a size such as 200MiB or 2GiB", text)
}
