package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

var (
	// A block marked "shell" needs a cluster, a registry or another tool, and is left to the end-to-end tests.
	shellBlock = regexp.MustCompile("(?ms)^```sh\n(.*?)^```\n(?:\n```(?:text|diff)\n(.*?)^```)?")
	link       = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]+))?\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.*)`)
)

// eachPage runs test on the README and on the pages under docs and examples.
func eachPage(t *testing.T, test func(t *testing.T, path, text string)) {
	root := fntest.Root(t)
	must(t, fs.WalkDir(os.DirFS(root), ".", func(path string, _ fs.DirEntry, err error) error {
		if top, _, _ := strings.Cut(path, "/"); strings.HasSuffix(path, ".md") && slices.Contains([]string{"README.md", "docs", "examples"}, top) {
			t.Run(path, func(t *testing.T) { test(t, filepath.Join(root, path), read(t, filepath.Join(root, path))) })
		}
		return err
	}))
}

// Each page's commands run in order, in a copy of the repository, and a cd holds for the blocks after it.
// Output shown right below a block must be what it prints, apart from lines that are only "...".
func TestTheCommandsInTheDocsRun(t *testing.T) {
	eachPage(t, func(t *testing.T, _, text string) {
		blocks := shellBlock.FindAllStringSubmatch(text, -1)
		if len(blocks) == 0 {
			return
		}
		scratch := t.TempDir()
		for _, dir := range []string{"examples", "fnconfigs", "plugins", "testdata"} {
			must(t, os.CopyFS(filepath.Join(scratch, dir), os.DirFS(filepath.Join(fntest.Root(t), dir))))
		}
		endedIn := filepath.Join(t.TempDir(), "directory")
		for _, block := range blocks {
			cmd := shell(t, block[1]+`printf %s "$PWD" > "$ENDED_IN"`)
			cmd.Dir, cmd.Env = scratch, append(cmd.Env, "TMPDIR="+t.TempDir(), "COLUMNS=", "ENDED_IN="+endedIn)
			out, err := cmd.CombinedOutput()
			if err != nil {
				t.Fatalf("%s%v\n%s", block[1], err, out)
			}
			scratch = read(t, endedIn)
			for shown := range strings.Lines(block[2]) {
				if shown = strings.TrimSpace(shown); shown != "..." && !strings.Contains(string(out), shown) {
					t.Errorf("%sdoes not print\n%s\nbut\n%.3000s", block[1], shown, out)
					break
				}
			}
		}
	})
}

func TestTheLinksInTheDocsLeadSomewhere(t *testing.T) {
	slug := regexp.MustCompile(`[^a-z0-9_ -]`)
	eachPage(t, func(t *testing.T, path, text string) {
		for _, parts := range link.FindAllStringSubmatch(regexp.MustCompile("(?s)```.*?```|`[^`]*`").ReplaceAllString(text, ""), -1) {
			target := path
			if parts[1] != "" {
				target = filepath.Join(filepath.Dir(path), parts[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Error(err)
			} else if parts[2] != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(read(t, target), -1), func(title []string) bool {
				return strings.ReplaceAll(slug.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == parts[2]
			}) {
				t.Errorf("%s has no heading %s", target, parts[2])
			}
		}
	})
}
