package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/source/git"
)

// Base returns the file or directory that an entry of a kustomization names by URL.
func (c *Cache) Base(ctx context.Context, entry string) (string, bool) {
	if link, err := url.Parse(entry); err == nil && isFile(link) {
		name := "remote" + path.Ext(link.Path)
		dir, found := c.get(ctx, download{
			name:   entry,
			pinned: slices.ContainsFunc(strings.Split(link.Path, "/"), pinnedVersion().MatchString),
			fill:   func(ctx context.Context, dir string) error { return c.save(ctx, entry, filepath.Join(dir, name)) },
		})
		return filepath.Join(dir, name), found
	}
	base, valid := parseBase(entry)
	if !valid {
		return "", false
	}
	dir, found := c.get(ctx, download{
		name:   base.name(),
		pinned: pinnedVersion().MatchString(base.ref),
		fill: func(ctx context.Context, dir string) error {
			err := git.Checkout(ctx, dir, base.repository, base.ref, base.submodules)
			return cmp.Or(err, os.RemoveAll(filepath.Join(dir, ".git")))
		},
	})
	return filepath.Join(dir, base.path), found
}

// isFile tells the URL of a manifest from that of a Git repository.
func isFile(link *url.URL) bool {
	inRepository := link.Query().Has("ref") || strings.Contains(link.Path, "//") || strings.Contains(link.Path, ".git/")
	return (link.Scheme == "https" || link.Scheme == "http") && !inRepository &&
		slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(link.Path))
}

func (c *Cache) save(ctx context.Context, link, file string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, link, nil)
	if err != nil {
		return err
	}
	// The default transport is the one that keeps kustomize offline.
	client := http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return cmp.Or(errors.Unwrap(err), err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the server answers %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, c.MaxBytes+1))
	if int64(len(data)) > c.MaxBytes {
		return fmt.Errorf("it is larger than the input limit of %d bytes", c.MaxBytes)
	}
	return cmp.Or(err, os.WriteFile(file, data, 0o600))
}

// base is a directory of a Git repository.
type base struct {
	repository, ref, path string
	submodules            bool
}

func (b base) name() string { return b.repository + " at " + b.ref }

var (
	gitHost = lazy.NewRegexp(`(?i)^((?:ssh|https?)://[^/]+/|[a-z][a-z0-9-]*@[^/:]+[/:]|github\.com[/:])(.+)$`)
	// repositoryEnds are the ways to tell a repository from the path in it, in the order in which kustomize tries them.
	repositoryEnds = []*regexp.Regexp{
		regexp.MustCompile(`^(.*?_git/[^/]*)(.*)$`), regexp.MustCompile(`^(.*?)//(.*)$`),
		regexp.MustCompile(`^(.*?\.git)(.*)$`), regexp.MustCompile(`^([^/]+/[^/]+)(.*)$`),
	}
)

// parseBase follows kustomize's api/internal/git/repospec.go, which is not exported. It takes no file: URL.
func parseBase(entry string) (base, bool) {
	location, query, _ := strings.Cut(strings.TrimPrefix(entry, "git::"), "?")
	parts := gitHost().FindStringSubmatch(location)
	if parts == nil {
		return base{}, false
	}
	host := parts[1]
	switch strings.ToLower(host) {
	case "github.com/", "github.com:":
		host = "https://github.com/"
	case "git@github.com/":
		host = "git@github.com:"
	}
	values, _ := url.ParseQuery(query) // kustomize too goes on without what does not parse
	for _, end := range repositoryEnds {
		if split := end.FindStringSubmatch(parts[2]); split != nil {
			b := base{
				repository: host + split[1], path: cmp.Or(strings.TrimLeft(split[2], "/"), "."),
				ref: cmp.Or(values.Get("ref"), values.Get("version"), "HEAD"), submodules: values.Get("submodules") != "false",
			}
			return b, filepath.IsLocal(b.path)
		}
	}
	return base{}, false
}
