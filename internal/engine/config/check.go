package config

import (
	"reflect"

	"meshpatch.dev/meshpatch/internal/engine/check"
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
	if err := l.decodeSpec(spec, reflect.ValueOf(l.job.Check).Elem(), path); err != nil {
		return err
	}
	return inSpec(path, l.job.Check.Validate(l.job.catalog))
}

func (l *loader) checkFromPairs(data *node.Node) error {
	node.Delete(data, "name")
	spec, err := l.specFromPairs(data, reflect.TypeFor[check.Config]())
	if err != nil {
		return err
	}
	return l.check(spec, "")
}
