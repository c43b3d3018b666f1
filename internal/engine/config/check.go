package config

import (
	"reflect"

	"meshpatch.dev/meshpatch/internal/engine/check"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const checkRunsAlone = "a Check runs alone; give it a config of its own"

// isCheck takes the kind, or the word that stands in the place of a function's name.
func isCheck(word string) bool { return word == CheckKind || word == "check" }

func (l *loader) check(spec *node.Node, path string) error {
	if l.job.Check != nil || len(l.job.Steps) > 0 {
		return faultf(path, checkRunsAlone)
	}
	l.job.Check = &check.Config{}
	return l.decodeSpec(spec, &checkSpec{l.job.Check, l.job.catalog}, path)
}

// checkSpec is a Check with the catalog whose codes it may name.
type checkSpec struct {
	*check.Config
	catalog fn.Catalog
}

func (s *checkSpec) Validate() error { return s.Config.Validate(s.catalog) }

func (l *loader) checkFromPairs(data *node.Node) error {
	node.Delete(data, "name")
	spec, err := l.specFromPairs(data, reflect.TypeFor[check.Config]())
	if err != nil {
		return err
	}
	return l.check(spec, "")
}
