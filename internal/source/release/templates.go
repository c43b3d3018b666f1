package release

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"path"
	"strings"
	"sync"

	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// maxUnpacked bounds what is read of a packed chart.
const maxUnpacked = 64 << 20

// offerTemplates lets the templates of a release's chart be read when they are needed.
func (rd Reader) offerTemplates(release *values.Release) {
	dir, packed := release.Dir, release.Packed
	release.Templates = sync.OnceValues(func() (string, error) {
		switch {
		case dir != "":
			return rd.templatesIn(dir)
		case packed != "":
			return rd.packedTemplates(packed)
		}
		return "", errors.New("the chart is not in the repository")
	})
}

// mayRender reports whether a file of a chart may end up in a resource. With tpl, any file or value is a template.
func mayRender(name string) bool { return path.Ext(name) != ".md" && path.Base(name) != "NOTES.txt" }

func (rd Reader) templatesIn(dir string) (string, error) {
	var text strings.Builder
	for _, file := range rd.Files.Glob(dir, "**/*") {
		name := strings.TrimPrefix(file, dir)
		if rd.Files.IsDir(file) || strings.HasPrefix(name, "/charts/") || strings.HasPrefix(name, "/.") || !mayRender(name) {
			continue
		}
		data, err := rd.Files.ReadFile(file)
		if err != nil {
			return "", err
		}
		text.WriteString(string(data) + "\n")
	}
	return text.String(), nil
}

// packedTemplates includes those of the chart's own dependencies, which are no releases.
func (rd Reader) packedTemplates(file string) (string, error) {
	data, err := rd.Files.ReadFile(file)
	if err != nil {
		return "", err
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return "", err
	}
	var text strings.Builder
	archive := tar.NewReader(io.LimitReader(unzipped, maxUnpacked))
	for {
		entry, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return text.String(), nil
		case err != nil:
			return "", err
		case path.Ext(entry.Name) == ".tgz":
			return "", errors.New("its archive holds another")
		case mayRender(entry.Name):
			if _, err := io.Copy(&text, archive); err != nil {
				return "", err
			}
			text.WriteString("\n")
		}
	}
}
